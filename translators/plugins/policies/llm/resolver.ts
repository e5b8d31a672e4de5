import { Kinds, type LLMPolicy } from "../../../../schemas/kinds.js";
import {
  Code,
  type LlmSettings,
  millisecondsOf,
  type PolicyResolver,
  type ResolveContext,
} from "../../../sdk/index.js";

export const llmPolicyResolver: PolicyResolver<LLMPolicy, LlmSettings> = {
  ...Kinds.LLMPolicy,
  attachesTo: [Kinds.Backend, Kinds.InferencePool, Kinds.AlphaInferencePool, Kinds.LLMServerPool],
  reads: [Kinds.Backend],

  resolve({ spec }, context) {
    checkFit(spec, context);
    const { formats, failover, identity } = spec;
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

/** Refuses each field that one of the targets has no use for. */
function checkFit({ targetRefs, failover, identity }: LLMPolicy["spec"], context: ResolveContext): void {
  const misfit = (field: string, message: string) => context.error(Code.InvalidValue, `spec.${field}`, message);
  for (const [index, { kind, name }] of targetRefs.entries()) {
    if (kind === Kinds.Backend.kind) {
      const backend = context.get(Kinds.AnyBackend, name);
      if (backend && !backend.spec?.ai) {
        misfit(`targetRefs[${index}]`, `the Backend "${name}" is not of type AI; target an AI Backend or a pool`);
      }
      if (failover?.fallbackRef) {
        const cure = "list its fallback as a later priority of its multipool";
        misfit("failover.fallbackRef", `is for pools, and "${name}" is a Backend; ${cure}`);
      }
    } else if (identity) {
      misfit("identity", `is for AI Backends, and "${name}" is a ${kind}; put it in a policy of its own`);
    }
  }
}
