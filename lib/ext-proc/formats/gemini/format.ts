import type { Format } from "../format.js";
import { EVENT_STREAM } from "../neutral/server-sent-events.js";
import { errorBody, readError } from "./errors.js";
import { GEMINI } from "./models.js";
import { readReply, readStream } from "./read-reply.js";
import { writeRequest } from "./write-request.js";

/** Google's `generateContent` and the methods beside it. */
export const gemini: Format = {
  name: GEMINI,
  recognizes: ({ pathname, userAgent }) => /:[A-Za-z]+$/.test(pathname) || userAgent.includes("google-genai"),
  errorBody,
  usage: {
    countsKey: "usageMetadata",
    modelKey: "modelVersion",
    input: ["promptTokenCount", "toolUsePromptTokenCount"],
    output: ["candidatesTokenCount", "thoughtsTokenCount"],
    cacheRead: "cachedContentTokenCount",
    reasoning: "thoughtsTokenCount",
    textKeys: ["text"],
    finishKey: "finishReason",
  },
  server: {
    toolNames: /^[A-Za-z_][\w.:-]{0,127}$/,
    toolCallIds: /^[\w.:-]{1,128}$/,
    writeRequest,
    readReply,
    readStream,
    streamType: EVENT_STREAM,
    readError,
  },
};
