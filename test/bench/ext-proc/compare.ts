// Measures the CPU time for a request, of contenders that take turns.
import { setTimeout as sleep } from "node:timers/promises";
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

/** Each contender's microseconds for a request, round by round. Many short turns make a change in the machine's speed fall on all. */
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

const mean = (samples, part: string) => samples.reduce((sum, sample) => sum + sample[part], 0) / samples.length;

/** A mean, since a median of short rounds would leave out the garbage collections that fall in only some of them. */
export const micros = (samples, part: string) => mean(samples, part).toFixed(0);

/** The ratio over all rounds, and the range of the ratios over each third of them. */
export function ratioOf(ours, theirs, part: string) {
  const over = (from: number, to: number) => mean(ours.slice(from, to), part) / mean(theirs.slice(from, to), part);
  const thirds = [0, 1, 2].map((third) => over((third * ours.length) / 3, ((third + 1) * ours.length) / 3));
  return { ratio: over(0, ours.length), range: [Math.min(...thirds), Math.max(...thirds)] };
}
