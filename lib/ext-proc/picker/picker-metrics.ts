import { Counter, exponentialBuckets, Gauge, Histogram, type Registry } from "prom-client";
import type { BodyBudget } from "../protocol/body-budget.js";
import { gaugeBudget } from "../protocol/body-budget.js";
import type { ModelServer, Pool } from "./pool.js";
import { hasKnownLoad } from "./schedulers/selection.js";

const PREFIX = "envoy_backends_picker_";
const QUEUE_PREFIX = "envoy_backends_queue_";

export type PickerMetrics = ReturnType<typeof createPickerMetrics>;

/** Registers the picker's metrics. */
export function createPickerMetrics(registry: Registry, pools: ReadonlyMap<string, Pool>, budget: BodyBudget) {
  const config = <Label extends string>(name: string, help: string, ...labels: Label[]) => ({
    name: PREFIX + name,
    help,
    labelNames: ["pool" as const, ...labels],
    registers: [registry],
  });
  const queueConfig: typeof config = (name, ...rest) => ({ ...config(name, ...rest), name: QUEUE_PREFIX + name });
  const metrics = {
    requests: new Counter(config("requests_total", "Requests sent to a model server.", "model", "target_model")),
    errors: new Counter(config("errors_total", "Requests refused, other than those shed.", "model", "code")),
    shed: new Counter(config("shed_total", "Requests shed with 429.", "model")),
    fallbacks: new Counter(config("fallbacks_total", "Requests answered by another endpoint than the first pick.")),
    ejections: new Counter(config("ejections_total", "Times that an endpoint was left out for failing.")),
    scrapeErrors: new Counter(config("scrape_errors_total", "Scrapes of model servers that had a problem.")),
    pickSeconds: new Histogram({
      ...config("pick_duration_seconds", "Time taken to read a body and pick an endpoint."),
      buckets: exponentialBuckets(25e-6, 2, 14),
    }),
    requestSeconds: new Histogram({
      ...config("request_duration_seconds", "Time from the pick to the end of the reply.", "model"),
      buckets: [0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 20, 40, 80, 160, 320, 640],
    }),
    queueOutcomes: new Counter({
      ...queueConfig("outcomes_total", "Requests to a pool with a queue, by how they left it.", "outcome"),
    }),
    queueSeconds: new Histogram({
      ...queueConfig("wait_seconds", "Time that requests spent in the picker's queue, however they left it."),
      buckets: [0.001, 0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 20, 40, 80, 160, 320, 640],
    }),
  };

  registerPoolGauges(registry, pools);
  gaugeBudget(budget, "picker", "Bytes of request bodies that are in memory, or announced.", registry);

  return {
    ...metrics,
    /** Drops the series of a pool that is gone. */
    async forget(pool: string): Promise<void> {
      for (const metric of Object.values<Counter | Histogram>(metrics)) {
        for (const { labels } of (await metric.get()).values) {
          const { le: _bucket, ...series } = labels;
          if (series.pool === pool) metric.remove(series);
        }
      }
    },
  };
}

/** These are worked out only when they are asked for. */
function registerPoolGauges(registry: Registry, pools: ReadonlyMap<string, Pool>): void {
  const config = (name: string, help: string, ...labels: string[]) => ({
    name,
    help,
    labelNames: ["pool", ...labels],
    registers: [registry],
  });
  for (const [name, help, measure] of POOL_GAUGES) {
    new Gauge({
      ...config(PREFIX + name, help),
      collect() {
        this.reset();
        for (const [pool, { servers }] of pools) {
          const value = measure(servers);
          if (value !== undefined) this.set({ pool }, value);
        }
      },
    });
  }
  new Gauge({
    ...config(`${PREFIX}ejected_endpoints`, "1 for each endpoint that is left out for failing.", "endpoint"),
    collect() {
      this.reset();
      for (const [pool, { failing }] of pools) {
        for (const { address } of failing.leftOut) this.set({ pool, endpoint: address }, 1);
      }
    },
  });
  new Gauge({
    ...config(`${QUEUE_PREFIX}requests`, "Requests that are waiting in the picker's queue."),
    collect() {
      this.reset();
      for (const [pool, { queue }] of pools) if (queue) this.set({ pool }, queue.size);
    },
  });
}

const POOL_GAUGES: [string, string, (servers: readonly ModelServer[]) => number | undefined][] = [
  ["endpoints", "Ready endpoints.", (servers) => servers.length],
  ["unknown_endpoints", "Ready endpoints with no fresh metrics.", countUnknown],
  ["requests_in_flight", "Requests whose replies have not ended.", (servers) => sum(servers.map((s) => s.inFlight))],
  ["waiting_requests", "Requests in the servers' queues.", (servers) => sum(reported(servers, "waiting"))],
  ["running_requests", "Requests in the servers' batches.", (servers) => sum(reported(servers, "running"))],
  ["kv_cache_usage", "The mean share of KV cache in use.", (servers) => mean(reported(servers, "kvCacheUsage"))],
];

function countUnknown(servers: readonly ModelServer[]): number {
  return servers.filter((server) => !hasKnownLoad(server)).length;
}

function reported(servers: readonly ModelServer[], key: "waiting" | "running" | "kvCacheUsage"): number[] {
  return servers.flatMap(({ load }) => load?.[key] ?? []);
}

function sum(values: readonly number[]): number {
  return values.reduce((total, value) => total + value, 0);
}

function mean(values: readonly number[]): number | undefined {
  return values.length > 0 ? sum(values) / values.length : undefined;
}
