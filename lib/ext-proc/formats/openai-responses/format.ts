import type { Format } from "../format.js";
import { openAiChat } from "../openai-chat/format.js";
import { readRequest } from "./read-request.js";
import { removeForeignSignatures } from "./signatures.js";
import { writeReply } from "./write-reply.js";
import { writeStream } from "./write-stream.js";

/** OpenAI's Responses. */
export const openAiResponses: Format = {
  name: "OpenAIResponses",
  recognizes: ({ pathname }) => /\/(?:responses|input_tokens)$/.test(pathname),
  errorBody: openAiChat.errorBody,
  usage: {
    countsKey: "usage",
    modelKey: "model",
    envelopeKey: "response",
    // They are `input_tokens` and `output_tokens`, which the Messages format reads. To list them here as well would hide
    // the cached tokens of a Messages reply, as this format is tried first.
    input: [],
    output: [],
    cacheRead: "input_tokens_details.cached_tokens",
    cacheWrite: "input_tokens_details.cache_write_tokens",
    reasoning: "output_tokens_details.reasoning_tokens",
    textKeys: ["delta", "text", "arguments"],
  },
  client: { readRequest, writeReply, writeStream, removeForeignSignatures },
};
