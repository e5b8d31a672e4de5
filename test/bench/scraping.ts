// What it costs the picker to scrape 100 model servers whose metrics pages are 55 KB.
import { setTimeout as sleep } from "node:timers/promises";
import { send } from "../support/http.js";
import { type Rig, withRigs } from "./ext-proc/rig.js";
import { median } from "./median.js";

const ENDPOINTS = 100;

/** Under traffic, one request a second keeps the pool busy and itself costs next to nothing. */
async function spend({ port }: Rig, seconds: number, traffic: boolean) {
  for (let second = 0; second < seconds; second++) {
    await Promise.all([sleep(1000), traffic && send({ port, headers: { host: "pool" } })]);
  }
}

async function measure(rig: Rig, traffic: boolean) {
  const read = async () => ({ ...(await rig.usage()), scrapes: rig.upstreams.scrapes, at: performance.now() });
  const readings = [await read()];
  for (let round = 0; round < 3; round++) {
    await spend(rig, 4, traffic);
    readings.push(await read());
  }
  const perSecond = (key: string, from, to) => (1000 * (to[key] - from[key])) / (to.at - from.at);
  const cores = median(readings.slice(1).map((to, index) => perSecond("cpuMicros", readings[index], to))) / 1e6;
  const rate = perSecond("scrapes", readings[0], readings.at(-1)) / ENDPOINTS;
  return {
    work: `scraping ${ENDPOINTS} endpoints, ${traffic ? "with traffic" : "idle"}`,
    measured: `${(100 * cores).toFixed(1)}% of a core, each ${rate.toFixed(1)} times a second`,
    baseline: "one core",
    ratio: cores,
  };
}

export function run() {
  return withRigs(["processor"], ENDPOINTS, async ([rig]) => {
    await spend(rig, 5, true);
    const busy = await measure(rig, true);
    await spend(rig, 2, false);
    return [await measure(rig, false), busy];
  });
}
