import type * as types from "./generated/types.js";
import type { GroupKind, Resource } from "./resource.js";

export type {
  AnyBackend,
  Backend,
  BackendConfigPolicy,
  BackendTLSPolicy,
  ConfigMap,
  DirectResponse,
  EndpointSlice,
  Gateway,
  GatewayClass,
  GatewayExtension,
  HTTPRoute,
  InferenceModelRewrite,
  InferencePoolV1,
  InferencePoolV1Alpha1,
  InferencePoolV1Alpha2,
  LLMPolicy,
  LLMServerPool,
  LLMService,
  Namespace,
  Pod,
  ReferenceGrant,
  Secret,
  Service,
  TrafficPolicy,
} from "./generated/types.js";

/** An InferenceModel of either version. */
export type InferenceModel = types.InferenceModelV1Alpha1 | types.InferenceModelV1Alpha2;

/** An InferenceObjective of either group. */
export type InferenceObjective = types.InferenceObjective | types.LlmdInferenceObjective;

const KGATEWAY = "gateway.kgateway.dev";
const GATEWAY = "gateway.networking.k8s.io";
const ALPHA_INFERENCE = "inference.networking.x-k8s.io";
const LLM_D = "llm-d.ai";

/** The bundled kinds, each typed as its objects are after admission. */
export const Kinds = {
  Backend: token<types.Backend>(KGATEWAY, "Backend"),
  /** The same kind as `Backend`, typed to hold the shape of any kgateway release. */
  AnyBackend: token<types.AnyBackend>(KGATEWAY, "Backend"),
  TrafficPolicy: token<types.TrafficPolicy>(KGATEWAY, "TrafficPolicy"),
  BackendConfigPolicy: token<types.BackendConfigPolicy>(KGATEWAY, "BackendConfigPolicy"),
  GatewayExtension: token<types.GatewayExtension>(KGATEWAY, "GatewayExtension"),
  DirectResponse: token<types.DirectResponse>(KGATEWAY, "DirectResponse"),
  LLMPolicy: token<types.LLMPolicy>("envoy-backends.dev", "LLMPolicy"),
  LLMServerPool: token<types.LLMServerPool>(ALPHA_INFERENCE, "LLMServerPool"),
  LLMService: token<types.LLMService>(ALPHA_INFERENCE, "LLMService"),
  InferencePool: token<types.InferencePoolV1>("inference.networking.k8s.io", "InferencePool"),
  AlphaInferencePool: token<types.InferencePoolV1Alpha1 | types.InferencePoolV1Alpha2>(
    ALPHA_INFERENCE,
    "InferencePool",
  ),
  InferenceModel: token<InferenceModel>(ALPHA_INFERENCE, "InferenceModel"),
  InferenceObjective: token<types.InferenceObjective>(ALPHA_INFERENCE, "InferenceObjective"),
  InferenceModelRewrite: token<types.InferenceModelRewrite>(ALPHA_INFERENCE, "InferenceModelRewrite"),
  LlmdInferenceObjective: token<types.LlmdInferenceObjective>(LLM_D, "InferenceObjective"),
  LlmdInferenceModelRewrite: token<types.InferenceModelRewrite>(LLM_D, "InferenceModelRewrite"),
  GatewayClass: token<types.GatewayClass>(GATEWAY, "GatewayClass"),
  Gateway: token<types.Gateway>(GATEWAY, "Gateway"),
  HTTPRoute: token<types.HTTPRoute>(GATEWAY, "HTTPRoute"),
  ReferenceGrant: token<types.ReferenceGrant>(GATEWAY, "ReferenceGrant"),
  BackendTLSPolicy: token<types.BackendTLSPolicy>(GATEWAY, "BackendTLSPolicy"),
  Secret: token<types.Secret>("", "Secret"),
  ConfigMap: token<types.ConfigMap>("", "ConfigMap"),
  Namespace: token<types.Namespace>("", "Namespace"),
  Service: token<types.Service>("", "Service"),
  Pod: token<types.Pod>("", "Pod"),
  EndpointSlice: token<types.EndpointSlice>("discovery.k8s.io", "EndpointSlice"),
} as const;

function token<T extends Resource>(group: string, kind: T["kind"]): GroupKind<T> {
  return { group, kind };
}
