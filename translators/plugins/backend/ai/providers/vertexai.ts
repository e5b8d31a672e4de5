import type { ProviderApi } from "../../../../sdk/index.js";
import { CHAT_COMPLETIONS, MODEL_LIST } from "../../../llm/calls.js";
import { BEARER } from "./credential-schemes.js";
import { GOOGLE_METHODS, gemini } from "./gemini.js";
import { type Provider, segment } from "./provider.js";

interface VertexApi extends ProviderApi {
  model: string;
  apiVersion: string;
  projectId: string;
  location: string;
  /** The method that takes the place of the native chat's. */
  modelPath?: string;
}

const LOCATION = {
  pattern: /^[a-z](?:[a-z\d-]{0,48}[a-z\d])?$/,
  message: 'this is not a location; write one such as "us-central1", "us", "eu" or "global"',
};
const METHOD = {
  pattern: /^\w+(?:\?|$)/,
  message: 'this is not a method; write what follows the colon, such as "predict"',
};

export const vertexai: Provider<"vertexai", VertexApi> = {
  name: "vertexai",
  telemetryName: "gcp.vertex_ai",
  resolve: ({ model, apiVersion, projectId, location, modelPath }, check) => ({
    provider: "vertexai",
    model: check.segment("model", model.replace(/^(?:(?:publishers\/google\/)?models|google)\//, "")),
    apiVersion: check.segment("apiVersion", apiVersion),
    projectId: check.segment("projectId", projectId),
    location: check.matching("location", location, LOCATION),
    modelPath: modelPath
      ? check.urlText("modelPath", check.matching("modelPath", modelPath.replace(/^:/, ""), METHOD))
      : undefined,
  }),
  pathField: "modelPath",

  host({ location }) {
    if (location === "global") return "aiplatform.googleapis.com";
    const isMultiRegion = location === "us" || location === "eu";
    return isMultiRegion ? `aiplatform.${location}.rep.googleapis.com` : `${location}-aiplatform.googleapis.com`;
  },
  calls: [...GOOGLE_METHODS, ":computeTokens", CHAT_COMPLETIONS, MODEL_LIST],
  nativeChat: gemini.nativeChat,
  nativeStream: gemini.nativeStream,
  queryParameters: gemini.queryParameters,
  endpoint({ model, apiVersion, projectId, location, modelPath }, call) {
    // The list exists under this version alone.
    if (call === MODEL_LIST) return { path: "/v1beta1/publishers/google/models" };
    const parent = `/${segment(apiVersion)}/projects/${segment(projectId)}/locations/${location}`;
    if (call === CHAT_COMPLETIONS) return { path: `${parent}/endpoints/openapi${call}`, bodyModel: `google/${model}` };
    const method = call === gemini.nativeChat && modelPath ? `:${modelPath}` : call;
    return { path: `${parent}/publishers/google/models/${segment(model)}${method}` };
  },

  format: "Gemini",
  credential: BEARER,
  tokenKinds: [{ pattern: /^(?:AIza|AQ\.)/, credential: gemini.credential }],

  accountHeaders: [...gemini.accountHeaders, "x-vertex-ai-llm-request-type", "x-vertex-ai-llm-shared-request-type"],
  ownReplyHeaders: gemini.ownReplyHeaders,
};
