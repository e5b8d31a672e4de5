import type { Format } from "../format.js";
import { FrameReader } from "./frames.js";
import { BEDROCK } from "./models.js";
import { readError, readReply } from "./read-reply.js";
import { readStream } from "./read-stream.js";
import { writeRequest } from "./write-request.js";

const STREAM_TYPE = "application/vnd.amazon.eventstream";

/** Amazon Bedrock's Converse. */
export const bedrock: Format = {
  name: BEDROCK,
  recognizes: ({ pathname }) => /\/converse(?:-stream)?$/.test(pathname),
  errorBody: ({ message }) => ({ message }),
  usage: {
    countsKey: "usage",
    modelKey: "model",
    input: ["inputTokens", "cacheReadInputTokens", "cacheWriteInputTokens"],
    output: ["outputTokens"],
    cacheRead: "cacheReadInputTokens",
    cacheWrite: "cacheWriteInputTokens",
    textKeys: ["text", "input"],
    finishKey: "stopReason",
    frames: { contentType: STREAM_TYPE, createReader: () => new FrameReader() },
  },
  server: {
    toolNames: /^[\w-]{1,64}$/,
    toolCallIds: /^[\w-]{1,64}$/,
    writeRequest,
    readReply,
    readStream,
    streamType: STREAM_TYPE,
    readError,
  },
};
