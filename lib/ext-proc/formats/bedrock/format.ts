import type { Format } from "../format.js";

/** Amazon Bedrock's Converse. */
export const bedrock: Format = {
  name: "BedrockConverse",
  recognizes: ({ pathname }) => /\/converse(?:-stream)?$/.test(pathname),
  errorBody: ({ message }) => ({ message }),
  usage: {
    countsKey: "usage",
    modelKey: "model",
    input: ["inputTokens", "cacheReadInputTokens", "cacheWriteInputTokens"],
    output: ["outputTokens"],
  },
};
