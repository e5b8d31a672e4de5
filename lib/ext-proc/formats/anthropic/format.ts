import type { ClientSide, Format } from "../format.js";
import { EVENT_STREAM } from "../neutral/server-sent-events.js";
import { errorBody, readError } from "./errors.js";
import { removeForeignSignatures } from "./foreign-signatures.js";
import { readReply, readStream } from "./read-reply.js";
import { readRequest } from "./read-request.js";
import type { Wishes } from "./shown-reasoning.js";
import { CALL_ID, FORMAT_NAME } from "./wire.js";
import { writeReply, writeStream } from "./write-reply.js";
import { writeRequest } from "./write-request.js";

const client: ClientSide<Wishes> = { readRequest, writeReply, writeStream, removeForeignSignatures };

/** Anthropic's Messages. */
export const anthropic: Format = {
  name: FORMAT_NAME,
  recognizes: ({ pathname, original }) =>
    /\/(?:messages|count_tokens)$/.test(pathname) || Boolean(original["anthropic-version"]),
  errorBody,
  usage: {
    countsKey: "usage",
    modelKey: "model",
    envelopeKey: "message",
    input: ["input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"],
    output: ["output_tokens"],
    cacheRead: "cache_read_input_tokens",
    cacheWrite: "cache_creation_input_tokens",
    reasoning: "output_tokens_details.thinking_tokens",
    textKeys: ["text", "thinking", "partial_json"],
    finishKey: "stop_reason",
  },
  client,
  server: {
    toolNames: /^[\w-]{1,128}$/,
    toolCallIds: CALL_ID,
    writeRequest,
    readReply,
    readStream,
    streamType: EVENT_STREAM,
    readError,
  },
};
