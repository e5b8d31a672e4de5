import { Kinds, type LLMPolicy } from "../../../schemas/kinds.js";
import type { FormatName, PolicyKind } from "../../sdk/index.js";

type Spec = LLMPolicy["spec"];

/** The merged LLMPolicies of one target. */
export interface LlmSettings {
  formats?: FormatName[];
  failover?: {
    /** 0 means any time. */
    attemptTimeoutMs?: number;
    statusCodes?: number[];
    /** The name of an AI Backend in the pool's namespace. */
    fallback?: string;
  };
  identity?: Spec["identity"];
  queue?: QueueLimits;
}

/** The bounds of a pool's queue. */
export interface QueueLimits {
  maxWaitMs: number;
  maxRequests: number;
  maxBytes: number;
}

/** For `context.policy`. */
export const LLM_POLICY: PolicyKind<LlmSettings> = Kinds.LLMPolicy;
