import { Kinds } from "../../../../schemas/kinds.js";
import {
  type CloudCredential,
  Code,
  checkHeaderValue,
  type ResolveContext,
  SecretValue,
  type TokenSettings,
} from "../../../sdk/index.js";
import { resolveAwsKeys } from "../aws.js";
import {
  describeKeyFile,
  ENTRA_KEYS,
  isKeyFile,
  KEY_FILE_KEYS,
  readEntraClient,
  readGoogleKey,
} from "./cloud-secrets.js";
import { bareToken, type CloudScheme } from "./providers/credential-schemes.js";
import type { ProviderBlock } from "./providers/provider.js";
import { checkNamespace, type IdentityUse } from "./resolve-identity.js";

type TokenSpec = Extract<ProviderBlock, { authToken: unknown }>["authToken"];

/** Where a credential is written or named, and the cloud of its provider, if that has one. */
interface Place {
  field: string;
  cloud: CloudScheme | undefined;
}

const SECRET_KEY = "Authorization";
const VARIABLE = /^\$(?:[A-Za-z_]\w*|\{[A-Za-z_][^}]*\}|\([A-Za-z_]\w*\))$/;

/** Resolves the credential of the provider's block at `field`. `secretName` is the Secret that it is from. */
export function resolveToken(
  block: ProviderBlock,
  { field: parent, cloud }: Place,
  identityUse: IdentityUse,
  context: ResolveContext,
): { token: TokenSettings | undefined; secretName?: string } {
  const hasToken = "authToken" in block;
  const field = `${parent}.${hasToken ? "authToken" : "auth"}`;
  const spec: TokenSpec | undefined = hasToken ? block.authToken : block.auth && { kind: "SecretRef", ...block.auth };

  if (cloud && (identityUse.usesGatewayIdentity || !spec)) {
    checkNamespace(cloud, identityUse, field, context);
    if (spec && (spec.kind !== "Inline" || spec.inline || spec.secretRef)) {
      const cure = hasToken ? "write kind: Inline with no token" : "remove it";
      context.warn(Code.IgnoredField, field, `has no effect, as an LLMPolicy sets identity: Gateway; ${cure}`);
    }
    return { token: gatewayIdentity(cloud) };
  }
  return {
    token: spec && ownToken(spec, { field, cloud }, context),
    secretName: spec?.kind === "SecretRef" ? spec.secretRef?.name : undefined,
  };
}

function gatewayIdentity(cloud: CloudScheme): TokenSettings {
  const identity = "Gateway";
  if (cloud.name !== "AWS") return fromCloud({ name: cloud.name, scopes: cloud.scopes, identity });
  return fromCloud({ name: cloud.name, service: cloud.service, region: cloud.region, identity });
}

function fromCloud(cloud: CloudCredential): TokenSettings {
  return { source: "gateway", value: new SecretValue(""), cloud };
}

function ownToken(spec: TokenSpec, { field, cloud }: Place, context: ResolveContext): TokenSettings | undefined {
  const ignore = (name: string, kind: TokenSpec["kind"]) => {
    const message = `has no effect, as kind is ${spec.kind}; remove it, or set kind to ${kind}`;
    context.warn(Code.IgnoredField, `${field}.${name}`, message);
  };
  if (spec.inline && spec.kind !== "Inline") ignore("inline", "Inline");
  if (spec.secretRef && spec.kind !== "SecretRef") ignore("secretRef", "SecretRef");

  switch (spec.kind) {
    case "Passthrough":
      return { source: "client" };
    case "Inline": {
      const token = bareToken(spec.inline ?? "");
      if (token === "") return { source: "none" };
      return gatewayToken(token, "the token", { field: `${field}.inline`, cloud }, context);
    }
    case "SecretRef": {
      const name = spec.secretRef?.name;
      if (name) return secretCredential(name, { field: `${field}.secretRef.name`, cloud }, context);
      const message =
        cloud?.name === "AWS"
          ? "name the Secret that holds accessKey and secretKey"
          : `kind SecretRef needs secretRef.name; name a Secret that has the key ${SECRET_KEY}`;
      return context.error(Code.MissingField, `${field}.secretRef${name === undefined ? "" : ".name"}`, message);
    }
  }
}

/** The keys that the Secret has say what kind of credential it holds. A token comes before the cloud's own kinds. */
function secretCredential(name: string, place: Place, context: ResolveContext): TokenSettings | undefined {
  const { field, cloud } = place;
  const secret = cloud && context.get(Kinds.Secret, name);
  const has = (key: string) => Boolean(secret?.stringData?.[key] ?? secret?.data?.[key]);
  if (!cloud || has(SECRET_KEY)) return secretToken(name, place, context);
  const withoutKeys = (others: string) => {
    if (!secret) return secretToken(name, place, context);
    const message = `Secret "${name}" holds no credential; put a token under the key "${SECRET_KEY}", or ${others}`;
    return context.error(Code.InvalidSecret, field, message);
  };

  switch (cloud.name) {
    case "AWS": {
      if (secret && !["accessKey", "secretKey"].some(has))
        return withoutKeys("an access key under accessKey and secretKey");
      const identity = resolveAwsKeys(name, field, context);
      return identity && fromCloud({ name: "AWS", service: cloud.service, region: cloud.region, identity });
    }
    case "Google": {
      const key = KEY_FILE_KEYS.find(has);
      if (!key) return withoutKeys(`a key file under "${KEY_FILE_KEYS[0]}"`);
      const text = context.secret({ name, key, field })?.reveal();
      return text === undefined ? undefined : keyFile(text, `the key ${key} of Secret "${name}"`, place, context);
    }
    case "Azure": {
      const keys = ENTRA_KEYS.find((spelling) => Object.values(spelling).some(has));
      if (!keys) return withoutKeys(`client credentials under ${Object.values(ENTRA_KEYS[0]).join(", ")}`);
      const identity = readEntraClient(name, keys, field, context);
      return identity && fromCloud({ name: "Azure", scopes: cloud.scopes, identity });
    }
  }
}

function secretToken(name: string, place: Place, context: ResolveContext): TokenSettings | undefined {
  const secret = context.secret({ name, key: SECRET_KEY, field: place.field });
  if (!secret) return undefined;
  const what = `the key ${SECRET_KEY} of Secret "${name}"`;
  const token = bareToken(secret.reveal());
  if (token !== "") return gatewayToken(token, what, place, context);
  const message = `${what} holds no token; fill it in, or use kind Inline with no token for a server that needs none`;
  return context.error(Code.InvalidSecret, place.field, message);
}

function gatewayToken(token: string, what: string, place: Place, context: ResolveContext): TokenSettings | undefined {
  if (isKeyFile(token)) return keyFile(token, what, place, context);
  checkHeaderValue(token, place.field, context, what);
  if (VARIABLE.test(token)) {
    const message = `${what} looks like a variable, but manifests are not interpolated and it is sent as written; put the token in a Secret, or supply one with serve --secret NAME:${SECRET_KEY}=ENV_VAR`;
    context.warn(Code.UnexpandedVariable, place.field, message);
  }
  return { source: "gateway", value: new SecretValue(token) };
}

function keyFile(
  text: string,
  what: string,
  { field, cloud }: Place,
  context: ResolveContext,
): TokenSettings | undefined {
  if (cloud?.name === "Google") {
    const identity = readGoogleKey(text, what, field, context);
    return identity && fromCloud({ name: "Google", scopes: cloud.scopes, identity });
  }
  const cures = {
    AWS: ", or a Secret with the keys accessKey and secretKey",
    Azure: `, or a Secret with the keys ${Object.values(ENTRA_KEYS[0]).join(", ")}`,
  };
  const message = `${what} is ${describeKeyFile(text)}, which is never sent as a token; give an API key${cloud ? cures[cloud.name] : ""}`;
  return context.error(Code.InvalidSecret, field, message);
}
