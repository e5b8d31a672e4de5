import { type LoadedTree, loadTree } from "../manifests/load-manifests.js";
import { VARIABLE_NAME } from "../manifests/rendering/variables.js";
import { UserError } from "../runtime/errors.js";
import type { InputFlags, VariableFlags } from "./flags.js";
import type { CommandOptions } from "./translation-options.js";

/** Reads the objects to translate, with the namespaces of their kustomizations and the values of their variables. */
export function readTree(
  paths: readonly string[],
  flags: InputFlags & VariableFlags,
  { crds, plugins, stubSecrets }: Pick<CommandOptions, "crds" | "plugins" | "stubSecrets">,
): Promise<LoadedTree> {
  return loadTree(paths, { exclude: flags.exclude, crds, plugins, stubSecrets, variables: variablesOf(flags) });
}

/** The values that `--var` gives. Its error does not repeat the argument, which may hold a secret. */
export function variablesOf({ var: given }: VariableFlags): Record<string, string> | undefined {
  const pairs = given?.map((argument) => {
    const name = argument.slice(0, Math.max(0, argument.indexOf("=")));
    if (VARIABLE_NAME.test(name)) return [name, argument.slice(name.length + 1)];
    throw new UserError('--var takes NAME=VALUE, with a name of letters, digits and "_", such as DOMAIN=example.com');
  });
  return pairs && Object.fromEntries(pairs);
}
