import type { Format } from "../format.js";
import { EVENT_STREAM } from "../neutral/server-sent-events.js";
import { errorBody, readError } from "./errors.js";
import { readReply, readStream } from "./read-reply.js";
import { readRequest } from "./read-request.js";
import { removeForeignSignatures } from "./signatures.js";
import { writeReply } from "./write-reply.js";
import { writeRequest } from "./write-request.js";
import { writeStream } from "./write-stream.js";

/** OpenAI's Chat Completions, and the calls beside it. */
export const openAiChat: Format = {
  name: "OpenAIChat",
  recognizes: ({ pathname }) => /\/(?:completions|embeddings)$/.test(pathname),
  userAgentHint: "OpenAI/",
  errorBody,
  usage: {
    countsKey: "usage",
    modelKey: "model",
    input: ["prompt_tokens"],
    output: ["completion_tokens"],
    cacheRead: "prompt_tokens_details.cached_tokens",
    cacheWrite: "prompt_tokens_details.cache_write_tokens",
    reasoning: "completion_tokens_details.reasoning_tokens",
    total: "total_tokens",
    textKeys: ["content", "text", "refusal", "reasoning", "reasoning_content", "arguments"],
    finishKey: "finish_reason",
  },
  client: { readRequest, writeReply, writeStream, removeForeignSignatures },
  server: {
    toolNames: /^[\w-]{1,64}$/,
    // Punctuation stays, as Kimi's models read the name of the tool from an id such as `functions.search:0`.
    toolCallIds: /^[!-~]{1,40}$/,
    writeRequest,
    readReply,
    readStream,
    streamType: EVENT_STREAM,
    readError,
  },
};
