import { Counter, Gauge, type Registry } from "prom-client";

const REASONS = ["spent", "reserved", "no_consumer", "store"] as const;

export type RefusalReason = (typeof REASONS)[number];

/** The refusals of each policy in force. */
export function createRefusalCounter(registry: Registry) {
  const counter = new Counter({
    name: "envoy_backends_budget_refusals_total",
    help: "Requests that a token budget refused, by its LLMPolicy.",
    labelNames: ["policy", "reason"],
    registers: [registry],
  });
  let listed: ReadonlySet<string> = new Set();
  return {
    /** Envoy hears of a policy's deletion later, and a request in between must not bring its series back. */
    count(policy: string, reason: RefusalReason): void {
      if (listed.has(policy)) counter.inc({ policy, reason });
    },
    /** A new policy's series start at 0, so that `rate` sees their first rise. */
    update(policies: ReadonlySet<string>): void {
      for (const reason of REASONS) {
        for (const policy of listed) if (!policies.has(policy)) counter.remove({ policy, reason });
        for (const policy of policies) if (!listed.has(policy)) counter.inc({ policy, reason }, 0);
      }
      listed = policies;
    },
  };
}

export interface StoreMetrics {
  up: Gauge;
  failures: Counter;
  lostTokens: Counter;
}

/** The processor's own memory is a store too, and is always up. So one alert rule fits every deployment. */
export function createStoreMetrics(registry: Registry): StoreMetrics {
  const registers = [registry];
  return {
    up: new Gauge({
      name: "envoy_backends_budget_store_up",
      help: "Whether the store of token budgets answers.",
      registers,
    }),
    failures: new Counter({
      name: "envoy_backends_budget_store_failures_total",
      help: "Times that the store of token budgets could not be reached, check a request, or give a consumer a counter.",
      registers,
    }),
    lostTokens: new Counter({
      name: "envoy_backends_budget_lost_tokens_total",
      help: "Tokens that a budget was not charged, since too many charges were waiting for the store.",
      registers,
    }),
  };
}
