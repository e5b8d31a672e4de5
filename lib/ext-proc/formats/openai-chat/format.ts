import type { Format } from "../format.js";

/** OpenAI's Chat Completions, and the calls beside it. */
export const openAiChat: Format = {
  name: "OpenAIChat",
  recognizes: ({ pathname }) => /\/(?:completions|embeddings)$/.test(pathname),
  userAgentHint: "OpenAI/",
  errorBody: ({ status, code, message }) => ({ error: { message, type: errorType(status), param: null, code } }),
  usage: {
    countsKey: "usage",
    modelKey: "model",
    envelopeKey: "response",
    // Responses has `input_tokens` and `output_tokens`, which the Messages format reads. To list them here as well
    // would hide the cached tokens of a Messages reply, as this format is tried first.
    input: ["prompt_tokens"],
    output: ["completion_tokens"],
  },
};

function errorType(status: number): string {
  if (status === 429) return "rate_limit_error";
  return status < 500 ? "invalid_request_error" : "server_error";
}
