import { seededRandom } from "../../support/seeded-random.js";
import type { Contender } from "./contenders.js";
import { SimulatedServer } from "./server.js";
import type { Workload } from "./workloads.js";

export interface Trial {
  readonly workload: Workload;
  readonly contender: Contender;
  readonly servers: number;
  readonly seed: number;
}

/** Requests for each server that fill the caches. They come at half the rate, and are not measured. */
const WARM_UP = 100;
/** A small pool runs for longer, to gather enough requests. */
const measuredRequests = (servers: number) => Math.max(6000, 200 * servers);

/** The range of rates that is searched, in requests a second for each server. */
export const LOWEST_RATE = 0.5;
const HIGHEST_RATE = 8;

/**
 * Sends Poisson arrivals at `rate` requests a second for each server, and returns their times to first token. A seed
 * gives the same requests at any rate and to any contender. Gives up once more than the share `tolerance` of them
 * have missed the workload's objective. A request that fails waits for ever.
 */
export function simulate(trial: Trial, rate: number, tolerance = 1) {
  const { workload, contender, servers: size, seed } = trial;
  const random = seededRandom(seed);
  const servers = createPool(trial, random);
  const nextRequest = workload.requests(size, random);
  const place = contender.placer(servers, seededRandom(-seed));
  const burst = workload.burst ? workload.burst * size : 1;
  const waits = new Float64Array(measuredRequests(size));
  let spare = tolerance * waits.length;

  for (let sent = 0, now = 0; sent < WARM_UP * size + waits.length; sent++) {
    if (spare < 0) return undefined;
    const index = sent - WARM_UP * size;
    const meanGap = (index < 0 ? 2 : 1) * (burst / (rate * size));
    if (sent % burst === 0) now -= Math.log(1 - random()) * meanGap;
    for (const server of servers) server.advance(now);
    const [request, arrival] = [nextRequest(), now];
    const onFirstToken = (time: number) => {
      if (index < 0) return;
      waits[index] = time - arrival;
      if (waits[index] > workload.objective) spare--;
    };
    const server = place(request, now);
    if (server.isFailing) onFirstToken(Infinity);
    else server.accept(request, now, onFirstToken);
  }
  for (const server of servers) server.drain();
  return spare < 0 ? undefined : waits;
}

export function createPool({ workload, contender, servers }: Trial, random: () => number) {
  return Array.from(
    { length: servers },
    (_, index) =>
      new SimulatedServer({
        address: `server-${index}`,
        slowness: index === 0 ? workload.slowness : 1,
        isFailing: index === 0 && workload.isFailing,
        hasAdapters: workload.hasAdapters,
        scrapeInterval: contender.scrapeInterval?.(servers),
        scrapePhase: random(),
      }),
  );
}

/** The share of requests that fail, at one request a second for each server. */
export function failedShare(trial: Trial) {
  const waits = simulate(trial, 1);
  return waits.filter((wait) => wait === Infinity).length / waits.length;
}

/** A run is finite, so a slight overload could end before it broke the objective. It shows as waits that grow. */
function sustains(trial: Trial, rate: number) {
  const waits = simulate(trial, rate, 0.1);
  if (!waits) return false;
  const half = waits.length / 2;
  const mean = (values: Float64Array) => values.reduce((sum, value) => sum + value) / values.length;
  const growth = mean(waits.subarray(half)) - mean(waits.subarray(0, half));
  return growth < (0.01 * half) / (rate * trial.servers);
}

/** The highest rate for each server that keeps the objective, to about 1%, or 0 if that is below the range. */
export function sustainableRate(trial: Trial) {
  let [low, high] = [LOWEST_RATE, HIGHEST_RATE];
  for (let step = 0; step < 8; step++) {
    const rate = Math.sqrt(low * high);
    if (sustains(trial, rate)) low = rate;
    else high = rate;
  }
  return low === LOWEST_RATE ? 0 : low;
}
