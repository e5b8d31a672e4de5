import { Dispatcher } from "../../../lib/ext-proc/picker/queue/dispatcher.js";
import { createAffinityScheduler } from "../../../lib/ext-proc/picker/schedulers/affinity.js";
import { seededRandom } from "../../support/seeded-random.js";
import { CONTENDERS } from "./contenders.js";
import { bytesOf } from "./prompt.js";
import type { Request, SimulatedServer } from "./server.js";
import { createPool } from "./simulate.js";
import type { Workload } from "./workloads.js";

export interface Contest {
  readonly workload: Workload;
  readonly servers: number;
  readonly seed: number;
  /** The Poisson rate of each consumer, in requests a second for each server. */
  readonly light: number;
  readonly heavy: number;
  /** Whether the pool has a queue, with the defaults of an LLMPolicy. */
  readonly queue: boolean;
  /** How long to measure, after as long again to fill the caches and the queues. */
  readonly seconds: number;
}

const LIMITS = { maxWaitMs: 30_000, maxRequests: 1000, maxBytes: 64 * 1024 * 1024 };
const TICK_SECONDS = 0.05;

/**
 * Runs a light and a heavy consumer against one pool, through the picker's own queue and scheduler. Every request is
 * critical. It gives the light consumer's p90 time to first token in seconds, for which a refused request waits for ever,
 * and the replies that ended, in requests a second for each server.
 */
export function contest({ workload, servers: size, seed, light, heavy, queue, seconds }: Contest) {
  const servers = createPool({ workload, contender: CONTENDERS.affinity, servers: size, seed }, seededRandom(seed));
  const scheduler = createAffinityScheduler({ random: seededRandom(-seed) });
  const dispatcher = new Dispatcher<SimulatedServer>({ scheduler, usable: () => servers }, () => 1000 * now);
  const waits: number[] = [];
  let [now, ended] = [0, 0];
  const isMeasured = () => now >= seconds && now < 2 * seconds;

  function send(consumer: string, request: Request) {
    const arrival = now;
    const index = consumer === "light" && isMeasured() ? waits.push(Infinity) - 1 : -1;
    const start = (server: SimulatedServer) =>
      server.accept(request, now, (time) => {
        if (index >= 0) waits[index] = time - arrival;
      });
    const prompt = bytesOf(request.prompt);
    const scheduling = { model: request.adapter ?? "base", critical: true, prompt: [queue ? prompt.slice() : prompt] };
    if (!queue) return start(scheduler.schedule(scheduling, servers, 1)[0] as SimulatedServer);
    const settle = (verdict) => verdict.servers && start(verdict.servers[0]);
    dispatcher.submit({ consumer, priority: 0, bytes: prompt.length, request: scheduling, count: 1, settle }, LIMITS);
  }

  // The consumers share the workload's prompts, but each draws with numbers of its own, whatever the other does.
  let draw = seededRandom(seed + 3000);
  const nextRequest = workload.requests(size, () => draw());
  function arrivals(consumer: string, rate: number, random: () => number) {
    const gap = () => -Math.log(1 - random()) / (rate * size);
    return recurring(gap, () => {
      draw = random;
      send(consumer, nextRequest());
    });
  }

  for (const server of servers) {
    dispatcher.noteScrape(server);
    server.onScraped = () => dispatcher.noteScrape(server);
    server.onReplyEnded = () => {
      if (isMeasured()) ended++;
      dispatcher.dispatch();
    };
  }
  const clock = recurring(
    () => TICK_SECONDS,
    () => dispatcher.expire(),
  );
  const consumers = [
    arrivals("light", light, seededRandom(seed + 1000)),
    arrivals("heavy", heavy, seededRandom(seed + 2000)),
  ];
  const sources = [...servers, ...consumers, clock];
  // The load stays on for a while, so that the last measured requests meet it too.
  while (now < 2 * seconds + 5) {
    const next = sources.reduce((first, each) => (each.nextEventAt < first.nextEventAt ? each : first));
    now = next.nextEventAt;
    next.step();
  }
  dispatcher.dismissAll("timed_out");
  for (const server of servers) server.drain();
  waits.sort((a, b) => a - b);
  return { p90: waits[Math.floor(0.9 * waits.length)], throughput: ended / seconds / size };
}

function recurring(gap: () => number, action: () => void) {
  return {
    nextEventAt: gap(),
    step() {
      action();
      this.nextEventAt += gap();
    },
  };
}
