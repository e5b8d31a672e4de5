import { create } from "@bufbuild/protobuf";
import { durationFromMs } from "@bufbuild/protobuf/wkt";
import {
  type RetryPolicy,
  RetryPolicySchema,
} from "../../schemas/generated/proto/envoy/config/route/v3/route_components_pb.js";
import type { Retry } from "../sdk/retry.js";

/** A route's retry policy. A cluster that has one of its own, as a multipool does, takes only `attemptTimeoutMs` from it. */
export function routeRetryPolicy({
  conditions,
  statusCodes,
  retries,
  attemptTimeoutMs,
  backoffMs,
}: Retry): RetryPolicy {
  const all = new Set(statusCodes.length > 0 ? [...conditions, "retriable-status-codes"] : conditions);
  return create(RetryPolicySchema, {
    retryOn: [...all].sort().join(),
    numRetries: retries,
    retriableStatusCodes: [...new Set(statusCodes)],
    perTryTimeout: attemptTimeoutMs ? durationFromMs(attemptTimeoutMs) : undefined,
    retryBackOff: backoffMs ? { baseInterval: durationFromMs(backoffMs) } : undefined,
  });
}
