import { Registry } from "prom-client";
import { createBudgets } from "../../lib/ext-proc/budgets/budgets.js";
import { targetRefs } from "./kgateway-policies.js";
import { object } from "./objects.js";
import { metricValue } from "./picker-client.js";

/** An LLMPolicy with budgets, whose window is an hour unless they say otherwise. Targets are as for `trafficPolicy`. */
export function budgetPolicy(name, targets, ...budgets) {
  const spec = { ...targetRefs(targets), tokenBudgets: budgets.map((budget) => ({ window: "1h", ...budget })) };
  return object("envoy-backends.dev/v1alpha1", "LLMPolicy", name, { spec });
}

let claims = 0;

/** A budget as a route states it to the processor, with counters that no other has. */
export function claim(tokens, { policy = "ml/teams", ...more } = {}) {
  const id = `${policy}:HTTPRoute/r${++claims}:3600s`;
  return { id, tokens, windowMs: 3_600_000, per: "Consumer", onStoreFailure: "Allow", ...more };
}

const opened = [];

/** The budgets of one processor, with the policy `ml/teams` in force. `closeBudgets` closes all that are open. */
export function openBudgets(options = {}) {
  const [registry, lines] = [new Registry(), []];
  const log = (fields, message) => lines.push(`${message} ${JSON.stringify(fields)}`);
  const logger = { debug: log, info: log, warn: log, error: log };
  const budgets = createBudgets({ logger, registry, budgetStoreTimeoutMs: 4000, ...options });
  budgets.update(["ml/teams"]);
  opened.push(budgets);
  const admit = (claims, estimate = 1, consumer = "red") =>
    budgets.admit({ claims: [claims].flat(), consumer, estimate });
  return {
    ...budgets,
    registry,
    lines,
    admit,
    metric: (name, labels?) => metricValue(registry, `budget_${name}`, labels),
    /** One whole request that takes this many tokens. It gives `ok`, or the code of its refusal. */
    async spend(claims, tokens, consumer?) {
      const admission = await admit(claims, tokens, consumer);
      admission.charge?.(tokens);
      return admission.refusal?.code ?? "ok";
    },
  };
}

export const closeBudgets = () => Promise.all(opened.splice(0).map((budgets) => budgets.close()));
