// What the guards that authenticate do to a request. A key or password is checked if its Secret is in the input. A JWT
// is taken to be valid, since to check one needs a clock and often a call for the keys.
import { createHash } from "node:crypto";
import { type Any, anyUnpack } from "@bufbuild/protobuf/wkt";
import { isObject, valueAt } from "../../schemas/admission/json.js";
import {
  type ApiKeyAuth,
  ApiKeyAuthSchema,
  type KeySource,
} from "../../schemas/generated/proto/envoy/extensions/filters/http/api_key_auth/v3/api_key_auth_pb.js";
import { BasicAuthSchema } from "../../schemas/generated/proto/envoy/extensions/filters/http/basic_auth/v3/basic_auth_pb.js";
import {
  type JwtAuthentication,
  JwtAuthenticationSchema,
  type JwtProvider,
} from "../../schemas/generated/proto/envoy/extensions/filters/http/jwt_authn/v3/config_pb.js";
import { parameterBehind } from "../plugins/policies/traffic/query-credentials.js";
import { STUB_SECRET } from "../sdk/stub-secret.js";
import { headerOf, type Request } from "./request.js";

export interface Authentication {
  /** What the request lacks, if it gets 401. */
  lacks?: string;
  /** The credential that is taken to be valid. */
  trusted?: string;
  /** Whether the request is to be matched again. */
  matchesAgain?: boolean;
}

/** Applies one filter of a slot to the request. Any but those that authenticate does nothing. */
export function authenticate(filter: Any, request: Request): Authentication {
  const apiKeys = anyUnpack(filter, ApiKeyAuthSchema);
  if (apiKeys) return byApiKey(apiKeys, request);
  const jwt = anyUnpack(filter, JwtAuthenticationSchema);
  if (jwt) return byJwt(jwt, request);
  const basic = anyUnpack(filter, BasicAuthSchema);
  return basic ? byPassword(String(basic.users?.specifier.value), request) : {};
}

function byApiKey({ keySources: emitted, credentials, forwarding }: ApiKeyAuth, request: Request): Authentication {
  const keySources = emitted.map((source) => {
    const query = parameterBehind(source.header);
    return query ? { ...source, header: "", query } : source;
  });
  const given = keySources.map((source) => apiKeyAt(source, request)).find(Boolean);
  if (!given) {
    const places = keySources.map(({ header, query, cookie }) =>
      header ? `the header ${header}` : query ? `the query parameter ${query}` : `the cookie ${cookie}`,
    );
    return { lacks: `an API key, in ${places.join(" or ")}` };
  }
  if (forwarding?.hideCredentials) for (const { header } of keySources) request.headers.delete(header);
  if (credentials.some(({ key }) => key === STUB_SECRET.reveal())) return { trusted: "API key" };
  return credentials.some(({ key }) => key === given) ? {} : { lacks: "another API key than the one given" };
}

function apiKeyAt({ header, query, cookie }: KeySource, request: Request): string | undefined {
  if (header) return request.headers.get(header)?.[0]?.replace(/^Bearer /, "");
  if (query) return decodedParameter(request, query);
  const pairs = request.headers.get("cookie")?.flatMap((line) => line.split(";").map((pair) => pair.trimStart()));
  const value = pairs?.find((pair) => pair.startsWith(`${cookie}=`))?.slice(cookie.length + 1);
  return value?.replace(/^"(.*)"$/, "$1");
}

/** Guards decode the query, where routes do not. To neither is a plus sign a space. */
function decodedParameter({ query }: Request, name: string): string | undefined {
  return new URLSearchParams(query.replaceAll("+", "%2B")).get(name) ?? undefined;
}

/** The file of a stubbed Secret has no users. */
function byPassword(htpasswd: string, request: Request): Authentication {
  const [, encoded] = /^Basic (.*)/.exec(request.headers.get("authorization")?.[0] ?? "") ?? [];
  if (!encoded) return { lacks: "a user and password, in the header authorization" };
  if (!htpasswd.includes(":")) return { trusted: "password" };
  const [, user, password = ""] = /^([^:]*):(.*)$/s.exec(Buffer.from(encoded, "base64").toString()) ?? [];
  const entry = `${user}:{SHA}${createHash("sha1").update(password).digest("base64")}`;
  return user && htpasswd.split("\n").includes(entry) ? {} : { lacks: "another user or password than those given" };
}

function byJwt({ providers, rules: [rule] }: JwtAuthentication, request: Request): Authentication {
  const found = Object.values(providers).flatMap((provider) => tokenFor(provider, request) ?? []);
  const { provider, claims, header } =
    found.find(({ provider, claims }) => provider.issuer === valueAt(claims, "iss")) ?? found[0] ?? {};
  if (!provider) {
    const requirement = rule?.requirementType.case === "requires" ? rule.requirementType.value.requiresType : undefined;
    const choices = requirement?.case === "requiresAny" ? requirement.value.requirements : [];
    return choices.some(({ requiresType }) => requiresType.case === "allowMissing") ? {} : { lacks: "a JWT" };
  }
  if (header && !provider.forward) request.headers.delete(header);
  for (const { claimName, headerName } of provider.claimToHeaders) {
    const claim = valueAt(claims, ...claimName.split("."));
    if (claim === undefined || claim === null) continue;
    const isPlain = !isObject(claim) && !Array.isArray(claim);
    const text = isPlain ? String(claim) : Buffer.from(JSON.stringify(claim)).toString("base64");
    request.headers.set(headerName.toLowerCase(), [text]);
  }
  return { trusted: "JWT", matchesAgain: provider.clearRouteCache };
}

/** A provider that names no place for its token has Envoy's two defaults. */
function tokenFor(provider: JwtProvider, request: Request) {
  const { fromHeaders, fromParams } =
    provider.fromHeaders.length + provider.fromParams.length > 0
      ? provider
      : { fromHeaders: [{ name: "authorization", valuePrefix: "Bearer " }], fromParams: ["access_token"] };
  const inHeaders = fromHeaders.flatMap(({ name, valuePrefix }) => {
    const parameter = parameterBehind(name);
    const value = parameter ? decodedParameter(request, parameter) : headerOf(request, name);
    if (!value?.includes(valuePrefix)) return [];
    return { header: name.toLowerCase(), token: value.slice(value.indexOf(valuePrefix) + valuePrefix.length) };
  });
  const inQuery = fromParams.map((name) => ({ header: undefined, token: decodedParameter(request, name) ?? "" }));
  const first = [...inHeaders, ...inQuery].find(({ token }) => token);
  return first && { provider, header: first.header, claims: claimsOf(first.token) };
}

/** A made-up token serves as well as a real one, and has no claims. */
function claimsOf(token: string): unknown {
  try {
    return JSON.parse(Buffer.from(token.split(".")[1] ?? "", "base64url").toString());
  } catch {
    return {};
  }
}
