# Prepares this shell for a tutorial. In bash or zsh, at the root of a clone, run: source docs/tutorials/setup.sh
# It moves to a new folder that only you can enter, and puts these programs on the PATH until `end_tutorial`:
#   envoy-backends   the command, as `npm ci` built it
#   envoy            ENVOY_BIN, or the one that you have, or else a download
#   stand-in         a local server in the place of a web service or an LLM provider
#   tsc              TypeScript's compiler
# The folder is in the clone, so that a program in it can import "envoy-backends". Git ignores it.

set_up_tutorial() {
  if [ ! -x dist/cli/main.js ]; then
    echo 'Go to the root of a clone of envoy-backends, run "npm ci", and try again.' >&2
    return 1
  fi
  local envoy folder
  envoy=$(node --import tsx test/support/print-envoy.ts) || return
  folder=$(mktemp -d "$PWD/tutorial-XXXXXX") || return
  mkdir "$folder/bin" "$folder/manifests"
  ln -s "$PWD/dist/cli/main.js" "$folder/bin/envoy-backends"
  ln -s "$envoy" "$folder/bin/envoy"
  ln -s "$PWD/test/support/stand-in.ts" "$folder/bin/stand-in"
  ln -s "$PWD/node_modules/.bin/tsc" "$folder/bin/tsc"
  tutorial_clone=$PWD tutorial_path=$PATH
  export PATH="$folder/bin:$PATH" ENVOY_BIN="$envoy"
  cd "$folder" && echo "Save the tutorial's files in $folder"
}

# Stops the jobs that it is given, and goes back to the clone.
end_tutorial() {
  kill "$@"
  wait "$@" 2> /dev/null
  # As Node ends, it restores the terminal's mode of its start. For a job in the background that is the prompt's, with no echo.
  if [ -t 0 ]; then stty sane; fi
  PATH=$tutorial_path
  cd "$tutorial_clone" || return
}

set_up_tutorial
