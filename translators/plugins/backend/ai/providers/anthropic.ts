import { CHAT_COMPLETIONS, MODEL_LIST } from "../../../llm/calls.js";
import { BEARER, inHeader, JWT, type TokenKind } from "./credential-schemes.js";
import type { Provider } from "./provider.js";

/** Later versions refuse sampling parameters that many clients send, so this is the safe one to assume. */
const DEFAULT_VERSION = "2023-06-01";

const OAUTH_TOKEN: TokenKind = {
  pattern: /^sk-ant-oat/,
  credential: { ...BEARER, feature: { header: "anthropic-beta", entry: "oauth-2025-04-20" } },
};

export const anthropic: Provider<"anthropic"> = {
  name: "anthropic",
  resolve: ({ model, apiVersion }, check) => ({
    provider: "anthropic",
    model: check.optional("model", model),
    apiVersion: check.optional("apiVersion", apiVersion),
  }),

  host: () => "api.anthropic.com",
  calls: ["/messages", "/messages/count_tokens", MODEL_LIST, CHAT_COMPLETIONS],
  selfHostedCalls: [],
  nativeChat: "/messages",
  // `beta=true` selects the beta calls.
  queryParameters: ["beta"],
  endpoint: ({ model }, call) => ({
    path: `/v1${call}`,
    bodyModel: model,
    credential: call === CHAT_COMPLETIONS ? BEARER : undefined,
  }),

  format: "AnthropicMessages",
  credential: inHeader("x-api-key"),
  tokenKinds: [OAUTH_TOKEN, JWT],

  versionHeader: {
    name: "anthropic-version",
    fallback: (call) => (call === CHAT_COMPLETIONS ? undefined : DEFAULT_VERSION),
  },
  accountHeaders: ["anthropic-workspace-id", "anthropic-organization-id", "anthropic-user-profile-id"],
  ownReplyHeaders: ["anthropic-organization-id", "anthropic-workspace-id"],
};
