import { spawnSync } from "node:child_process";

/** No packet can leave a new network namespace, and all of a PID namespace's processes end with its first. */
export const UNSHARE = ["--net", "--pid", "--fork", "--mount-proc", "--kill-child"];

const succeeds = (program, ...args) => spawnSync(program, args).status === 0;

/** The first thing that this machine lacks, as the end of a sentence, or `undefined`. */
export function missingPrerequisite() {
  if (process.platform !== "linux") return "Linux, for its network namespaces";
  if (process.getuid() !== 0) return "root, to make network namespaces";
  if (!succeeds("go", "version")) return "Go 1.26 or later on the PATH";
  if (!succeeds("ip", "-Version")) return "`ip` on the PATH, from the package iproute2";
  if (!succeeds("unshare", "--version")) return "`unshare` on the PATH, from the package util-linux";
  if (!succeeds("unshare", ...UNSHARE, "true")) return "the right to make namespaces; a container must be privileged";
  return undefined;
}
