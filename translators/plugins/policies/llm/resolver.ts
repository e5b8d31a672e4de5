import { Kinds, type LLMPolicy } from "../../../../schemas/kinds.js";
import { type LlmSettings, millisecondsOf, type PolicyResolver } from "../../../sdk/index.js";

export const llmPolicyResolver: PolicyResolver<LLMPolicy, LlmSettings> = {
  ...Kinds.LLMPolicy,
  attachesTo: [Kinds.Backend, Kinds.InferencePool, Kinds.AlphaInferencePool, Kinds.LLMServerPool],

  resolve({ spec: { formats, failover, identity } }) {
    const { attemptTimeout, statusCodes, fallbackRef } = failover ?? {};
    const moves = {
      ...(attemptTimeout && { attemptTimeoutMs: millisecondsOf(attemptTimeout) }),
      ...(statusCodes && { statusCodes }),
      ...(fallbackRef && { fallback: fallbackRef.name }),
    };
    return { ...(formats && { formats }), ...(failover && { failover: moves }), ...(identity && { identity }) };
  },

  // Each field comes whole from one policy, except that those of `failover` merge one by one.
  merge: (higher, lower) => ({
    ...lower,
    ...higher,
    ...(higher.failover && { failover: { ...lower.failover, ...higher.failover } }),
  }),
};
