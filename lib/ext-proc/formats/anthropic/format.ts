import type { Format } from "../format.js";
import type { GatewayError } from "../neutral/reply.js";

const ERROR_TYPES: Partial<Record<number, string>> = {
  401: "authentication_error",
  413: "request_too_large",
  429: "rate_limit_error",
};

/** Anthropic's Messages. */
export const anthropic: Format = {
  name: "AnthropicMessages",
  recognizes: ({ pathname, original }) =>
    /\/(?:messages|count_tokens)$/.test(pathname) || Boolean(original["anthropic-version"]),
  errorBody: (error) => ({ type: "error", error: { type: errorType(error), message: error.message } }),
  usage: {
    countsKey: "usage",
    modelKey: "model",
    envelopeKey: "message",
    input: ["input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"],
    output: ["output_tokens"],
  },
};

function errorType({ status, code }: GatewayError): string {
  if (code === "too_many_uploads") return "overloaded_error";
  return ERROR_TYPES[status] ?? (status < 500 ? "invalid_request_error" : "api_error");
}
