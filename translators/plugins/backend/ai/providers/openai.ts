import { CHAT_COMPLETIONS, callsOfFormat, FORM_CALLS, MODEL_LIST } from "../../../llm/calls.js";
import { BEARER } from "./credential-schemes.js";
import type { Provider } from "./provider.js";

const ACCOUNT_HEADERS = ["openai-organization", "openai-project"];

export const openai: Provider<"openai"> = {
  name: "openai",
  resolve: ({ model }, check) => ({ provider: "openai", model: check.optional("model", model) }),

  host: () => "api.openai.com",
  calls: [
    CHAT_COMPLETIONS,
    ...callsOfFormat("OpenAIResponses"),
    "/completions",
    "/embeddings",
    "/moderations",
    "/images/generations",
    "/audio/speech",
    ...FORM_CALLS,
    MODEL_LIST,
  ],
  selfHostedCalls: ["/rerank"],
  nativeChat: CHAT_COMPLETIONS,
  endpoint: ({ model }, call) => ({ path: `/v1${call}`, bodyModel: model }),

  format: "OpenAIChat",
  credential: BEARER,

  accountHeaders: ACCOUNT_HEADERS,
  reservedHeaders: ACCOUNT_HEADERS,
  ownReplyHeaders: ACCOUNT_HEADERS,
};
