import { spawnSync } from "node:child_process";
import { median } from "./median.js";

const PARSE_ONLY = `
  import { readFileSync } from "node:fs";
  import { loadAll } from "js-yaml";
  loadAll(readFileSync(process.argv[1], "utf8"));`;

const REPORT_MEMORY = `data:text/javascript,
  process.on("exit", () => process.stderr.write("\\nmaxRSS " + process.resourceUsage().maxRSS))`;

/** Node's arguments for a process that only parses a file with js-yaml. */
export const parseOnly = (file) => ["--input-type=module", "-e", PARSE_ONLY, file];

/** The process must succeed, so that no failure passes for speed. */
function runNode(args) {
  const env = { ...process.env, NODE_EXTRA_CA_CERTS: undefined };
  const start = performance.now();
  const { status, stderr } = spawnSync(process.execPath, args, { env, stdio: ["ignore", "ignore", "pipe"] });
  if (status !== 0) throw new Error(`node ${args.join(" ")} exited with ${status}:\n${stderr}`);
  return { ms: performance.now() - start, stderr: String(stderr) };
}

/** The median milliseconds of each of some Node processes. They run in turn, so that a busy machine slows all. */
export function timeProcesses(argLists, runs) {
  const rounds = Array.from({ length: runs }, () => argLists.map((args) => runNode(args).ms));
  return argLists.map((_, index) => median(rounds.map((round) => round[index])));
}

export function peakMegabytes(args) {
  return Number(/maxRSS (\d+)$/.exec(runNode(["--import", REPORT_MEMORY, ...args]).stderr)[1]) / 1024;
}

export function timeRow(work, ours, baseline, theirs, target) {
  const measured = `${ours.toFixed(ours < 100 ? 1 : 0)} ms`;
  return { work, measured, baseline: `${baseline}: ${Math.round(theirs)} ms`, ratio: ours / theirs, target };
}
