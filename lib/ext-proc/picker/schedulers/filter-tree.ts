import type { Endpoint, Scheduler, SchedulerOptions, SchedulingRequest } from "./scheduler.js";
import { eligibleEndpoints, queuePerEngine, rank } from "./selection.js";

/** The settings of `createFilterTreeScheduler`. */
export interface FilterTreeOptions extends SchedulerOptions {
  /** A critical request follows its LoRA adapter only to endpoints with fewer waiting for each engine. Default: 50. */
  readonly adapterQueueLimit?: number;
}

/**
 * The scheduler of the first Gateway API inference extension. It narrows the pool by LoRA adapter, scraped queue and
 * KV cache, and draws among the survivors. It keeps no state and does not count requests in flight.
 */
export function createFilterTreeScheduler(options: FilterTreeOptions = {}): Scheduler {
  const { random = Math.random } = options;
  return {
    schedule: (request, endpoints, count) =>
      rank(endpoints, count, (left) => {
        const candidates = survivors(request, left, options);
        return candidates[Math.floor(random() * candidates.length)];
      }),
  };
}

function survivors<E extends Endpoint>(
  request: SchedulingRequest,
  endpoints: readonly E[],
  options: FilterTreeOptions,
): readonly E[] {
  const { adapterQueueLimit = 50 } = options;
  const { model, critical } = request;
  const eligible = eligibleEndpoints(request, endpoints, options);
  const shortQueues = critical ? eligible.filter(({ load }) => queuePerEngine(load) < adapterQueueLimit) : [];
  if (shortQueues.length === 0) return leastKvCache(lowCost(leastQueue(eligible), model));

  const withAdapter = shortQueues.filter((endpoint) => hasAdapter(endpoint, model));
  return leastKvCache(leastQueue(withAdapter.length > 0 ? withAdapter : narrow(shortQueues, hasRoom)));
}

/** A filter that would leave nobody hands its input on. */
function narrow<E>(endpoints: readonly E[], keep: (endpoint: E) => boolean): readonly E[] {
  const kept = endpoints.filter(keep);
  return kept.length > 0 ? kept : endpoints;
}

export function leastQueue<E extends Endpoint>(endpoints: readonly E[]): readonly E[] {
  return lowestBand(endpoints, "waiting");
}

export function leastKvCache<E extends Endpoint>(endpoints: readonly E[]): readonly E[] {
  return lowestBand(endpoints, "kvCacheUsage");
}

export function lowCost<E extends Endpoint>(endpoints: readonly E[], model: string | undefined): readonly E[] {
  return narrow(endpoints, (endpoint) => hasAdapter(endpoint, model) || hasRoom(endpoint));
}

/** Cuts a metric's range into one band for each endpoint, and keeps the lowest. An endpoint without the metric stays. */
function lowestBand<E extends Endpoint>(endpoints: readonly E[], metric: "waiting" | "kvCacheUsage"): readonly E[] {
  let min = Infinity;
  let max = -Infinity;
  for (const { load } of endpoints) {
    min = Math.min(min, load?.[metric] ?? min);
    max = Math.max(max, load?.[metric] ?? max);
  }
  const limit = min + (max - min) / endpoints.length;
  return narrow(endpoints, ({ load }) => (load?.[metric] ?? min) <= limit);
}

function hasAdapter({ load }: Endpoint, model: string | undefined): boolean {
  return model !== undefined && load?.runningAdapters?.has(model) === true;
}

function hasRoom({ load }: Endpoint): boolean {
  return (load?.runningAdapters?.size ?? 0) < (load?.maxAdapters ?? 0);
}
