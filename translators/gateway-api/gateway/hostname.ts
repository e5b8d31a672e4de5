/** The hostname of a listener or route that names none. */
export const ANY_HOST = "*";

/** Whether every host that `inner` matches is matched by `outer`. A wildcard stands for one or more labels. */
export function covers(outer: string, inner: string): boolean {
  return outer === inner || (outer.startsWith("*") && inner.endsWith(outer.slice(1)));
}

/** Those of a route's hostnames that share a host with a listener's. They stay as written, since they rank the route. */
export function matchingHostnames(listener: string, route: readonly string[]): string[] {
  if (route.length === 0) return [ANY_HOST];
  return [...new Set(route.filter((host) => covers(listener, host) || covers(host, listener)))];
}

/** Every hostname that covers this one, the most specific first: `a.b.c`, `*.b.c`, `*.c`, `*`. */
export function coveringHostnames(hostname: string): string[] {
  const labels = hostname.split(".");
  return [...new Set([hostname, ...labels.map((_, index) => ["*", ...labels.slice(index + 1)].join("."))])];
}

/** Finds the known wildcards that are wider than a hostname, the most specific first. Siblings share one answer. */
export function widerAmong(isKnown: (wildcard: string) => boolean): (hostname: string) => readonly string[] {
  const bySuffix = new Map<string, readonly string[]>();
  return (hostname) => {
    const dot = hostname.indexOf(".");
    const suffix = dot < 0 ? "" : hostname.slice(dot);
    const covering = bySuffix.get(suffix) ?? coveringHostnames(`*${suffix}`).filter(isKnown);
    bySuffix.set(suffix, covering);
    return covering[0] === hostname ? covering.slice(1) : covering;
  };
}
