import type { ProviderApi } from "../../../../sdk/index.js";
import { CHAT_COMPLETIONS, callsOfFormat, FORMAT_CALLS } from "../../../llm/calls.js";
import { partitionOf } from "../../aws.js";
import { BEARER, type CloudScheme } from "./credential-schemes.js";
import type { Provider } from "./provider.js";

interface BedrockApi extends ProviderApi {
  region: string;
  guardrailIdentifier?: string;
  guardrailVersion?: string;
}

const MODEL = {
  pattern: /^(?!\.{1,2}$)[!-~]{1,2048}$/,
  message: 'this is not a model; write its id or ARN, such as "amazon.nova-lite-v1:0"',
};
const REGION = {
  pattern: /^[a-z\d](?:[a-z\d-]*[a-z\d])?$/,
  message: 'this is not a region; write one such as "us-east-1"',
};
const GUARDRAIL = {
  pattern: /^[!-~]{1,2048}$/,
  message: "this is not a guardrail; write its id or ARN",
};
const GUARDRAIL_VERSION = {
  pattern: /^(?:[1-9]\d{0,7}|DRAFT)$/,
  message: 'this is not a version of a guardrail; write a number, such as "1", or "DRAFT"',
};

export const bedrock: Provider<"bedrock", BedrockApi> = {
  name: "bedrock",
  telemetryName: "aws.bedrock",
  resolve: ({ model, region, guardrail }, check) => ({
    provider: "bedrock",
    model: model && check.matching("model", model, MODEL),
    region: check.matching("region", region, REGION),
    ...(guardrail && {
      guardrailIdentifier: check.matching("guardrail.identifier", guardrail.identifier, GUARDRAIL),
      guardrailVersion: check.matching("guardrail.version", guardrail.version, GUARDRAIL_VERSION),
    }),
  }),

  host: ({ region }) => `bedrock-runtime.${region}.${partitionOf(region).domain}`,
  calls: callsOfFormat("BedrockConverse"),
  nativeChat: FORMAT_CALLS.BedrockConverse.chat,
  // AWS's SDKs always name their call, so any other client of this gateway speaks this one.
  assumedChat: CHAT_COMPLETIONS,
  endpoint: ({ model, guardrailIdentifier, guardrailVersion }, call) => ({
    path: `/model/${label(model ?? "")}${call}`,
    ...(guardrailIdentifier && { bodyFields: { guardrailConfig: { guardrailIdentifier, guardrailVersion } } }),
  }),

  format: "BedrockConverse",
  // This is for a Bedrock API key. An access key signs the request instead.
  credential: BEARER,

  accountHeaders: [],
  ownReplyHeaders: [],
};

export function bedrockCloud({ region = "" }: ProviderApi): CloudScheme {
  // The second prefix is that of the headers which choose a guardrail, its trace and a price tier.
  return { name: "AWS", service: "bedrock", region, headerPrefixes: ["x-amz-", "x-amzn-bedrock-"] };
}

/** Encodes a model's id or ARN as AWS's SDKs do: all but the unreserved characters of RFC 3986. */
function label(text: string): string {
  return encodeURIComponent(text).replace(/[!'()*]/g, (each) => `%${each.charCodeAt(0).toString(16).toUpperCase()}`);
}
