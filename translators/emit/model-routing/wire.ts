// The names by which Envoy's config and the processor refer to the same things when they route by model.

/** The request header that routes match, and that the processor fills. */
export const MODEL_HEADER = "x-gateway-model-name";

/** The gRPC metadata that marks an ext_proc stream as a request whose model is to be read. Its value is the body limit. */
export const MODEL_STREAM_HEADER = "x-envoy-backends-read-model";

/**
 * Dynamic metadata that exists once the processor has read a request. Its `status` and `body` are the answer for the
 * client: 404 in case no route takes the model, or one of `REFUSAL_STATUSES` if no route may. Its `bytes` and
 * `decodedBytes` are the sizes of a body that was read.
 */
export const MODEL_NAMESPACE = "envoy_backends.model";

/** The refusals that a route sends for the processor, so that they come after the Gateway's guards. */
export const REFUSAL_STATUSES: readonly number[] = [400, 413, 415];
