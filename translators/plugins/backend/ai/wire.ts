// The names by which Envoy's config and the processor refer to the same things.

import { ACCOUNT_HEADERS, FEATURE_HEADERS, VERSION_HEADERS } from "./providers/registry.js";

/** The gRPC metadata that marks an ext_proc stream as an attempt at a member of an AI Backend. */
export const AI_STREAM_HEADER = "x-envoy-backends-ai";

/** The gRPC metadata that marks an ext_proc stream as a report of how an attempt at a member of a multipool went. */
export const AI_REPLY_STREAM_HEADER = "x-envoy-backends-ai-reply";

/** The namespace of an endpoint's metadata, whose key `provider` holds the member's id. */
export const ENDPOINT_NAMESPACE = "envoy_backends.ai";

/** The attribute that tells the processor which member Envoy chose for this attempt. */
export const PROVIDER_ATTRIBUTE = `xds.upstream_host_metadata.filter_metadata['${ENDPOINT_NAMESPACE}']['provider']`;

/** The attribute that says how many members Envoy has picked for this request, with this one. */
export const PICK_COUNT_ATTRIBUTE = "upstream.request_attempt_count";

/** The attribute by which the processor's two streams about one attempt find each other. */
export const REQUEST_ID_ATTRIBUTE = "request.id";

/** Dynamic metadata that holds the client's credential headers and path, by header name, for `Passthrough`. */
export const CREDENTIALS_NAMESPACE = "envoy_backends.ai.credentials";

/** The query parameters in which clients send a credential. */
export const CREDENTIAL_PARAMETERS = ["key", "api-key", "access_token"];

/** Dynamic metadata that exists once the listener has put `CLIENT_MARK` on the client's `SCREENED_HEADERS`. */
export const SCREENED_NAMESPACE = "envoy_backends.ai.screened";

/** What a value starts with if the client sent it. The route's own header changes come later, and so lack it. */
export const CLIENT_MARK = "client:";

/** The headers that a route may send to a provider, and a client may not, unless they go with its own token. */
export const SCREENED_HEADERS = [
  ...ACCOUNT_HEADERS,
  "cookie",
  "proxy-authorization",
  "ocp-apim-subscription-key",
  // Google obeys this, and another method on an allowed path is another call.
  "x-http-method-override",
  // It describes the client's connection, and a provider may take it for its own and refuse plaintext.
  "x-forwarded-proto",
];

/** The headers that the processor sets or removes on every attempt, and so must be able to put back. */
export const RESTORED_HEADERS = [
  "content-length",
  "content-encoding",
  ...VERSION_HEADERS,
  ...FEATURE_HEADERS,
  ...SCREENED_HEADERS,
];

/** The request header that keeps Envoy from sending an attempt until the processor removes it. */
export const UNADDRESSED_HEADER = "x-envoy-backends-unaddressed";

/** The value of `UNADDRESSED_HEADER`, which Envoy refuses to send. */
export const UNADDRESSED_VALUE = "\x01";

/** The attribute that is present once the attempt has its connection. */
export const CONNECTED_ATTRIBUTE = "upstream.local_address";

/** The gRPC metadata that marks an ext_proc stream as a further look at an attempt's connection. Its value counts from 1. */
export const AI_CONNECTION_STREAM_HEADER = "x-envoy-backends-ai-connection";

/** How long the processor waits after each look that finds no connection. Together they outlast the connect timeout. */
export const CONNECTION_WAITS_MS = [3, 100, 900, 4500];

/** The reply header that says which failures do not count towards their address's ejection. */
export const EXCUSED_HEADER = "x-envoy-backends-excused";

/** The values of `EXCUSED_HEADER`: any failure, one that asks for a rest, or a 429. */
export type Excused = "any" | "rest" | "429";

/** Envoy retries no reply that has this header, so the reply of the last member that is left gets it. */
export const FINAL_HEADER = "x-envoy-ratelimited";
