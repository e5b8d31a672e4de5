// The names by which Envoy's config and the processor refer to the same things.

/** The gRPC metadata that marks an ext_proc stream as an attempt at a member of an AI Backend. */
export const AI_STREAM_HEADER = "x-envoy-backends-ai";

/** The namespace of an endpoint's metadata, whose key `provider` holds the member's id. */
export const ENDPOINT_NAMESPACE = "envoy_backends.ai";

/** The attribute that tells the processor which member Envoy chose for this attempt. */
export const PROVIDER_ATTRIBUTE = `xds.upstream_host_metadata.filter_metadata['${ENDPOINT_NAMESPACE}']['provider']`;

/** Dynamic metadata that holds the client's credential headers and path, by header name, for `Passthrough`. */
export const CREDENTIALS_NAMESPACE = "envoy_backends.ai.credentials";

/** Dynamic metadata that holds the headers which an attempt changes, as they were before the first. */
export const ORIGINAL_NAMESPACE = "envoy_backends.ai.original";

/** The query parameters in which clients send a credential. */
export const CREDENTIAL_PARAMETERS = ["key", "api-key", "access_token"];

/** The headers that the processor sets or removes on every attempt, and so must be able to put back. */
export const RESTORED_HEADERS = [
  "content-length",
  "content-encoding",
  "anthropic-version",
  "openai-organization",
  "openai-project",
  "x-goog-user-project",
] as const;
