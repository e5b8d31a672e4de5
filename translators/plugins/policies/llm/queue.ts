import type { LLMPolicy } from "../../../../schemas/kinds.js";
import { Code, millisecondsOf, type ResolveContext } from "../../../sdk/index.js";
import type { QueueLimits } from "../../llm/llm-policy.js";

/** The providers' official clients give up after this long. */
const LONGEST_WAIT_MS = 10 * 60 * 1000;

export function resolveQueue(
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
