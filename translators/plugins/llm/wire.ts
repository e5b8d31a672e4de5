// The names by which Envoy's config and the processor refer to what AI Backends and pools have in common.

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
