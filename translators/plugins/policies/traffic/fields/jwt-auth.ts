import type { MessageInitShape } from "@bufbuild/protobuf";
import { Kinds } from "../../../../../schemas/kinds.js";
import { Code, checkHeaderValue, millisecondsOf, type ResolveContext, SecretValue } from "../../../../sdk/index.js";
import { emitBackOff, optionalMs } from "../durations.js";
import { resolveServer } from "../extension-service.js";
import { type Envoy, type ExtensionSpec, type Field, useExtension } from "../field.js";
import { discardClientValues, realmRule, resolveGuardHeader } from "../identity-headers.js";
import { resolveJwks } from "../jwks.js";
import { headerForParameter, moveToHeaders } from "../query-credentials.js";

const FILTER = "envoy-backends.policy.jwt-auth";
const FETCH_TIMEOUT_SECONDS = 5;
const DEFAULT_CACHE_DURATION = "5m";
const MAX_RETRIES = 100;
const MAX_BACK_OFF = "24h";

/** A URL that Envoy's parser takes: no user, no fragment, and only printable ASCII. */
const JWKS_URL = /^https?:\/\/(?:[a-z\d.-]+|\[[\da-f:]+\])(?::\d+)?(?:[/?][!"$-~]*)?$/i;

type ProviderSpec = NonNullable<NonNullable<ExtensionSpec["jwt"]>["providers"]>[number];
type RemoteSpec = NonNullable<ProviderSpec["jwks"]["remote"]>;
type Remote = Omit<RemoteSpec, "backendRef"> & { cluster: string };
type Provider = Omit<ProviderSpec, "jwks"> & { jwks: SecretValue | Remote };
type ProviderInit = MessageInitShape<Envoy["jwt"]["JwtProviderSchema"]>;

interface JwtSettings {
  providers: Provider[];
  allowsMissing: boolean;
}

/** A policy that disables the field has no `settings`. */
export const jwtAuth: Field<{ name?: string; settings?: JwtSettings }> = {
  name: "jwtAuth",

  resolve({ jwtAuth: { extensionRef } = {} }, context) {
    if (!extensionRef) return {};
    return useExtension<JwtSettings>("jwt", { ...extensionRef, field: "spec.jwtAuth.extensionRef" }, context);
  },

  extension: {
    type: "jwt",
    resolve({ jwt: { providers: specs = [], validationMode } = {} }, context): JwtSettings | undefined {
      if (specs.length === 0) return context.error(Code.MissingField, "spec.jwt.providers", "there is none; add one");
      const tokenHeaders = specs.flatMap(tokenHeaderOf);
      const providers = specs.flatMap((spec, index) => {
        const field = `spec.jwt.providers[${index}]`;
        checkTokenSource(spec, `${field}.tokenSource`, context);
        checkClaimHeaders(spec, tokenHeaders, `${field}.claimsToHeaders`, context);
        const jwks = resolveKeys(spec, `${field}.jwks`, context);
        return jwks ? { ...spec, jwks } : [];
      });
      return { providers, allowsMissing: validationMode === "AllowMissing" };
    },
  },

  filters: (envoy) => [{ stage: "AuthN", weight: 2, filter: envoy.filterSlot(FILTER) }],

  apply: ({ name = "", settings }, envoy) => ({
    filterConfig: { [FILTER]: envoy.runInSlot(...(settings ? authenticate(name, settings, envoy) : [])) },
  }),
};

function tokenHeaderOf({ tokenSource }: ProviderSpec): string | [] {
  return tokenSource ? (tokenSource.header?.header.toLowerCase() ?? []) : "authorization";
}

function checkTokenSource({ tokenSource = {} }: ProviderSpec, field: string, context: ResolveContext): void {
  const { header, queryParameter } = tokenSource;
  if (queryParameter === "") context.error(Code.InvalidValue, `${field}.queryParameter`, "this is empty; give a name");
  if (!header) return;
  resolveGuardHeader(header.header, `${field}.header.header`, context);
  checkHeaderValue(header.prefix ?? "", `${field}.header.prefix`, context);
}

function checkClaimHeaders(spec: ProviderSpec, tokenHeaders: string[], list: string, context: ResolveContext): void {
  for (const [index, { header }] of (spec.claimsToHeaders ?? []).entries()) {
    const field = `${list}[${index}].header`;
    if (tokenHeaders.includes(resolveGuardHeader(header, field, context)))
      context.error(Code.InvalidValue, field, "this header carries the token; choose another");
  }
}

function resolveKeys({ jwks: { local = {}, remote } }: ProviderSpec, field: string, context: ResolveContext) {
  if (remote) return resolveRemote(remote, `${field}.remote`, context);
  if (!local.configMapRef) return resolveJwks(local.inline ?? "", `${field}.local.inline`, context);
  const [{ name }, reference] = [local.configMapRef, `${field}.local.configMapRef`];
  const text = context.get(Kinds.ConfigMap, name)?.data?.jwks;
  if (text) return resolveJwks(text, reference, context);
  return context.error(
    Code.ReferenceNotFound,
    reference,
    `there is no ConfigMap "${name}" with the key "jwks"; add it`,
  );
}

function resolveRemote({ backendRef, ...remote }: RemoteSpec, field: string, context: ResolveContext) {
  if (!JWKS_URL.test(remote.url) || !URL.canParse(remote.url))
    context.error(Code.InvalidValue, `${field}.url`, "write a URL such as https://example.com/keys, with no user");
  if ((remote.retryPolicy?.numRetries ?? 0) > MAX_RETRIES)
    context.error(Code.TooLarge, `${field}.retryPolicy.numRetries`, `this is too many; give at most ${MAX_RETRIES}`);
  if (millisecondsOf(remote.retryPolicy?.backOff?.baseInterval ?? "") > millisecondsOf(MAX_BACK_OFF))
    context.error(Code.TooLarge, `${field}.retryPolicy.backOff.baseInterval`, `give at most ${MAX_BACK_OFF}`);
  const server = resolveServer(backendRef, `${field}.backendRef`, context);
  return server && { ...remote, cluster: server.cluster };
}

function authenticate(extension: string, { providers, allowsMissing }: JwtSettings, envoy: Envoy) {
  const claimHeaders = providers.flatMap(({ claimsToHeaders = [] }) => claimsToHeaders.map(({ header }) => header));
  const moved = hiddenParameters(providers);
  const named = providers.map((one) => [`provider/${one.name}`, providerConfig(one, moved, envoy)] as const);
  const requirements = [
    ...named.map(([value]) => ({ requiresType: { case: "providerName", value } }) as const),
    ...(allowsMissing ? [{ requiresType: { case: "allowMissing", value: {} } } as const] : []),
  ];
  const anyOf = { requiresType: { case: "requiresAny", value: { requirements } } } as const;
  const requirementType = { case: "requires", value: (requirements.length === 1 && requirements[0]) || anyOf } as const;
  // Envoy lets a request that no rule matches pass, and a CONNECT has no path for a prefix to match.
  const matches = [{ case: "prefix", value: "" } as const, { case: "connectMatcher", value: {} } as const];
  return [
    ...discardClientValues([...new Set(claimHeaders)], envoy),
    ...moveToHeaders(moved, envoy),
    envoy.httpFilter("realm", envoy.headerToMetadata.ConfigSchema, { requestRules: [realmRule("jwt", extension)] }),
    envoy.httpFilter("jwt-auth", envoy.jwt.JwtAuthenticationSchema, {
      providers: Object.fromEntries(named),
      rules: matches.map((pathSpecifier) => ({ match: { pathSpecifier }, requirementType })),
    }),
  ];
}

/** The query parameters that carry a token, and that no provider passes on. */
function hiddenParameters(providers: readonly Provider[]): string[] {
  const parameterOf = ({ tokenSource }: Provider) => tokenSource?.queryParameter ?? [];
  const forwarded = providers.filter(({ forwardToken }) => forwardToken).flatMap(parameterOf);
  return providers.flatMap(parameterOf).filter((name) => !forwarded.includes(name));
}

function providerConfig(provider: Provider, moved: readonly string[], envoy: Envoy): ProviderInit {
  const { issuer, audiences, forwardToken, jwks, claimsToHeaders = [], tokenSource = {} } = provider;
  const { header, queryParameter } = tokenSource;
  const isMoved = queryParameter !== undefined && moved.includes(queryParameter);
  return {
    issuer,
    audiences,
    forward: forwardToken,
    fromHeaders: [
      ...(header ? [{ name: header.header, valuePrefix: header.prefix }] : []),
      ...(isMoved ? [{ name: headerForParameter(queryParameter) }] : []),
    ],
    fromParams: queryParameter && !isMoved ? [queryParameter] : [],
    // The `rbac` expressions of kgateway's users read the claims under this name.
    payloadInMetadata: "payload",
    claimToHeaders: claimsToHeaders.map(({ name, header }) => ({ claimName: name, headerName: header })),
    clearRouteCache: claimsToHeaders.length > 0,
    jwksSourceSpecifier:
      jwks instanceof SecretValue
        ? { case: "localJwks", value: { specifier: { case: "inlineString", value: jwks.reveal() } } }
        : remoteJwks(jwks, envoy),
  };
}

function remoteJwks(remote: Remote, envoy: Envoy): ProviderInit["jwksSourceSpecifier"] {
  const { url, cluster, cacheDuration = DEFAULT_CACHE_DURATION, asyncFetch, retryPolicy } = remote;
  const duration = (text?: string) => (text ? envoy.durationFromMs(millisecondsOf(text)) : undefined);
  const { baseInterval, maxInterval } = retryPolicy?.backOff ?? {};
  const backOff = { baseMs: optionalMs(baseInterval), maxMs: optionalMs(maxInterval) };
  const timeout = envoy.seconds(FETCH_TIMEOUT_SECONDS);
  return {
    case: "remoteJwks",
    value: {
      httpUri: { uri: url, httpUpstreamType: { case: "cluster", value: cluster }, timeout },
      cacheDuration: duration(cacheDuration),
      asyncFetch: asyncFetch && {
        fastListener: asyncFetch.fastListener,
        failedRefetchDuration: duration(asyncFetch.failedRefetchDuration),
      },
      retryPolicy: retryPolicy && {
        numRetries: retryPolicy.numRetries,
        retryBackOff: emitBackOff(backOff, FETCH_TIMEOUT_SECONDS * 1000, envoy),
      },
    },
  };
}
