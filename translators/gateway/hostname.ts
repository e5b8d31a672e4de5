/** The hostname of a listener or route that names none. */
export const ANY_HOST = "*";

/** Whether every host that `inner` matches is matched by `outer`. A wildcard stands for one or more labels. */
export function covers(outer: string, inner: string): boolean {
  return outer === inner || (outer.startsWith("*") && inner.endsWith(outer.slice(1)));
}

/** The hostnames that a route serves on a listener. */
export function intersect(listener: string, route: readonly string[]): string[] {
  if (route.length === 0) return [listener];
  return [
    ...new Set(route.flatMap((host) => (covers(listener, host) ? host : covers(host, listener) ? listener : []))),
  ];
}

/** Every hostname that covers this one, the most specific first: `a.b.c`, `*.b.c`, `*.c`, `*`. */
export function coveringHostnames(hostname: string): string[] {
  const labels = hostname.split(".");
  return [...new Set([hostname, ...labels.map((_, index) => ["*", ...labels.slice(index + 1)].join("."))])];
}
