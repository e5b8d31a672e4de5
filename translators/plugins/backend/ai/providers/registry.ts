import type { ProviderApi } from "../../../../sdk/index.js";
import { anthropic } from "./anthropic.js";
import { azureopenai } from "./azureopenai.js";
import { bedrock, bedrockCloud } from "./bedrock.js";
import { azureCloud, type CloudScheme, googleCloud } from "./credential-schemes.js";
import { gemini } from "./gemini.js";
import { openai } from "./openai.js";
import type { Provider } from "./provider.js";
import { vertexai } from "./vertexai.js";

/** Add a provider at the end: the order shows in Envoy's config, and decides which of a client's tokens counts. */
export const PROVIDERS: readonly Provider[] = [openai, azureopenai, anthropic, gemini, vertexai, bedrock];

/** The providers that take an identity of their cloud, by name. */
export const CLOUDS: Readonly<Record<string, (api: ProviderApi) => CloudScheme>> = {
  azureopenai: azureCloud,
  gemini: () => googleCloud("generative-language.retriever"),
  vertexai: () => googleCloud(),
  bedrock: bedrockCloud,
};

/** The headers in which clients send a credential. */
export const CREDENTIAL_HEADERS = ofAllProviders(({ credential }) => credential.name);
/** The lists of features to which a kind of token may add an entry. */
export const FEATURE_HEADERS = ofAllProviders(({ tokenKinds }) =>
  tokenKinds?.flatMap(({ credential }) => credential.feature?.header ?? []),
);
export const VERSION_HEADERS = ofAllProviders(({ versionHeader }) => versionHeader?.name);
export const ACCOUNT_HEADERS = ofAllProviders(({ accountHeaders }) => accountHeaders);
export const RESERVED_ACCOUNT_HEADERS = ofAllProviders(({ reservedHeaders }) => reservedHeaders);
export const OWN_REPLY_HEADERS = ofAllProviders(({ ownReplyHeaders }) => ownReplyHeaders);

function ofAllProviders(headersOf: (provider: Provider) => string | readonly string[] | undefined): string[] {
  return [...new Set(PROVIDERS.flatMap((provider) => headersOf(provider) ?? []))];
}

/** The provider that resolved `api`. Only settings from another release can name one that is unknown. */
export function providerOf(api: ProviderApi): Provider {
  const provider = PROVIDERS.find(({ name }) => name === api.provider);
  if (provider) return provider;
  throw new RangeError(`this release does not know the provider "${api.provider}"; upgrade the processor first`);
}

export function cloudOf(api: ProviderApi): CloudScheme | undefined {
  return CLOUDS[api.provider]?.(api);
}

/** What the request headers start with that every attempt must be rid of, where a Backend has this member. */
export function signedPrefixesOf(api: ProviderApi): string[] {
  const cloud = cloudOf(api);
  return cloud?.name === "AWS" ? cloud.headerPrefixes : [];
}
