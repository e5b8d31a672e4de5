import type { HttpHeaders } from "../../../schemas/generated/proto/envoy/service/ext_proc/v3/external_processor_pb.js";
import type { FormatName } from "../../../translators/sdk/processor-settings.js";
import { readClientRequest } from "../ai/client-request.js";
import { Rejection } from "../ai/rejection.js";
import type { GatewayError } from "../formats/neutral/reply.js";
import { DEFAULT_FORMAT, formatShownBy } from "../formats/registry.js";
import { conversionFor } from "../pool-attempts/pod-request.js";
import type { Refusal } from "../protocol/exchange.js";

/** A refusal that is yet to be put in the client's error shape. */
export type Answer = GatewayError & Pick<Refusal, "headers">;

/** Every way in which the picker turns a request away. */
export const Answers = {
  badJson: answer(400, "invalid_json", "The request body is not a valid JSON object."),
  badGrpc: answer(400, "invalid_grpc", "The request body is not gRPC, though its Content-Type says so."),
  noModel: answer(400, "missing_model", 'The request body needs a "model" that is a string.'),
  unknownModel: (model: string) =>
    answer(404, "model_not_found", `The model ${JSON.stringify(model.slice(0, 256))} is not served here.`),
  tooLarge: (limit: number) => answer(413, "request_too_large", `The request body is larger than ${limit} bytes.`),
  compressed: answer(415, "unsupported_content_encoding", "Send the request body without compression."),
  shed: retryable(429, "overloaded", "The model servers are too busy for this request. Try again shortly."),
  queueFull: retryable(429, "queue_full", "Too many requests are waiting for the model servers. Try again shortly."),
  queueTimeout: retryable(429, "queue_timeout", "No model server had room for the request in time. Try again shortly."),
  streamedBody: answer(
    500,
    "unsupported_body_mode",
    "The gateway must send request bodies to the picker in the mode BUFFERED or FULL_DUPLEX_STREAMED.",
  ),
  unknownPool: retryable(503, "pool_not_found", "The picker does not know the pool. Try again shortly."),
  noEndpoint: retryable(503, "no_ready_endpoint", "No model server is ready. Try again shortly."),
  noTarget: answer(503, "no_target_model", "The model is declared, but none of its targets has any weight."),
  outOfRoom: retryable(503, "too_many_uploads", "Too many request bodies are being received. Try again shortly."),
} as const;

/**
 * The answer to a body that names no model. If the Pods lack the call, which may name its model in the path, the client
 * is told that instead.
 */
export function withoutModel(request: HttpHeaders | undefined, formats: FormatName[] | undefined): Answer {
  const conversion = request && formats && conversionFor(readClientRequest(request), formats);
  return conversion instanceof Rejection ? answer(404, conversion.reason, conversion.message) : Answers.noModel;
}

/** The answer in the shape that the SDK which sent these headers turns into its own error. */
export function refusalOf({ headers, ...error }: Answer, request: HttpHeaders | undefined): Refusal {
  const format = (request && formatShownBy(readClientRequest(request))) ?? DEFAULT_FORMAT;
  return { status: error.status, body: format.errorBody(error), headers, details: error.code };
}

function answer(status: number, code: string, message: string): Answer {
  return { status, code, message };
}

function retryable(status: number, code: string, message: string): Answer {
  return { ...answer(status, code, message), headers: { "retry-after": "1" } };
}
