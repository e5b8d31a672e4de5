import type { ProviderApi } from "../../../../sdk/index.js";
import { CHAT_COMPLETIONS, hasModelInPath, MODEL_LIST } from "../../../llm/calls.js";
import { BEARER, inHeader, JWT } from "./credential-schemes.js";
import { type Provider, segment } from "./provider.js";

interface GeminiApi extends ProviderApi {
  apiVersion: string;
}

const CHAT = ":generateContent";
const STREAM = ":streamGenerateContent";
const BATCH = ":batchEmbedContents";
const OPENAI_MODEL_LIST = "/openai/models";

/** The methods that a model has at each of Google's services. */
export const GOOGLE_METHODS = [CHAT, STREAM, ":countTokens", ":embedContent", ":predict"];

export const gemini: Provider<"gemini", GeminiApi> = {
  name: "gemini",
  telemetryName: "gcp.gemini",
  resolve: ({ model, apiVersion }, check) => ({
    provider: "gemini",
    model: model === "" ? undefined : check.segment("model", model.replace(/^models\//, "")),
    apiVersion: check.segment("apiVersion", apiVersion || "v1beta"),
  }),

  host: () => "generativelanguage.googleapis.com",
  calls: [...GOOGLE_METHODS, BATCH, CHAT_COMPLETIONS, "/embeddings", "/images/generations", MODEL_LIST],
  nativeChat: CHAT,
  nativeStream: { call: STREAM, parameter: "alt", value: "sse" },
  // There are two model lists, and `/v1/models` could mean either.
  modelLists: { OpenAIChat: OPENAI_MODEL_LIST },
  // `alt=sse` frames a stream as events.
  queryParameters: ["alt"],
  endpoint({ model, apiVersion }, call) {
    if (call === MODEL_LIST) return { path: `/${segment(apiVersion)}/models` };
    if (!hasModelInPath(call)) {
      // Google offers its OpenAI-compatible calls under this version alone.
      return { path: `/v1beta/openai${call.replace("/openai", "")}`, bodyModel: model, credential: BEARER };
    }
    const path = `/${segment(apiVersion)}/models/${segment(model ?? "")}${call}`;
    // Gemini refuses a batch whose items name another model than its path does.
    return call === BATCH ? { path, bodyModel: `models/${model}`, modelList: "requests" } : { path };
  },

  format: "Gemini",
  credential: inHeader("x-goog-api-key"),
  tokenKinds: [{ pattern: /^ya29\./, credential: BEARER }, JWT],

  accountHeaders: [
    "x-goog-user-project",
    "x-goog-quota-user",
    "x-goog-request-reason",
    "x-goog-iam-authorization-token",
    "x-goog-iam-authority-selector",
  ],
  reservedHeaders: ["x-goog-user-project"],
  ownReplyHeaders: ["x-goog-user-project"],
};
