import { Counter, Gauge, type Registry } from "prom-client";

export type Metrics = ReturnType<typeof createMetrics>;

export function createMetrics(registry: Registry | undefined) {
  const registers = registry ? [registry] : [];
  const named = (name: string, help: string) => ({ name: `envoy_backends_kube_${name}`, help, registers });
  return {
    watchErrors: new Counter({
      ...named("watch_errors_total", "Lists and watches that failed."),
      labelNames: ["kind"],
    }),
    brokenWatches: new Gauge(named("broken_watches", "Watches that are down, so that changes go unseen.")),
    updates: new Counter({ ...named("updates_total", "Translations of the cluster."), labelNames: ["result"] }),
    writes: new Counter({
      ...named("writes_total", "Writes of statuses and generated objects."),
      labelNames: ["operation", "result"],
    }),
    leader: new Gauge(named("leader", "1 while this replica is the one that writes.")),
  };
}
