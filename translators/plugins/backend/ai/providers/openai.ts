import { BEARER } from "./credential-schemes.js";
import { CHAT_COMPLETIONS, MODEL_LIST, type Provider } from "./provider.js";

const ACCOUNT_HEADERS = ["openai-organization", "openai-project"];

export const openai: Provider<"openai"> = {
  name: "openai",
  resolve: ({ model }, check) => ({ provider: "openai", model: check.optional("model", model) }),

  host: () => "api.openai.com",
  calls: [CHAT_COMPLETIONS, "/completions", "/embeddings", "/responses", "/responses/input_tokens", MODEL_LIST],
  nativeChat: CHAT_COMPLETIONS,
  endpoint: ({ model }, call) => ({ path: `/v1${call}`, bodyModel: model }),

  format: "OpenAIChat",
  credential: BEARER,

  accountHeaders: ACCOUNT_HEADERS,
  reservedHeaders: ACCOUNT_HEADERS,
  ownReplyHeaders: ACCOUNT_HEADERS,
};
