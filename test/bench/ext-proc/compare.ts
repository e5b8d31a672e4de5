// Measures the CPU time for a request, of contenders that take turns.
import { setTimeout as sleep } from "node:timers/promises";
import { median } from "../median.js";
import { type Call, drive, times } from "./load.js";
import type { Rig } from "./rig.js";

export interface Contender {
  rig: Rig;
  call: Call;
  /** How many requests it gets in a round. */
  requests: number;
}

export interface Plan {
  connections: number;
  rounds: number;
  /** Rounds that are run first and not counted, while code is compiled and heaps find their size. */
  warmUps: number;
}

/** A runtime goes on collecting garbage after the last reply. */
const SETTLE_MS = 50;

async function runRound({ rig, call, requests }: Contender, connections: number) {
  const read = async () => ({ server: (await rig.usage?.())?.cpuMicros ?? 0, envoy: rig.envoyMicros() });
  const before = await read();
  await drive(rig.port, connections, times(call, requests));
  await sleep(SETTLE_MS);
  const after = await read();
  const [server, envoy] = [(after.server - before.server) / requests, (after.envoy - before.envoy) / requests];
  return { server, envoy, both: server + envoy };
}

/** Each contender's microseconds for a request, round by round. Turns make a change in the machine's speed fall on all. */
export async function compare(contenders: Record<string, Contender>, { connections, rounds, warmUps }: Plan) {
  const samples = Object.fromEntries(Object.keys(contenders).map((name) => [name, []]));
  for (let round = -warmUps; round < rounds; round++) {
    for (const [name, contender] of Object.entries(contenders)) {
      const sample = await runRound(contender, connections);
      if (round >= 0) samples[name].push(sample);
    }
  }
  return samples;
}

export const micros = (samples, part: string) => median(samples.map((sample) => sample[part])).toFixed(0);

/** The median of the rounds' own ratios, and their range. */
export function ratioOf(ours, theirs, part: string) {
  const ratios = ours.map((sample, round) => sample[part] / theirs[round][part]);
  return { ratio: median(ratios), range: [Math.min(...ratios), Math.max(...ratios)] };
}
