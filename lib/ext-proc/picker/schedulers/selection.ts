// What the built-in schedulers share: which endpoints a request may go to, and how choices become a ranked list.
import type { Endpoint, Load, SchedulerOptions, SchedulingRequest } from "./scheduler.js";

/**
 * The shedding rule: the endpoints that a request may go to first, or none if it is to be shed. Endpoints of unknown
 * load are used only when no endpoint's load is known, so they never look idle and a pool without metrics still serves.
 */
export function eligibleEndpoints<E extends Endpoint>(
  request: SchedulingRequest,
  endpoints: readonly E[],
  { maxSheddableQueue = 5, maxSheddableKvCacheUsage = 0.8 }: SchedulerOptions,
): readonly E[] {
  const known = endpoints.filter(hasKnownLoad);
  if (known.length === 0) return endpoints;
  if (request.critical) return known;
  return known.filter(
    ({ load }) => queuePerEngine(load) <= maxSheddableQueue && (load?.kvCacheUsage ?? 0) <= maxSheddableKvCacheUsage,
  );
}

/** Limits on a queue hold for one engine, as each engine of a server works off its own. */
export function queuePerEngine(load: Load | undefined): number {
  return (load?.waiting ?? 0) / (load?.engines ?? 1);
}

/** A page that has none of the gauges says nothing of the load. */
export function hasKnownLoad({ load }: Pick<Endpoint, "load">): boolean {
  return load !== undefined && (load.waiting ?? load.running ?? load.kvCacheUsage) !== undefined;
}

/**
 * Makes an ordered list of up to `count` endpoints: each is what `choose` takes from those that are left. The list
 * ends early when it takes none, and is "shed" if it would be empty.
 */
export function rank<E>(
  endpoints: readonly E[],
  count: number,
  choose: (left: readonly E[]) => E | undefined,
): E[] | "shed" {
  const ranked: E[] = [];
  for (let left = endpoints; left.length > 0; ) {
    const chosen = choose(left);
    if (chosen === undefined || ranked.push(chosen) >= count) break;
    left = left.filter((endpoint) => endpoint !== chosen);
  }
  return ranked.length > 0 ? ranked : "shed";
}
