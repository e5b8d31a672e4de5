import type { LLMPolicy } from "../../../../schemas/kinds.js";
import { processorCluster } from "../../../envoy/index.js";
import type { PolicyPlugin } from "../../../sdk/index.js";
import { allowMeteredBodies, budgetRouteConfig, meterFilters } from "../../llm/metering.js";
import type { BudgetClaim } from "../../llm/wire.js";
import type { Budget } from "./budgets.js";
import { type LlmPolicyModel, llmPolicyResolver } from "./resolver.js";

export const llmPolicyPlugin: PolicyPlugin<LLMPolicy, LlmPolicyModel> = {
  ...llmPolicyResolver,
  filters: meterFilters,

  emit({ budgets }, options) {
    if (!budgets) return { clusters: [] };
    const cluster = processorCluster(options);
    const budgetPolicies = budgets.map(({ policy }) => policy);
    return { clusters: [cluster], trustedClusters: [cluster.name], processor: { budgetPolicies } };
  },

  applyToRoute({ budgets }, options) {
    if (!budgets) return {};
    return {
      filterConfig: budgetRouteConfig(budgets.map(claimOf), options),
      edit: (route) => allowMeteredBodies(route, options),
    };
  },
};

/** The id names a counter, so it leaves out what may change without a new start: `tokens` and `onStoreFailure`. */
function claimOf({ policy, target, ...claim }: Budget): BudgetClaim {
  return { id: `${policy}:${target}:${claim.windowMs / 1000}s`, ...claim };
}
