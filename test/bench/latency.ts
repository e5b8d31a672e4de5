// What the picker and the AI processor add to a request of 1 KB, against a Static route of the same Envoy.
import { chatBody } from "./ext-proc/chat-body.js";
import { call, drive, repeat } from "./ext-proc/load.js";
import { withRigs } from "./ext-proc/rig.js";
import { median } from "./median.js";

const HOSTS = ["static", "pool", "ai"];
const ROUNDS = 3;
const ROUND_MS = 1200;

/** Latency is taken one request at a time, so that it holds no queueing. */
async function measure(port: number, host: string) {
  const each = call(host, chatBody(1024));
  const busy = await drive(port, 32, repeat(each, ROUND_MS));
  const alone = (await drive(port, 1, repeat(each, ROUND_MS))).sort((a, b) => a - b);
  return { rate: (1000 * busy.length) / ROUND_MS, p50: median(alone), p99: alone[Math.floor(0.99 * alone.length)] };
}

function rows(name: string, ours, direct) {
  const of = (samples, key: string) => median(samples.map((sample) => sample[key]));
  return [
    ...["p50", "p99"].map((key) => ({
      work: `${key} latency through the ${name}`,
      measured: `${of(ours, key).toFixed(2)} ms (+${(of(ours, key) - of(direct, key)).toFixed(2)})`,
      baseline: `${of(direct, key).toFixed(2)} ms, no ext_proc`,
    })),
    {
      work: `most requests a second through the ${name}`,
      measured: of(ours, "rate").toFixed(0),
      baseline: `${of(direct, "rate").toFixed(0)}, no ext_proc`,
      ratio: of(direct, "rate") / of(ours, "rate"),
    },
  ];
}

export function run() {
  return withRigs(["processor"], 4, async ([{ port }]) => {
    for (const host of HOSTS) await drive(port, 32, repeat(call(host, chatBody(1024)), 2500));
    const samples = Object.fromEntries(HOSTS.map((host) => [host, []]));
    for (let round = 0; round < ROUNDS; round++) {
      for (const host of HOSTS) samples[host].push(await measure(port, host));
    }
    return [...rows("picker", samples.pool, samples.static), ...rows("AI processor", samples.ai, samples.static)];
  });
}
