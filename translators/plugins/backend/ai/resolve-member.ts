import {
  authority,
  Code,
  type CredentialHeader,
  checkHeaderName,
  checkHeaderValue,
  isLoopback,
  type ProviderApi,
  type ProviderSettings,
  type ResolveContext,
  type UpstreamHost,
  verifiedTls,
} from "../../../sdk/index.js";
import { type HostTlsRules, resolveListedHost } from "../listed-hosts.js";
import { BEARER, cloudCredentialOf } from "./providers/credential-schemes.js";
import type { MemberSpec } from "./providers/provider.js";
import { cloudOf, providerOf, RESERVED_ACCOUNT_HEADERS, VERSION_HEADERS } from "./providers/registry.js";
import type { MemberFields, WrittenMember } from "./read-pools.js";
import { checkUrlText, resolveApi } from "./resolve-api.js";
import { checkDestination, type IdentityUse } from "./resolve-identity.js";
import { resolveToken } from "./resolve-token.js";

/** One provider of a Backend. */
export interface ResolvedMember
  extends Pick<ProviderSettings, "api" | "authority" | "token" | "credentialHeader" | "path"> {
  upstream: UpstreamHost;
  /** The Secret that the token is from. */
  secretName?: string;
}

/** Headers that HTTP, Envoy or the processor gives a meaning of its own. */
const RESERVED_HEADERS = new Set<string>([
  ...VERSION_HEADERS,
  ...RESERVED_ACCOUNT_HEADERS,
  ...["host", "connection", "keep-alive", "proxy-connection", "te", "transfer-encoding", "upgrade", "expect"],
  ...["content-length", "content-encoding", "content-type", "accept-encoding"],
]);

export function resolveMember(
  written: WrittenMember,
  identityUse: IdentityUse,
  tls: HostTlsRules,
  context: ResolveContext,
): ResolvedMember | undefined {
  const { spec, field, names } = written;
  const provider = resolveApi(spec.provider, `${field}${names.provider}`, context);
  if (!provider) return undefined;
  const { api, block } = provider;
  const cloud = cloudOf(api);
  const place = { field: `${field}${names.provider}.${api.provider}`, cloud };
  const { token, secretName } = resolveToken(block, place, identityUse, context);
  const path = spec.pathOverride && resolvePath(spec.pathOverride.fullPath, field, names, context);
  const usualHeader = cloudCredentialOf(token) ? BEARER : providerOf(api).credential;
  const credentialHeader = resolveCredentialHeader(spec, usualHeader, `${field}.${names.authHeader}`, context);
  const upstream = spec.hostOverride
    ? resolveListedHost(spec.hostOverride, `${field}${names.address}`, tls, context)
    : providerHost(api, tls);
  if (!token || !upstream) return undefined;
  if (cloud && cloudCredentialOf(token)?.identity === "Gateway")
    checkDestination(cloud, { upstream, tls, path }, written, context);

  const member: ResolvedMember = {
    api,
    authority: authority(upstream.host, upstream.port, upstream.tls ? 443 : 80),
    token,
    credentialHeader,
    path,
    upstream,
    secretName,
  };
  warnOfSurprises(member, field, names, context);
  return member;
}

/** A provider's own host speaks TLS whatever ports the annotation lists. */
function providerHost(api: ProviderApi, { policy }: HostTlsRules): UpstreamHost {
  const host = providerOf(api).host(api);
  return { host, port: 443, tls: policy ?? verifiedTls(host) };
}

function resolvePath(path: string, member: string, names: MemberFields, context: ResolveContext): string | undefined {
  const field = `${member}.${names.path}.${names.fullPath}`;
  if (path.startsWith("/")) return checkUrlText(path, field, context);
  const message = `this must start with a slash, as in "/v1/chat/completions"; a host belongs in ${names.host}`;
  return context.error(Code.InvalidValue, field, message);
}

function resolveCredentialHeader(
  { authHeaderOverride: { headerName, prefix } = {} }: MemberSpec,
  usual: CredentialHeader,
  field: string,
  context: ResolveContext,
): CredentialHeader | undefined {
  if (headerName === undefined && prefix === undefined) return undefined;
  const name = headerName?.toLowerCase() ?? usual.name;
  checkHeaderName(headerName ?? name, `${field}.headerName`, context);
  if (RESERVED_HEADERS.has(name) || name.startsWith("x-envoy")) {
    const message = `the header "${name}" has a meaning of its own and cannot carry a token; choose another`;
    context.error(Code.InvalidValue, `${field}.headerName`, message);
  }
  if (prefix) checkHeaderValue(prefix, `${field}.prefix`, context, "the prefix");
  return { name, prefix: prefix ?? usual.prefix };
}

function warnOfSurprises(
  { api, token, upstream, credentialHeader, path }: ResolvedMember,
  field: string,
  names: MemberFields,
  context: ResolveContext,
) {
  if (token.source !== "none" && !upstream.tls && !isLoopback(upstream.host)) {
    const message = `the token travels in plaintext, as port ${upstream.port} is not a TLS port; use 443, list the port in the annotation envoy-backends/tls-ports, or attach a BackendTLSPolicy`;
    context.warn(Code.PlaintextCredential, `${field}${names.address}.port`, message);
  }
  if (token.source === "none" && credentialHeader) {
    const message = "has no effect, as the token is empty and no credential is sent; remove it, or give a token";
    context.warn(Code.IgnoredField, `${field}.${names.authHeader}`, message);
  }
  if (cloudCredentialOf(token)?.name === "AWS" && credentialHeader) {
    const message = "has no effect, as requests are signed and carry no token; remove it";
    context.warn(Code.IgnoredField, `${field}.${names.authHeader}`, message);
  }
  const { pathField } = providerOf(api);
  if (pathField && api[pathField] && path) {
    const message = `has no effect, as ${names.path} replaces the whole path; remove one of them`;
    context.warn(Code.IgnoredField, `${field}${names.provider}.${api.provider}.${pathField}`, message);
  }
}
