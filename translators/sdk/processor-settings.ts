import type { SecretValue } from "./secret-value.js";

/** What the ext_proc service must know to serve a translation. Pass it to `update` before you publish xDS. */
export interface ProcessorSettings {
  /** The members of AI Backends, in order of id. */
  providers: ProviderSettings[];
  /** The pools that our picker serves, in order of id. */
  pools: PoolSettings[];
  /** The policies whose token budgets are in force, each as `NAMESPACE/NAME`, in order. Absent if there is none. */
  budgetPolicies?: string[];
  /** The ids of the pools that have a fallback, whoever picks for them, in order. Their spills are counted. */
  spillingPools?: string[];
}

/** What the picker knows of one pool, whatever its kind. */
export interface PoolSettings {
  /** The name of the pool's cluster. */
  id: string;
  /** The ready model servers, each as `ip:port`, in order. */
  endpoints: string[];
  /** Whether they speak HTTP/2 without TLS, and not HTTP/1.1. */
  http2: boolean;
  /** The declared models, in order of name. */
  models: ModelSettings[];
  /** How to serve any other model. If absent, a request for one gets 404. */
  otherModels?: Omit<ModelSettings, "name">;
  /** The objectives that a request may name in a header, in order of name. `priority` is absent where it is 0. */
  objectives: { name: string; critical: boolean; priority?: number }[];
  maxBodyBytes: number;
  /** The request header that carries the pick. */
  destinationHeader: string;
}

/** A model that clients may ask a pool for. */
export interface ModelSettings {
  name: string;
  /** A critical request is never shed. */
  critical: boolean;
  /** One of these is drawn, by weight, to replace the name. If there are none, the name stays. */
  targets: ModelTarget[];
}

/** A name that the model servers know, and its share of the requests for a declared model. */
export interface ModelTarget {
  name: string;
  weight: number;
}

/** A family of request and reply bodies. */
export type FormatName = "OpenAIChat" | "OpenAIResponses" | "AnthropicMessages" | "Gemini" | "BedrockConverse";

/**
 * Where a member's credential comes from: the gateway, the client, or nowhere. With `cloud` the gateway has no fixed
 * token, and `value` is empty.
 */
export type TokenSettings =
  { source: "gateway"; value: SecretValue; cloud?: CloudCredential } | { source: "client" } | { source: "none" };

/** What the processor signs requests with, or gets tokens with. The identity `Gateway` is that of its own process. */
export type CloudCredential =
  | { name: "AWS"; service: string; region: string; identity: AwsKeys | "Gateway" }
  | { name: "Google"; scopes: string[]; identity: GoogleKey | "Gateway" }
  | { name: "Azure"; scopes: string[]; identity: EntraClient | "Gateway" };

/** An AWS access key. */
export interface AwsKeys {
  accessKey: SecretValue;
  secretKey: SecretValue;
  sessionToken?: SecretValue;
}

/** All that is used of a Google service account's key file. */
export interface GoogleKey {
  email: SecretValue;
  privateKey: SecretValue;
}

/** The client credentials of a Microsoft Entra application. */
export interface EntraClient {
  tenantId: SecretValue;
  clientId: SecretValue;
  clientSecret: SecretValue;
}

/** One provider's API, as a member of a Backend uses it. */
export interface ProviderApi {
  /** The key under the member's `provider` in the Backend. */
  provider: string;
  /** Replaces the model that the client names. */
  model?: string;
  /** What else the provider needs to address a call, such as `apiVersion`. */
  [field: string]: string | undefined;
}

/** The header that carries a token, and the text that goes before the token. */
export interface CredentialHeader {
  name: string;
  prefix: string;
}

/** What the processor knows of one member of an AI Backend. */
export interface ProviderSettings {
  /**
   * Stands for all of the member but the token's value, and for nothing of its position. Envoy and the processor
   * learn of a change at different moments, and this keeps one member's token from another's host meanwhile.
   */
  id: string;
  /** The Backend, as `namespace/name`. */
  backend: string;
  /** What headers, logs and metrics call the member. */
  name?: string;
  api: ProviderApi;
  /** What an LLMPolicy says that the Backend's servers speak. */
  formats?: FormatName[];
  /** The Host header. */
  authority: string;
  token: TokenSettings;
  /** From `authHeaderOverride`. It replaces the header of every call. */
  credentialHeader?: CredentialHeader;
  /** From `pathOverride`. */
  path?: string;
  /** Whether the Backend has members of several providers, so that an unlisted path means `/chat/completions`. */
  mixed: boolean;
  maxBodyBytes: number;
  /** The name of the Backend's cluster, which labels its token counts. */
  cluster?: string;
  /** Whether Envoy may send a request again, and so keeps its body. */
  retried?: boolean;
  /** The member's place in a Backend that has several. `maxPicks` is how often Envoy picks a member for one request. */
  failover?: { priority: number; maxAttemptsPerPriority: number; maxPicks: number; statusCodes?: number[] };
}
