// What the guards that authenticate do to a request. Only a missing credential is certain to be refused: one that is
// there is taken to be valid, since Secrets and key sets are seldom among the manifests.
import { type Any, anyIs, anyUnpack } from "@bufbuild/protobuf/wkt";
import { isObject, valueAt } from "../../schemas/admission/json.js";
import {
  type ApiKeyAuth,
  ApiKeyAuthSchema,
} from "../../schemas/generated/proto/envoy/extensions/filters/http/api_key_auth/v3/api_key_auth_pb.js";
import { BasicAuthSchema } from "../../schemas/generated/proto/envoy/extensions/filters/http/basic_auth/v3/basic_auth_pb.js";
import {
  type JwtAuthentication,
  JwtAuthenticationSchema,
  type JwtProvider,
} from "../../schemas/generated/proto/envoy/extensions/filters/http/jwt_authn/v3/config_pb.js";
import { headerOf, parameterOf, type Request } from "./request.js";

export interface Authentication {
  /** What the request lacks, if it gets 401. */
  lacks?: string;
  /** Whether the request is to be matched again. */
  matchesAgain?: boolean;
}

/** Applies one filter of a slot to the request. Any but those that authenticate does nothing. */
export function authenticate(filter: Any, request: Request): Authentication {
  const apiKeys = anyUnpack(filter, ApiKeyAuthSchema);
  if (apiKeys) return byApiKey(apiKeys, request);
  const jwt = anyUnpack(filter, JwtAuthenticationSchema);
  if (jwt) return byJwt(jwt, request);
  const lacksUser = anyIs(filter, BasicAuthSchema) && !headerOf(request, "authorization")?.startsWith("Basic ");
  return lacksUser ? { lacks: "a user and password, in the header authorization" } : {};
}

function byApiKey({ keySources, forwarding }: ApiKeyAuth, request: Request): Authentication {
  const cookies = request.headers.get("cookie")?.flatMap((line) => line.split(";")) ?? [];
  const isGiven = keySources.some(({ header, query, cookie }) => {
    if (header) return request.headers.get(header)?.[0];
    return query ? parameterOf(request, query) : cookies.some((pair) => pair.trim().startsWith(`${cookie}=`));
  });
  if (forwarding?.hideCredentials) for (const { header } of keySources) request.headers.delete(header);
  const places = keySources.map(({ header, query, cookie }) =>
    header ? `the header ${header}` : query ? `the query parameter ${query}` : `the cookie ${cookie}`,
  );
  return isGiven ? {} : { lacks: `an API key, in ${places.join(" or ")}` };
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
  return { matchesAgain: provider.clearRouteCache };
}

/** A provider that names no place for its token has Envoy's two defaults. */
function tokenFor(provider: JwtProvider, request: Request) {
  const { fromHeaders, fromParams } =
    provider.fromHeaders.length + provider.fromParams.length > 0
      ? provider
      : { fromHeaders: [{ name: "authorization", valuePrefix: "Bearer " }], fromParams: ["access_token"] };
  const inHeaders = fromHeaders.flatMap(({ name, valuePrefix }) => {
    const value = headerOf(request, name);
    if (!value?.includes(valuePrefix)) return [];
    return { header: name.toLowerCase(), token: value.slice(value.indexOf(valuePrefix) + valuePrefix.length) };
  });
  const inQuery = fromParams.map((name) => ({ header: undefined, token: parameterOf(request, name) ?? "" }));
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
