import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { dump } from "js-yaml";
import { COMMAND } from "../support/command.js";
import { median } from "./median.js";

const PARSE_ONLY = `
  import { readFileSync } from "node:fs";
  import { loadAll } from "js-yaml";
  loadAll(readFileSync(process.argv[1], "utf8"));`;

function specOf(index) {
  const host = `service-${index}.example.com`;
  const authToken = { kind: "SecretRef", secretRef: { name: "keys" } };
  const openai = { provider: { openai: { authToken, model: "gpt-4o" } } };
  const anthropic = { provider: { anthropic: { authToken, model: "claude-sonnet-4-5" } } };
  const hosts = [443, 443].map((port, replica) => ({ host: `${replica}.${host}`, port }));
  return [
    { type: "Static", static: { hosts } },
    { type: "AWS", aws: { accountId: "123456789012", region: "eu-west-1", lambda: { functionName: `f-${index}` } } },
    { type: "AI", ai: { llm: openai } },
    { type: "AI", ai: { multipool: { priorities: [{ pool: [openai] }, { pool: [anthropic] }] } } },
    { type: "DynamicForwardProxy", dynamicForwardProxy: { enableTls: true } },
  ][index % 5];
}

function manifestsOf(count) {
  const secret = { apiVersion: "v1", kind: "Secret", metadata: { name: "keys" }, stringData: { Authorization: "key" } };
  const backends = Array.from({ length: count }, (_, index) => ({
    apiVersion: "gateway.kgateway.dev/v1alpha1",
    kind: "Backend",
    metadata: { name: `backend-${index}`, labels: { team: `team-${index % 20}` } },
    spec: specOf(index),
  }));
  return [secret, ...backends].map((object) => dump(object, { noRefs: true })).join("---\n");
}

/** The milliseconds that a process takes. It must succeed, so that no failure passes for speed. */
function time(args) {
  const start = performance.now();
  const { status, stdout, stderr } = spawnSync(process.execPath, args, {
    env: { ...process.env, NODE_EXTRA_CA_CERTS: undefined },
  });
  if (status !== 0) throw new Error(`node ${args.join(" ")} exited with ${status}:\n${stdout}${stderr}`);
  return performance.now() - start;
}

/** Runs the two in turn, so that a busy machine slows both. */
function compare({ work, args, baseline, baselineArgs, runs, target }) {
  const pairs = Array.from({ length: runs }, () => [time(args), time(baselineArgs)]);
  const [ours, theirs] = [0, 1].map((side) => median(pairs.map((pair) => pair[side])));
  const measured = `${Math.round(ours)} ms`;
  return { work, measured, baseline: `${baseline}: ${Math.round(theirs)} ms`, ratio: ours / theirs, target };
}

export async function run() {
  const folder = mkdtempSync(join(tmpdir(), "bench-validate-"));
  const [many, one] = [join(folder, "many.yaml"), join(folder, "one.yaml")];
  writeFileSync(many, manifestsOf(10_000));
  writeFileSync(one, manifestsOf(5));
  try {
    return [
      compare({
        work: "validate, 10,000 mixed Backends",
        args: [COMMAND, "validate", "--strict", many],
        baseline: "js-yaml alone",
        baselineArgs: ["--input-type=module", "-e", PARSE_ONLY, many],
        runs: 7,
        target: 2,
      }),
      compare({
        work: "validate, one file of 5 Backends",
        args: [COMMAND, "validate", "--strict", one],
        baseline: "node -e 0",
        baselineArgs: ["-e", "0"],
        runs: 21,
        target: 6,
      }),
    ];
  } finally {
    rmSync(folder, { recursive: true });
  }
}
