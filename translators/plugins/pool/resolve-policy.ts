import { Kinds } from "../../../schemas/kinds.js";
import { Code, type FormatName, qualifiedName, type ResolveContext } from "../../sdk/index.js";
import { LLM_POLICY, type LlmSettings, type QueueLimits } from "../llm/llm-policy.js";
import type { AnyPool } from "./pool-kinds.js";
import type { Picker } from "./resolve-picker.js";

/** What its LLMPolicies ask of a pool. */
export interface PoolPolicy {
  /** The pool, as replies and the access log name it. */
  member: string;
  formats?: FormatName[];
  fallback?: Fallback;
  queue?: QueueLimits;
}

/** The AI Backend that takes what the Pods cannot. */
export interface Fallback {
  /** As `namespace/name`. */
  name: string;
  /** As the plugin for Backends resolved it. */
  backend: unknown;
  /** The statuses of a Pod that spill, beside 429 and 5xx. */
  statusCodes: number[];
  /** 0 means any time. */
  attemptTimeoutMs: number;
}

export function resolvePolicy(pool: AnyPool, picker: Picker, context: ResolveContext): PoolPolicy | undefined {
  const settings = context.policy(LLM_POLICY);
  if (!settings) return undefined;
  const { formats, failover, queue } = settings;
  if (queue && picker.type === "named") {
    const message =
      "the queue of its LLMPolicy has no effect unless the picker that it names runs envoy-backends picker";
    context.warn(Code.IgnoredField, "", `${message}; name no picker to get ours`);
  }
  const fallback = failover && resolveFallback(pool, failover, context);
  return {
    member: `${pool.kind}/${qualifiedName(pool.metadata)}`,
    ...(formats && { formats }),
    ...(fallback && { fallback }),
    ...(queue && { queue }),
  };
}

/** A fallback is there to add to what the pool can serve, so none of its faults is an error of the pool. */
function resolveFallback(
  { metadata }: AnyPool,
  { fallback: name, statusCodes = [], attemptTimeoutMs = 0 }: NonNullable<LlmSettings["failover"]>,
  context: ResolveContext,
): Fallback | undefined {
  if (name === undefined) {
    context.warn(Code.IgnoredField, "", "the failover of its LLMPolicy has no effect; give it a fallbackRef");
    return undefined;
  }
  const warn = (code: string, message: string) => context.warn(code, "", `it serves without its fallback: ${message}`);
  const reference = { ...Kinds.Backend, name, field: "", modelOnly: true, onFault: warn };
  const backend = context.reference<{ type: string }>(reference)?.model;
  if (!backend) return undefined;
  const qualified = qualifiedName({ ...metadata, name });
  if (backend.type === "AI") return { name: qualified, backend, statusCodes, attemptTimeoutMs };
  warn(Code.InvalidReference, `Backend ${qualified} is not of the type AI; name one that is`);
  return undefined;
}
