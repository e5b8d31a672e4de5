import { create } from "@bufbuild/protobuf";
import { durationFromMs } from "@bufbuild/protobuf/wkt";
import {
  RetryPolicySchema,
  type Route,
  type RouteAction,
} from "../../../schemas/generated/proto/envoy/config/route/v3/route_components_pb.js";
import { ENVOY_DEFAULTS } from "../../emit/apply-backends.js";
import { additions } from "./emit-headers.js";
import type { Rule } from "./model.js";

/** Lets the timeout for a silent attempt come before that for its whole stream, which starts a little earlier. */
const STREAM_MARGIN_MS = 100;

/** Without failover or retries a request is one attempt, whose limit the CRD keeps within that of the request. */
export function setTimeouts(route: Route, action: RouteAction, timeouts: Rule["timeouts"], triesAgain: boolean): void {
  const { requestMs, attemptTimeoutMs } = timeouts;
  if (requestMs === undefined && attemptTimeoutMs === undefined) return;
  const limitsAttempts = triesAgain && attemptTimeoutMs;
  const timeoutMs = (limitsAttempts ? requestMs : attemptTimeoutMs || requestMs) ?? 0;
  action.timeout = durationFromMs(timeoutMs);
  // Silence would otherwise end the request before its timeout does.
  if (timeoutMs === 0 || timeoutMs > ENVOY_DEFAULTS.idleTimeoutMs) action.idleTimeout = action.timeout;
  if (!limitsAttempts) return;
  // The cluster's retry policy replaces this one, but for the timeout, which counts against a silent host's health.
  action.retryPolicy = create(RetryPolicySchema, { perTryTimeout: durationFromMs(attemptTimeoutMs) });
  // That timeout stops once a reply begins, and Gateway API's runs until the reply ends.
  const duration = { name: "x-envoy-upstream-stream-duration-ms", value: String(attemptTimeoutMs + STREAM_MARGIN_MS) };
  route.requestHeadersToAdd.push(...additions({ set: [duration] }));
}
