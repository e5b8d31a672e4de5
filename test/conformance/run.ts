// `npm run conformance [TEST...]`: Gateway API's conformance suite against the built command. See docs/gateway-api.md.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, rmSync } from "node:fs";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { temporaryFolder } from "../support/temporary-folder.js";
import { missingPrerequisite, UNSHARE } from "./prerequisites.js";
import { buildPrograms, LOGS } from "./programs.js";
import { judge } from "./results.js";

const missing = missingPrerequisite();
if (missing) {
  console.error(`The conformance suite needs ${missing}.`);
  process.exit(2);
}

const names = process.argv.slice(2);
const programs = buildPrograms();
rmSync(LOGS, { recursive: true, force: true });
mkdirSync(LOGS);

const script = fileURLToPath(new URL("in-namespace.ts", import.meta.url));
const namespace = spawn("unshare", [...UNSHARE, process.execPath, "--import", "tsx", script, ...names], {
  // No more of the environment than this, so that neither a proxy setting nor a cloud's credentials get in.
  env: {
    PATH: process.env.PATH,
    TMPDIR: temporaryFolder(),
    KUBEBUILDER_ASSETS: programs.kubernetes,
    PROGRAMS: JSON.stringify(programs),
  },
  stdio: ["pipe", "pipe", "inherit"],
  detached: true,
});
// The namespace ends when its input does, which also happens if this process is killed.
let interrupted = false;
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) {
  process.on(signal, () => {
    interrupted = true;
    namespace.stdin.destroy();
  });
}

const log = [];
createInterface(namespace.stdout).on("line", (line) => {
  console.log(line);
  log.push(line);
});
const [code] = await once(namespace, "close");
if (interrupted) process.exit(130);

const { summary, faults } = judge(log, names);
if (code !== 0 && faults.length === 0) faults.push("The run ended with an error.");
console.log(["", ...summary, ...faults].join("\n"));
if (faults.length > 0) {
  console.log(`The logs of the gateway and of the other Pods are in ${LOGS}`);
  process.exitCode = 1;
}
