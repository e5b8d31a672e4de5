import type { ProviderApi } from "../../../../sdk/index.js";
import { CHAT_COMPLETIONS, MODEL_LIST } from "../../../llm/calls.js";
import { inHeader, JWT } from "./credential-schemes.js";
import { openai } from "./openai.js";
import { type Provider, segment } from "./provider.js";

interface AzureApi extends ProviderApi {
  /** The deployment's name. */
  model: string;
  apiVersion: string;
  endpoint: string;
}

export const azureopenai: Provider<"azureopenai", AzureApi> = {
  name: "azureopenai",
  telemetryName: "azure.ai.openai",
  resolve: ({ deploymentName, apiVersion, endpoint }, check) => ({
    provider: "azureopenai",
    model: check.segment("deploymentName", deploymentName),
    apiVersion: check.segment("apiVersion", apiVersion),
    endpoint: check.host("endpoint", endpoint),
  }),

  host: ({ endpoint }) => endpoint,
  calls: openai.calls.filter((call) => call !== "/moderations" && call !== "/images/variations"),
  nativeChat: CHAT_COMPLETIONS,
  endpoint({ model, apiVersion }, call, ownPath) {
    if (ownPath?.includes("/openai/v1/")) return { path: ownPath, bodyModel: model };
    const query = `?api-version=${encodeURIComponent(apiVersion)}`;
    if (apiVersion === "v1") return { path: `/openai/v1${call}`, bodyModel: model };
    if (apiVersion === "preview") return { path: `/openai/v1${call}${query}`, bodyModel: model };
    if (call === MODEL_LIST || call.startsWith("/responses")) {
      return { path: `/openai${call}${query}`, bodyModel: model };
    }
    return { path: `/openai/deployments/${segment(model)}${call}${query}` };
  },

  format: "OpenAIChat",
  credential: inHeader("api-key"),
  tokenKinds: [JWT],

  accountHeaders: [
    ...openai.accountHeaders,
    "x-policy-id",
    "x-ms-spillover-deployment",
    "x-ms-model-mesh-model-name",
    "azureml-model-deployment",
  ],
  ownReplyHeaders: ["azureml-*", "x-ms-region", "x-ms-deployment-name", "x-ms-spillover-*"],
};
