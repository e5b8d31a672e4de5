#!/usr/bin/env -S node --import tsx
// The tutorials' command `stand-in`: one server on loopback, which runs until a signal ends it.
import { createServer } from "node:http";
import { listen } from "./http.js";
import { startProvider } from "./provider.js";

function describeRequest({ method, url, headers }, response) {
  const client = headers["x-client"];
  response.end(`The web server got ${method} ${url}${client ? ` from ${client}` : ""}\n`);
}

const SERVERS = {
  web: (port) => listen(createServer(describeRequest), { port }),
  local: (port) => startProvider({ kind: "openai", name: "the local server", port }),
  anthropic: (port) => startProvider({ kind: "anthropic", name: "Anthropic", token: "provider-key", port }),
};

// This takes Node's own handler away, which would put the terminal back in the mode of the shell's prompt, with no echo.
process.on("SIGTERM", () => {}).removeAllListeners("SIGTERM");

const [kind, port] = process.argv.slice(2);
try {
  if (!Object.hasOwn(SERVERS, kind) || !Number(port)) throw new Error(`write ${Object.keys(SERVERS).join("|")} PORT`);
  await SERVERS[kind](Number(port));
  console.log(`The stand-in "${kind}" is listening on 127.0.0.1:${port}`);
} catch (error) {
  console.error(`stand-in: ${error.message}`);
  process.exitCode = 1;
}
