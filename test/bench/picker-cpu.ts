// The CPU time that an ext_proc server spends on one request from real Envoy.
import { chatBody, TARGET_MODEL } from "./ext-proc/chat-body.js";
import { type Call, call, drive, repeat } from "./ext-proc/load.js";
import { type Rig, withRigs } from "./ext-proc/rig.js";
import { median } from "./median.js";

const KB = 1024;
const WARM_UP_REQUESTS = 10_000;
const ROUNDS = 7;
const ROUND_MS = 800;

async function warmUp({ port }: Rig) {
  const each = call("pool", chatBody(KB));
  let left = WARM_UP_REQUESTS;
  await drive(port, 16, () => (left-- > 0 ? each : undefined));
}

async function microsPerRequest({ port, usage }: Rig, each: Call) {
  const before = await usage();
  const { length } = await drive(port, each.bytes.length > 64 * KB ? 4 : 16, repeat(each, ROUND_MS));
  return ((await usage()).cpuMicros - before.cpuMicros) / length;
}

/** The servers take turns, so that a change in the machine's speed falls on all alike. */
async function compare(rigs: Rig[], body: Buffer) {
  const samples = rigs.map(() => []);
  for (let round = 0; round < ROUNDS; round++) {
    for (const [index, rig] of rigs.entries()) samples[index].push(await microsPerRequest(rig, call("pool", body)));
  }
  return rigs.map(({ kind }, index) => ({ kind, micros: median(samples[index]) }));
}

function row(work: string, ours, baseline, target?: number) {
  return {
    work,
    measured: `${ours.micros.toFixed(0)} µs`,
    baseline: `${baseline.micros.toFixed(0)} µs, ${baseline.kind}`,
    ratio: ours.micros / baseline.micros,
    target,
  };
}

export function run() {
  return withRigs(
    ["seldom scraping processor", "Go", "empty Connect handler", "empty node:http2 handler"],
    4,
    async (rigs) => {
      for (const rig of rigs) await warmUp(rig);
      const [small, smallGo, connect, bare] = await compare(rigs, chatBody(KB));
      const [medium, mediumGo, mediumConnect] = await compare(rigs.slice(0, 3), chatBody(32 * KB));
      const [large, largeGo, largeConnect] = await compare(rigs.slice(0, 3), chatBody(KB * KB));
      const [kept] = await compare(rigs.slice(0, 1), chatBody(KB * KB, { model: TARGET_MODEL }));
      return [
        row("picker CPU, 1 KB", small, connect, 1.2),
        row("picker CPU, 1 KB", small, smallGo),
        row("picker CPU, 32 KB", medium, mediumConnect),
        row("picker CPU, 32 KB", medium, mediumGo, 1),
        row("picker CPU, 1 MB", large, largeConnect),
        row("picker CPU, 1 MB", large, largeGo, 0.4),
        row("picker CPU, 1 MB, model not renamed", kept, largeGo),
        row("empty Connect handler's CPU, 1 KB", connect, bare),
      ];
    },
  );
}
