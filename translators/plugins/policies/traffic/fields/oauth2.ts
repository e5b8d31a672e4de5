import { createHash } from "node:crypto";
import {
  Code,
  checkHeaderName,
  checkHeaderValue,
  checkRegex,
  type ResolveContext,
  type SecretValue,
  whyUnchangeable,
} from "../../../../sdk/index.js";
import { checkSize, resolveServer } from "../extension-service.js";
import { type Envoy, type ExtensionSpec, type Field, useExtension } from "../field.js";
import { resolveRequestFormat } from "../request-format.js";

type Spec = NonNullable<ExtensionSpec["oauth2"]>;
type JwtSpec = NonNullable<Spec["jwt"]>;

export interface OAuth2Settings
  extends Pick<Spec, "cookies" | "denyRedirect" | "endSessionEndpoint" | "forwardAccessToken" | "scopes"> {
  cluster: string;
  authorizationEndpoint: string;
  tokenEndpoint: string;
  clientId: string;
  clientSecret: SecretValue;
  redirect: { uri: string; path: string };
  logoutPath: string;
  jwt?: Pick<JwtSpec, (typeof TOKENS)[number]> & { uri: string; cluster: string };
}

interface Model {
  /** The GatewayExtension's `namespace/name`. */
  name: string;
  settings: OAuth2Settings;
}

const FIELD = "spec.oauth2";
const LOGIN_FILTER = "envoy-backends.policy.oauth2";
const TOKEN_FILTER = "envoy-backends.policy.oauth2.jwt";
const TOKENS = ["accessToken", "idToken"] as const;
const DEFAULT_REDIRECT = "%REQ(x-forwarded-proto)%://%REQ(:authority)%/oauth2/redirect";
const TOKEN_TIMEOUT_SECONDS = 15;
const JWKS_TIMEOUT_SECONDS = 5;

export const oauth2: Field<Model> = {
  name: "oauth2",
  extension: { type: "oauth2", resolve: resolveExtension },

  resolve: ({ oauth2 }, context) =>
    oauth2 && useExtension("oauth2", { ...oauth2.extensionRef, field: `${FIELD}.extensionRef` }, context),

  filters: (envoy) => [
    { stage: "AuthN", weight: 1, filter: envoy.httpFilter(LOGIN_FILTER, envoy.oauth2.OAuth2Schema) },
    { stage: "AuthN", weight: 1.25, filter: envoy.filterSlot(TOKEN_FILTER) },
  ],

  apply(model, envoy) {
    const verifier = emitVerifier(model, envoy);
    const login = { [LOGIN_FILTER]: emitLogin(model, envoy) };
    return { filterConfig: verifier ? { ...login, [TOKEN_FILTER]: envoy.runInSlot(verifier) } : login };
  },
};

/** No user's text is part of these names but the extension's own, and a listener's certificate has only one slash. */
export function secretNames(extension: string) {
  return { client: `oauth2/${extension}/client-secret`, hmac: `oauth2/${extension}/hmac-key` };
}

function resolveExtension({ oauth2: spec }: ExtensionSpec, context: ResolveContext): OAuth2Settings | undefined {
  if (!spec) return undefined;
  const { cookies, denyRedirect, forwardAccessToken, scopes, logoutPath = "/logout" } = spec;
  checkSize(spec, FIELD, context);
  checkCookiesAndHeaders(spec, context);
  if (!logoutPath.startsWith("/"))
    context.error(Code.InvalidValue, `${FIELD}.logoutPath`, "no request has this path; start it with /");
  // Envoy puts the id in the query of its redirects without encoding it.
  if (/[^!-~]|[&#]/.test(spec.credentials.clientID)) {
    const message = 'a client id cannot hold a space, a line break, "&", "#" or anything but ASCII; remove it';
    context.error(Code.InvalidValue, `${FIELD}.credentials.clientID`, message);
  }
  const endpoints = resolveEndpoints(spec, context);
  const redirect = resolveRedirect(spec.redirectURI ?? DEFAULT_REDIRECT, context);
  const clientSecret = resolveClientSecret(spec, context);
  const cluster = resolveServer(spec.backendRef, `${FIELD}.backendRef`, context)?.cluster;
  if (!endpoints || !redirect || !clientSecret || cluster === undefined) return undefined;
  const jwt = spec.jwt && resolveJwt(spec.jwt, cluster, context);
  const client = { clientId: spec.credentials.clientID, clientSecret, scopes };
  return { ...endpoints, ...client, cluster, redirect, logoutPath, cookies, denyRedirect, forwardAccessToken, jwt };
}

function resolveEndpoints(spec: Spec, context: ResolveContext) {
  const { authorizationEndpoint, tokenEndpoint, endSessionEndpoint, scopes = [] } = spec;
  if (!authorizationEndpoint || !tokenEndpoint) {
    const message =
      "we do not fetch an issuer's configuration; copy authorizationEndpoint and tokenEndpoint from its /.well-known/openid-configuration";
    return context.error(Code.Unsupported, `${FIELD}.issuerURI`, message);
  }
  if (spec.issuerURI)
    context.warn(
      Code.IgnoredField,
      `${FIELD}.issuerURI`,
      "nothing is discovered; only the endpoints set here are used",
    );
  for (const [key, url] of Object.entries({ authorizationEndpoint, tokenEndpoint, endSessionEndpoint }))
    checkUrl(url, `${FIELD}.${key}`, context);
  if (!endSessionEndpoint || scopes.includes("openid"))
    return { authorizationEndpoint, tokenEndpoint, endSessionEndpoint };
  const message = "only OpenID Connect ends a session at the provider; add the scope openid";
  context.warn(Code.IgnoredField, `${FIELD}.endSessionEndpoint`, message);
  return { authorizationEndpoint, tokenEndpoint };
}

/** The CRD's pattern admits a port above 65535, which Envoy rejects. */
function checkUrl(url: string | undefined, field: string, context: ResolveContext): void {
  if (url !== undefined && !URL.canParse(url))
    context.error(Code.InvalidValue, field, "this is not a URL; check its host and port");
}

function resolveRedirect(text: string, context: ResolveContext): OAuth2Settings["redirect"] | undefined {
  const field = `${FIELD}.redirectURI`;
  const path = /^[!-~]+$/.test(text) ? /^[^/]+:\/\/[^/]+(\/[^?#]*)/.exec(text)?.[1] : undefined;
  if (path) return { uri: resolveRequestFormat(text, field, context), path };
  return context.error(Code.InvalidValue, field, "give a URL with a path, such as https://example.com/callback");
}

function resolveClientSecret({ credentials }: Spec, context: ResolveContext): SecretValue | undefined {
  const field = `${FIELD}.credentials.clientSecretRef`;
  const { name } = credentials.clientSecretRef;
  if (!name) return context.error(Code.MissingField, `${field}.name`, "name a Secret that has the key client-secret");
  const secret = context.secret({ name, key: "client-secret", field });
  if (secret?.reveal() !== "") return secret;
  return context.error(Code.InvalidSecret, field, `client-secret is empty in Secret "${name}"; set it`);
}

function checkCookiesAndHeaders({ cookies, denyRedirect }: Spec, context: ResolveContext): void {
  for (const [token, name] of Object.entries(cookies?.names ?? {})) {
    if (/^[\w!#$%&'*+.^`|~-]+$/.test(name)) continue;
    const message = "this is not a cookie's name; use letters, digits and hyphens";
    context.error(Code.InvalidValue, `${FIELD}.cookies.names.${token}`, message);
  }
  for (const [index, { type, value }] of (denyRedirect?.headers ?? []).entries()) {
    const check = type === "RegularExpression" ? checkRegex : checkHeaderValue;
    check(value, `${FIELD}.denyRedirect.headers[${index}].value`, context);
  }
}

function resolveJwt(spec: JwtSpec, providerCluster: string, context: ResolveContext): OAuth2Settings["jwt"] {
  const field = `${FIELD}.jwt`;
  const { accessToken, idToken, jwksURI, jwksBackendRef } = spec;
  if (!accessToken && !idToken) return undefined;
  if (!jwksURI) {
    const message =
      "we do not fetch an issuer's configuration; copy jwks_uri from its /.well-known/openid-configuration";
    return context.error(Code.MissingField, `${field}.jwksURI`, message);
  }
  checkUrl(jwksURI, `${field}.jwksURI`, context);
  for (const token of TOKENS) {
    for (const [index, { header }] of (spec[token]?.claimsToHeaders ?? []).entries())
      checkClaimHeader(header, `${field}.${token}.claimsToHeaders[${index}].header`, context);
  }
  const own = jwksBackendRef && resolveServer(jwksBackendRef, `${field}.jwksBackendRef`, context);
  return { accessToken, idToken, uri: jwksURI, cluster: own?.cluster ?? providerCluster };
}

function checkClaimHeader(header: string, field: string, context: ResolveContext): void {
  checkHeaderName(header, field, context);
  const reason = header.toLowerCase() === "host" ? "it chooses the route" : whyUnchangeable(header, "request", "write");
  if (reason) context.error(Code.InvalidValue, field, `a claim cannot set ${header}, as ${reason}; use another header`);
}

/** Each extension has names of its own, so that two logins on one host leave each other alone. */
function cookieNames({ name, settings: { cookies } }: Model) {
  const suffix = createHash("sha256").update(name).digest("hex").slice(0, 16);
  return {
    bearerToken: cookies?.names?.accessToken ?? `AccessToken-${suffix}`,
    idToken: cookies?.names?.idToken ?? `IdToken-${suffix}`,
    refreshToken: `RefreshToken-${suffix}`,
    oauthHmac: `OauthHMAC-${suffix}`,
    oauthExpires: `OauthExpires-${suffix}`,
    oauthNonce: `OauthNonce-${suffix}`,
    codeVerifier: `OauthCodeVerifier-${suffix}`,
  };
}

function emitLogin(model: Model, envoy: Envoy) {
  const { settings } = model;
  const { cookies = {}, forwardAccessToken = false } = settings;
  const secrets = secretNames(model.name);
  return envoy.pack(envoy.oauth2.OAuth2PerRouteSchema, {
    config: {
      authorizationEndpoint: settings.authorizationEndpoint,
      tokenEndpoint: httpUri(settings.tokenEndpoint, settings.cluster, TOKEN_TIMEOUT_SECONDS, envoy),
      endSessionEndpoint: settings.endSessionEndpoint,
      credentials: {
        clientId: settings.clientId,
        tokenSecret: { name: secrets.client, sdsConfig: envoy.adsSource() },
        tokenFormation: { case: "hmacSecret", value: { name: secrets.hmac, sdsConfig: envoy.adsSource() } },
        cookieNames: cookieNames(model),
        cookieDomain: cookies.domain,
      },
      authScopes: settings.scopes,
      redirectUri: settings.redirect.uri,
      redirectPathMatcher: exactPath(settings.redirect.path),
      signoutPath: exactPath(settings.logoutPath),
      forwardBearerToken: forwardAccessToken,
      preserveAuthorizationHeader: !forwardAccessToken,
      denyRedirectMatcher: denyMatchers(settings),
      cookieConfigs: cookies.sameSite && cookieConfigs(cookies.sameSite, envoy),
      disableAccessTokenSetCookie: cookies.disableAccessTokenSetCookie,
      disableIdTokenSetCookie: cookies.disableIDTokenSetCookie,
      disableRefreshTokenSetCookie: cookies.disableRefreshTokenSetCookie,
    },
  });
}

function httpUri(uri: string, cluster: string, timeoutSeconds: number, envoy: Envoy) {
  return {
    uri,
    httpUpstreamType: { case: "cluster", value: cluster },
    timeout: envoy.seconds(timeoutSeconds),
  } as const;
}

function exactPath(value: string) {
  return { rule: { case: "path", value: { matchPattern: { case: "exact", value } } } } as const;
}

function denyMatchers({ denyRedirect }: OAuth2Settings) {
  return denyRedirect?.headers?.map(({ name, type, value }) => {
    const matchPattern =
      type === "RegularExpression"
        ? ({ case: "safeRegex", value: { regex: value } } as const)
        : ({ case: "exact", value } as const);
    return { name, headerMatchSpecifier: { case: "stringMatch", value: { matchPattern } } as const };
  });
}

function cookieConfigs(sameSite: "Lax" | "Strict" | "None", envoy: Envoy) {
  const { LAX, STRICT, NONE } = envoy.oauth2.CookieConfig_SameSite;
  const config = { sameSite: { Lax: LAX, Strict: STRICT, None: NONE }[sameSite] };
  return Object.fromEntries(envoy.oauth2.CookieConfigsSchema.fields.map(({ localName }) => [localName, config]));
}

/** The filter that verifies the tokens in the cookies, which the login filter has decrypted by then. */
function emitVerifier(model: Model, envoy: Envoy) {
  const { jwt } = model.settings;
  if (!jwt) return undefined;
  const { bearerToken, idToken } = cookieNames(model);
  const tokens = TOKENS.filter((token) => jwt[token]);
  const providerOf = (token: (typeof TOKENS)[number]) => ({
    audiences: jwt[token]?.audiences,
    fromCookies: [token === "idToken" ? idToken : bearerToken],
    payloadInMetadata: token,
    claimToHeaders: jwt[token]?.claimsToHeaders?.map(({ name, header }) => ({ claimName: name, headerName: header })),
    clearRouteCache: jwt[token]?.claimsToHeaders !== undefined,
    jwksSourceSpecifier: {
      case: "remoteJwks",
      value: { httpUri: httpUri(jwt.uri, jwt.cluster, JWKS_TIMEOUT_SECONDS, envoy) },
    } as const,
  });
  const requirements = tokens.map((value) => ({ requiresType: { case: "providerName", value } as const }));
  const all = { requiresType: { case: "requiresAll", value: { requirements } } as const };
  const requirementType = {
    case: "requires",
    value: requirements.length > 1 ? all : (requirements[0] ?? all),
  } as const;
  return envoy.httpFilter("envoy.filters.http.jwt_authn", envoy.jwt.JwtAuthenticationSchema, {
    providers: Object.fromEntries(tokens.map((token) => [token, providerOf(token)])),
    rules: [{ match: { pathSpecifier: { case: "prefix", value: "" } }, requirementType }],
  });
}
