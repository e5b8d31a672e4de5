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
  usage: openAiChat.usage,
  client: { readRequest, writeReply, writeStream, removeForeignSignatures },
};
