import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { median } from "./median.js";

const PARSE_ONLY = `
  import { readFileSync } from "node:fs";
  import { loadAll } from "js-yaml";
  loadAll(readFileSync(process.argv[1], "utf8"));`;

const REPORT_MEMORY = `data:text/javascript,
  process.on("exit", () => process.stderr.write("\\nmaxRSS " + process.resourceUsage().maxRSS))`;

const REPORT_CPU = `data:text/javascript,
  process.on("exit", () => process.stderr.write("\\ncpu " + (process.cpuUsage().user + process.cpuUsage().system)))`;

const env = { ...process.env, NODE_EXTRA_CA_CERTS: undefined };

/** Node's arguments for a process that only parses a file with js-yaml. */
export const parseOnly = (file) => ["--input-type=module", "-e", PARSE_ONLY, file];

/** Node's arguments for the same process, which then also tells its peak memory. */
export const withMemory = (args) => ["--import", REPORT_MEMORY, ...args];

/** The process must succeed, so that no failure passes for speed. */
function runNode(args) {
  const start = performance.now();
  const { status, stderr } = spawnSync(process.execPath, args, { env, stdio: ["ignore", "ignore", "pipe"] });
  if (status !== 0) throw new Error(`node ${args.join(" ")} exited with ${status}:\n${stderr}`);
  return { ms: performance.now() - start, megabytes: Number(/maxRSS (\d+)$/.exec(String(stderr))?.[1]) / 1024 };
}

/** The median time and memory of some Node processes, by name. They run in turn, so that a busy machine slows all. */
export function timeProcesses(argLists: Record<string, string[]>, runs) {
  const named = Object.entries(argLists);
  const rounds = Array.from({ length: runs }, () => named.map(([, args]) => runNode(args)));
  const medianOf = (index, figure) => median(rounds.map((round) => round[index][figure]));
  return Object.fromEntries(
    named.map(([name], index) => [name, { ms: medianOf(index, "ms"), megabytes: medianOf(index, "megabytes") }]),
  );
}

async function cpuMsOf(args) {
  const child = spawn(process.execPath, ["--import", REPORT_CPU, ...args], {
    env,
    stdio: ["ignore", "ignore", "pipe"],
  });
  const [stderr, [status]] = await Promise.all([text(child.stderr), once(child, "close")]);
  if (status !== 0) throw new Error(`node ${args.join(" ")} exited with ${status}:\n${stderr}`);
  return Number(/cpu (\d+)$/.exec(stderr)?.[1]) / 1000;
}

/** The mean CPU time of Node processes that run at once. A machine's speed can change between turns by more than they differ. */
export async function cpuSideBySide(argLists: string[][], runs) {
  const means = argLists.map(() => 0);
  for (let run = 0; run < runs; run++) {
    for (const [index, ms] of (await Promise.all(argLists.map(cpuMsOf))).entries()) means[index] += ms / runs;
  }
  return means;
}

export function timeRow(work, ours, baseline, theirs) {
  const measured = `${ours.toFixed(ours < 100 ? 1 : 0)} ms`;
  return { work, measured, baseline: `${baseline}: ${Math.round(theirs)} ms`, ratio: ours / theirs };
}
