import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { buildSync } from "esbuild";
import type { ProcessorSettings } from "../../../translators/sdk/processor-settings.js";
import { SecretValue } from "../../../translators/sdk/secret-value.js";
import { TARGET_MODEL } from "./chat-body.js";

export type ServerKind =
  | "processor"
  | "seldom scraping processor"
  | "processor with Node's own heap"
  | "processor on Connect"
  | "empty node:http2 handler"
  | "Go";

const path = (relative: string) => fileURLToPath(new URL(relative, import.meta.url));

/** The flags with which the image starts Node. */
function imageFlags() {
  const [, entrypoint] = /^ENTRYPOINT (.*)$/m.exec(readFileSync(path("../../../Dockerfile"), "utf8"));
  return JSON.parse(entrypoint).filter((word) => word.startsWith("--"));
}

function goCommand(socket: string, { pools }: ProcessorSettings) {
  const binary = path("../../../node_modules/.cache/bench/go-picker");
  execFileSync("go", ["build", "-buildvcs=false", "-o", binary, "."], { cwd: path("go-picker"), stdio: "inherit" });
  return [binary, socket, pools[0].endpoints[0], TARGET_MODEL];
}

/** It is compiled first, since tsx adds a thread and slows the creation of closures. */
function nodeCommand(kind: ServerKind, socket: string, settings: ProcessorSettings) {
  const outfile = path("../../../node_modules/.cache/bench/node-server.mjs");
  buildSync({ entryPoints: [path("node-server.ts")], outfile, bundle: true, format: "esm", packages: "external" });
  const json = JSON.stringify(settings, function (key, value) {
    return this[key] instanceof SecretValue ? { secret: this[key].reveal() } : value;
  });
  // Flags such as --cpu-prof reach the server this way.
  const flags = process.env.BENCH_NODE_FLAGS?.split(" ") ?? [];
  if (kind !== "processor with Node's own heap") flags.push(...imageFlags());
  return [process.execPath, "--expose-gc", ...flags, outfile, kind, socket, json];
}

/**
 * Runs an ext_proc server on a Unix socket. `usage` gives its `cpuMicros` so far and, under Node, its memory and the
 * `tokens` that it has counted.
 */
export async function startServerProcess(kind: ServerKind, socket: string, settings: ProcessorSettings) {
  const [command, ...args] = kind === "Go" ? goCommand(socket, settings) : nodeCommand(kind, socket, settings);
  const child = spawn(command, args, { stdio: ["pipe", "pipe", "inherit"] });
  const exited = once(child, "exit");
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  async function read() {
    const { value, done } = await lines.next();
    if (done) throw new Error(`The server "${kind}" ended early.`);
    return JSON.parse(value);
  }
  await read();
  return {
    usage({ collect = false } = {}) {
      child.stdin.write(collect ? "collect\n" : "\n");
      return read();
    },
    async stop() {
      child.stdin.end();
      await exited;
    },
  };
}
