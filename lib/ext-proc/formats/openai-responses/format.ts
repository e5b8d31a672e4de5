import type { Format } from "../format.js";
import { openAiChat } from "../openai-chat/format.js";

/** OpenAI's Responses. */
export const openAiResponses: Format = {
  name: "OpenAIResponses",
  recognizes: ({ pathname }) => /\/(?:responses|input_tokens)$/.test(pathname),
  errorBody: openAiChat.errorBody,
  usage: openAiChat.usage,
};
