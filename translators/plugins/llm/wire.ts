// The names by which Envoy's config and the processor refer to what AI Backends and pools have in common:
// attempts, the conversion of replies, and the meter.
import { TELEMETRY_NAMESPACES } from "../../sdk/index.js";

/** Dynamic metadata whose `plan` says how to convert the reply of the last attempt, and whose `marker` is set if there is one. */
export const CONVERSION_NAMESPACE = "envoy_backends.conversion";

/** The plan as an attribute, which Envoy sends once. Forwarded metadata would come again with every event. */
export const PLAN_ATTRIBUTE = `metadata.filter_metadata["${CONVERSION_NAMESPACE}"].plan`;

/** The gRPC metadata of a stream that converts a reply, and the header that marks such a reply inside Envoy. */
export const CONVERSION_HEADER = "x-envoy-backends-convert";

/** Dynamic metadata that holds the headers which an attempt changes, as they were before the first. */
export const ORIGINAL_NAMESPACE = "envoy_backends.ai.original";

/** The reply header that names who answered. */
export const MEMBER_HEADER = "x-envoy-backends-member";

/** How long Envoy waits for each of the processor's answers about an attempt or its reply. */
export const MESSAGE_TIMEOUT_SECONDS = 30;

export const { llm: LLM_NAMESPACE, queue: QUEUE_NAMESPACE, trace: TRACE_NAMESPACE } = TELEMETRY_NAMESPACES;

/** The gRPC metadata that marks a stream as the meter's. Its value is a `MeterStream`. */
export const METER_METADATA = "x-envoy-backends-meter";

/** The gRPC metadata that holds the option `maxBodyBytes`. */
export const METER_BODY_LIMIT_METADATA = "x-envoy-backends-max-body-bytes";

/** A request to follow, the same with a log line, or the head of a reply to a request that never reached the meter. */
export type MeterStream = "count" | "log" | "refusal";

/**
 * Dynamic metadata whose `backend` labels a request's counts. The meter sets `admitted`, which is true once the request's
 * budgets have allowed it, and `askedForUsage`, which is true if it has asked for usage in the client's place.
 */
export const METER_NAMESPACE = "envoy_backends.meter";

/** Dynamic metadata whose every value is a `BudgetClaim` as JSON. */
export const BUDGETS_NAMESPACE = "envoy_backends.budgets";

/**
 * Dynamic metadata whose `name` is the client of an API key. `keys` says which Secrets the key came from, and `jwt` which
 * GatewayExtension checked the token, if there was one.
 */
export const CONSUMER_NAMESPACE = "envoy_backends.consumer";

/** Dynamic metadata whose `payload` holds the claims of a verified token. */
export const JWT_NAMESPACE = "envoy.filters.http.jwt_authn";

/** What an ext_proc filter must forward for `consumerOf`. */
export const CONSUMER_NAMESPACES = [CONSUMER_NAMESPACE, JWT_NAMESPACE];

/**
 * Dynamic metadata whose `member` names the server of the last attempt. It also holds a multipool's `tried` members for
 * this request, and as `excused` and `final` the values of `EXCUSED_HEADER` and `FINAL_HEADER` for the last of them.
 */
export const ATTEMPTS_NAMESPACE = "envoy_backends.ai.attempts";

export const METER_INPUT_NAMESPACES = [
  ...[METER_NAMESPACE, BUDGETS_NAMESPACE, QUEUE_NAMESPACE, ATTEMPTS_NAMESPACE],
  ...CONSUMER_NAMESPACES,
];

/** The routes of a pool with a fallback name a cluster that has this before the name of the pool's own. */
export const SPILL_CLUSTER_PREFIX = "spill_";

/** The reply header with the gateway's id for a request. `x-request-id` is left to the provider. */
export const REQUEST_ID_HEADER = "x-envoy-backends-request-id";

/** How long Envoy waits for each of the meter's answers before it goes on without the meter. */
export const METER_TIMEOUT_SECONDS = 10;

export const Attribute = {
  route: "xds.route_name",
  cluster: "xds.cluster_name",
  details: "response.code_details",
  upstream: "upstream.address",
  attempts: "upstream.request_attempt_count",
  requestId: "request.id",
  path: "request.url_path",
  method: "request.method",
} as const;

/** One token budget, as a route's config states it to the processor. */
export interface BudgetClaim {
  /** `NAMESPACE/POLICY:TARGET:WINDOW`. It names stored counters, and so stays the same in every release. */
  id: string;
  tokens: number;
  windowMs: number;
  per: "Consumer" | "Target";
  onStoreFailure: "Allow" | "Refuse";
}
