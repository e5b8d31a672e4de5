import type { JsonObject } from "@bufbuild/protobuf";

/** The account of one LLM request, when it has ended. It holds nothing of the prompt or the reply's text. */
export interface LlmRequest {
  /** The client gets it in the reply header `x-envoy-backends-request-id`. */
  requestId: string;
  /** The client that apiKeyAuth or jwtAuth has named. */
  consumer?: string;
  /** Who gave the consumer its name, which tells namesakes apart. */
  consumerRealm?: string;
  route?: string;
  /** The name of the backend's cluster. Absent if the route has none, as for a model that nothing serves. */
  backend?: string;
  /** As OpenTelemetry's `gen_ai.operation.name`. */
  operation: string;
  /** As OpenTelemetry's `gen_ai.provider.name`. */
  provider?: string;
  requestModel?: string;
  responseModel?: string;
  /** The member of an AI Backend, or the pool, that answered. */
  member?: string;
  /** The address of the Pod or server that answered. */
  upstream?: string;
  attempts?: number;
  /** Absent if the client left before a reply began. */
  status?: number;
  /** `incomplete` if the client left, or the reply was cut. `error` for any status but 2xx, whoever sent it. */
  outcome: "complete" | "incomplete" | "error";
  /** Envoy's `%RESPONSE_CODE_DETAILS%`, which says who refused a request. */
  details?: string;
  finishReason?: string;
  /** Cached tokens included. */
  inputTokens: number;
  /** Reasoning included. */
  outputTokens: number;
  cacheReadTokens?: number;
  cacheWriteTokens?: number;
  reasoningTokens?: number;
  /** Set if the counts are not all the server's own. */
  estimated?: boolean;
  queueMs?: number;
  /** For a stream. It includes the time in the queue. */
  timeToFirstTokenMs?: number;
  durationMs?: number;
}

/** The keys of the dynamic metadata `envoy_backends.llm`. */
const METADATA_KEYS = {
  operation: "operation",
  provider: "provider",
  consumer: "consumer",
  requestModel: "request_model",
  responseModel: "response_model",
  finishReason: "finish_reason",
  inputTokens: "input_tokens",
  outputTokens: "output_tokens",
  cacheReadTokens: "cache_read_tokens",
  cacheWriteTokens: "cache_write_tokens",
  reasoningTokens: "reasoning_tokens",
} as const satisfies Partial<Record<keyof LlmRequest, string>>;

/** Counts go as text, since Envoy prints a number of seven digits with an exponent in a span's tag. */
export function llmMetadata(request: Partial<LlmRequest>): JsonObject {
  const entries = Object.entries(METADATA_KEYS).map(([field, key]) => [key, request[field as keyof LlmRequest]]);
  return Object.fromEntries(entries.flatMap(([key, value]) => (value === undefined ? [] : [[key, String(value)]])));
}
