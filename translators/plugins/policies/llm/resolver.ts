import { Kinds, type LLMPolicy } from "../../../../schemas/kinds.js";
import { Code, millisecondsOf, type PolicyResolver, type ResolveContext } from "../../../sdk/index.js";
import type { LlmSettings, QueueLimits } from "../../llm/llm-policy.js";
import { type Budget, resolveBudgets } from "./budgets.js";

/** A backend's plugin reads the settings. The budgets are for routes. */
export interface LlmPolicyModel extends LlmSettings {
  budgets?: Budget[];
}

const ROUTING_KINDS = [Kinds.Gateway, Kinds.HTTPRoute];

export const llmPolicyResolver: PolicyResolver<LLMPolicy, LlmPolicyModel> = {
  ...Kinds.LLMPolicy,
  attachesTo: [Kinds.Backend, Kinds.InferencePool, Kinds.AlphaInferencePool, Kinds.LLMServerPool, ...ROUTING_KINDS],
  reads: [Kinds.Backend, Kinds.TrafficPolicy, ...ROUTING_KINDS],

  resolve(policy, context) {
    const { spec } = policy;
    checkFit(spec, context);
    if (spec.tokenBudgets) return { budgets: resolveBudgets(policy, context) };
    const { formats, failover, identity } = spec;
    const { attemptTimeout, statusCodes, fallbackRef } = failover ?? {};
    const moves = {
      ...(attemptTimeout && { attemptTimeoutMs: millisecondsOf(attemptTimeout) }),
      ...(statusCodes && { statusCodes }),
      ...(fallbackRef && { fallback: fallbackRef.name }),
    };
    const queue = spec.queue && resolveQueue(spec.queue, context);
    return {
      ...(formats && { formats }),
      ...(failover && { failover: moves }),
      ...(identity && { identity }),
      ...(queue && { queue }),
    };
  },

  atTarget: ({ budgets }, target) => (budgets ? { budgets: budgets.map((budget) => ({ ...budget, target })) } : {}),

  // Each field comes whole from one policy, except that those of `failover` merge one by one, and that budgets add up.
  merge: (higher, lower) => ({
    ...lower,
    ...higher,
    ...(higher.failover && { failover: { ...lower.failover, ...higher.failover } }),
    ...(higher.budgets && lower.budgets && { budgets: [...higher.budgets, ...lower.budgets] }),
  }),
};

/** Refuses each field that one of the targets has no use for. */
function checkFit({ targetRefs, tokenBudgets, ...forBackends }: LLMPolicy["spec"], context: ResolveContext): void {
  const { failover, identity, queue } = forBackends;
  const misfit = (field: string, message: string) => context.error(Code.InvalidValue, `spec.${field}`, message);
  for (const [index, { kind, name }] of targetRefs.entries()) {
    const apart = `and "${name}" is of the kind ${kind}; put it in a policy of its own`;
    if (ROUTING_KINDS.some((routing) => routing.kind === kind)) {
      for (const field of Object.keys(forBackends)) misfit(field, `is not for HTTPRoutes or Gateways, ${apart}`);
      continue;
    }
    if (tokenBudgets) misfit("tokenBudgets", `is for HTTPRoutes and Gateways, ${apart}`);
    if (kind === Kinds.Backend.kind) {
      const backend = context.get(Kinds.AnyBackend, name);
      if (backend && !backend.spec?.ai) {
        misfit(`targetRefs[${index}]`, `the Backend "${name}" is not of type AI; target an AI Backend or a pool`);
      }
      if (queue) misfit("queue", `is for pools, ${apart}`);
      if (failover?.fallbackRef) {
        const cure = "list its fallback as a later priority of its multipool";
        misfit("failover.fallbackRef", `is for pools, and "${name}" is a Backend; ${cure}`);
      }
    } else if (identity) {
      misfit("identity", `is for AI Backends, and "${name}" is a ${kind}; put it in a policy of its own`);
    }
  }
}

/** The providers' official clients give up after this long. */
const LONGEST_WAIT_MS = 10 * 60 * 1000;

function resolveQueue(
  { maxWait, maxRequests, maxBytes }: NonNullable<LLMPolicy["spec"]["queue"]>,
  context: ResolveContext,
): QueueLimits | undefined {
  const maxWaitMs = millisecondsOf(maxWait);
  if (maxWaitMs > 0 && maxWaitMs <= LONGEST_WAIT_MS) return { maxWaitMs, maxRequests, maxBytes };
  return context.error(
    Code.InvalidValue,
    "spec.queue.maxWait",
    "must be more than 0 and at most 10m; write one such as 30s",
  );
}
