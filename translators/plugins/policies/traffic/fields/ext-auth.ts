import {
  Code,
  checkHeaderName,
  checkHeaderValue,
  type ResolveContext,
  whyUnchangeable,
} from "../../../../sdk/index.js";
import { optionalMs } from "../durations.js";
import {
  checkSize,
  emitGrpcService,
  emitRetry,
  type GrpcService,
  type Retry,
  resolveGrpcService,
  resolveRetry,
  resolveServer,
} from "../extension-service.js";
import { type Envoy, type ExtensionSpec, type Field, useExtension } from "../field.js";
import { discardClientValues } from "../identity-headers.js";
import { layered, oneLayer } from "../levels.js";
import { resolveRequestFormat } from "../request-format.js";
import { applyCalls, type Calls, type ExtensionCall, LEVELS, slotName } from "../service-slots.js";

type Spec = NonNullable<ExtensionSpec["extAuth"]>;
type HttpSpec = NonNullable<Spec["httpService"]>;

interface HttpService extends NonNullable<HttpSpec["authorizationResponse"]> {
  cluster: string;
  timeoutMs: number;
  retry?: Retry;
  pathPrefix: string;
  headersToAdd: { key: string; value: string }[];
}

interface Settings extends Omit<Spec, "grpcService" | "httpService"> {
  service: { grpc: GrpcService } | { http: HttpService };
}

interface Call extends Settings, ExtensionCall {
  contextExtensions?: Record<string, string>;
}

const PLACE = "extAuth";
const FIELD = "spec.extAuth";
const CONTEXT_SUFFIX = ".context";
const SWITCH_NAMESPACE = "envoy_backends.ext_auth";
const DEFAULT_HTTP_TIMEOUT_MS = 2000;
const MAX_HEADER_BYTES = 16_384;

/** The final statuses in Envoy's `StatusCode`. It rejects any other. */
const KNOWN_STATUS = /^(?:20[0-8]|226|30[0-578]|40\d|41[0-7]|42[1-4689]|431|50[0-8]|51[01])$/;

/** Under these rules a service cannot set `x-envoy-*` headers, which would give the router orders. */
const MUTATION_CHECKS = { validateMutations: true, decoderHeaderMutationRules: { allowAllRouting: true } };

export const extAuth: Field<Calls<Call>> = {
  name: "extAuth",
  extension: { type: "extAuth", resolve: resolveExtension },

  resolve(spec, context) {
    const { extensionRef, withRequestBody: own, contextExtensions: given = {} } = spec.extAuth ?? {};
    if (!extensionRef) return oneLayer(undefined);
    checkSize(given, `${FIELD}.contextExtensions`, context);
    checkBodyLimit(own, context);
    const used = useExtension<Settings>("extAuth", { ...extensionRef, field: `${FIELD}.extensionRef` }, context);
    if (!used) return undefined;
    const withRequestBody = own ?? used.settings.withRequestBody;
    const contextExtensions = resolveContextExtensions(given, used.settings, context);
    return oneLayer<Call>({
      ...used.settings,
      extension: used.name,
      place: PLACE,
      withRequestBody,
      contextExtensions,
    });
  },

  ...layered(),

  filters: (envoy) =>
    LEVELS.flatMap((level, index) => [
      { stage: "AuthN", weight: 5 + index, filter: envoy.filterSlot(slotName(PLACE, level)) },
      { stage: "AuthN", weight: 5.25 + index, filter: contextFilter(slotName(PLACE, level), envoy) },
    ]),

  apply: (layers, envoy) =>
    applyCalls(layers, [PLACE], envoy, (call, slot) =>
      call.contextExtensions ? contextConfig(call, slot, envoy) : { [slot]: slotConfig(call, envoy) },
    ),
};

function resolveExtension({ extAuth }: ExtensionSpec, context: ResolveContext): Settings | undefined {
  if (!extAuth) return undefined;
  const { grpcService, httpService, ...settings } = extAuth;
  checkSize(extAuth, FIELD, context);
  checkBodyLimit(settings.withRequestBody, context);
  checkNames(settings.headersToForward, `${FIELD}.headersToForward`, context);
  if (!KNOWN_STATUS.test(String(settings.statusOnError ?? 403)))
    context.error(Code.InvalidValue, `${FIELD}.statusOnError`, "Envoy cannot answer with this; use 403 or 503, say");
  const grpc = grpcService && resolveGrpcService(grpcService, `${FIELD}.grpcService`, context);
  const http = httpService && resolveHttpService(httpService, `${FIELD}.httpService`, context);
  const service = grpc ? { grpc } : http && { http };
  return service && { ...settings, service };
}

/** They need `contextFilter`, whose settings are the listener's, and so the same for all extensions. */
function resolveContextExtensions(given: Record<string, string>, settings: Settings, context: ResolveContext) {
  const field = `${FIELD}.contextExtensions`;
  if (Object.keys(given).length === 0) return undefined;
  if ("http" in settings.service) {
    context.warn(
      Code.IgnoredField,
      field,
      "Envoy sends these only to a gRPC service; use the extension's headersToAdd",
    );
    return undefined;
  }
  const { failOpen, clearRouteCache, statusOnError = 403, headersToForward, statPrefix } = settings;
  const isSet = {
    failOpen,
    clearRouteCache,
    statusOnError: statusOnError !== 403,
    headersToForward: headersToForward?.length,
  };
  for (const [key] of Object.entries(isSet).filter(([, value]) => value))
    context.error(
      Code.Unsupported,
      field,
      `these cannot be sent to an extension that sets ${key}; remove one of the two`,
    );
  if (statPrefix) context.warn(Code.IgnoredField, field, "with these, the extension's statPrefix has no effect");
  return Object.fromEntries(
    Object.keys(given)
      .sort()
      .map((key) => [key, given[key] ?? ""]),
  );
}

function resolveHttpService(spec: HttpSpec, field: string, context: ResolveContext): HttpService | undefined {
  const { pathPrefix = "", authorizationRequest, authorizationResponse = {} } = spec;
  if (!/^(?:\/[!-~]*)?$/.test(pathPrefix))
    context.error(Code.InvalidValue, `${field}.pathPrefix`, "this is not a path; start with / and encode any space");
  for (const [list, names] of Object.entries(authorizationResponse))
    checkNames(names, `${field}.authorizationResponse.${list}`, context);
  const headers = authorizationRequest?.headersToAdd ?? {};
  const headersToAdd = Object.keys(headers)
    .sort()
    .map((key) => resolveHeader(key, headers[key] ?? "", `${field}.authorizationRequest.headersToAdd.${key}`, context));
  const cluster = resolveServer(spec.backendRef, `${field}.backendRef`, context)?.cluster;
  if (cluster === undefined) return undefined;
  const timeoutMs = optionalMs(spec.requestTimeout) ?? DEFAULT_HTTP_TIMEOUT_MS;
  const retry = resolveRetry(spec.retry, `${field}.retry`, context);
  return { ...authorizationResponse, cluster, timeoutMs, retry, pathPrefix, headersToAdd };
}

function resolveHeader(key: string, text: string, field: string, context: ResolveContext) {
  checkHeaderName(key, field, context);
  checkHeaderValue(text, field, context);
  const value = resolveRequestFormat(text, field, context);
  if (key.toLowerCase() === "host")
    context.error(Code.InvalidValue, field, "Envoy sends the client's Host, and lets no other be set; remove this");
  if (Buffer.byteLength(key + value) > MAX_HEADER_BYTES)
    context.error(Code.TooLarge, field, `a header may have ${MAX_HEADER_BYTES} bytes; shorten it`);
  return { key, value };
}

function checkNames(names: readonly string[] | undefined, field: string, context: ResolveContext): void {
  for (const [index, name] of (names ?? []).entries())
    checkHeaderName(name.replace(/^:/, ""), `${field}[${index}]`, context);
}

function checkBodyLimit(body: Spec["withRequestBody"], context: ResolveContext): void {
  const { maxBodyBytes } = context.options;
  if (!body || body.maxRequestBytes <= maxBodyBytes) return;
  const message = `the gateway holds at most ${maxBodyBytes} bytes of a body; lower this`;
  context.error(Code.TooLarge, `${FIELD}.withRequestBody.maxRequestBytes`, message);
}

function slotConfig(call: Call, envoy: Envoy) {
  const discard = discardClientValues(serviceOwnHeaders(call), envoy, call.clearRouteCache === true);
  return envoy.runInSlot(...discard, emitFilter(call, envoy));
}

/**
 * The headers that a backend takes for an HTTP service's word. Envoy leaves the client's value wherever the service gives
 * none, or is down under `failOpen`. A header that the service is shown must stay, and is the service's to judge.
 */
function serviceOwnHeaders({ service, headersToForward = [] }: Call): string[] {
  if (!("http" in service)) return [];
  const { headersToBackend = [], headersToAdd } = service.http;
  const quoted = headersToAdd.flatMap(({ value }) => value.match(/(?<=%REQ\w*\(|\?)[\w-]+(?=[?)])/g) ?? []);
  const shown = new Set(["host", "authorization", ...headersToForward, ...quoted].map((name) => name.toLowerCase()));
  return headersToBackend
    .map((name) => name.toLowerCase())
    .filter((name) => !shown.has(name) && !name.startsWith(":") && !whyUnchangeable(name, "request", "write"));
}

function emitFilter(call: Call, envoy: Envoy) {
  return envoy.httpFilter("envoy.filters.http.ext_authz", envoy.extAuthz.ExtAuthzSchema, {
    ...MUTATION_CHECKS,
    services: emitService(call, envoy),
    failureModeAllow: call.failOpen,
    withRequestBody: call.withRequestBody,
    clearRouteCache: call.clearRouteCache,
    statusOnError: { code: call.statusOnError ?? 403 },
    statPrefix: call.statPrefix,
    allowedHeaders: anyOf(call.headersToForward),
  });
}

/**
 * Envoy takes context extensions only as per-route config, which no filter in a slot can have. So this filter follows the
 * slot, and is idle until the slot switches it on.
 */
function contextFilter(slot: string, envoy: Envoy) {
  return envoy.httpFilter(slot + CONTEXT_SUFFIX, envoy.extAuthz.ExtAuthzSchema, {
    ...MUTATION_CHECKS,
    // Every route names its own service, but with none here Envoy crashes on the first request.
    services: { case: "grpcService", value: emitGrpcService({ cluster: "none" }, envoy) },
    filterEnabledMetadata: {
      filter: SWITCH_NAMESPACE,
      path: [{ segment: { case: "key", value: slot } }],
      value: { matchPattern: { case: "presentMatch", value: true } },
    },
  });
}

function contextConfig(call: Call, slot: string, envoy: Envoy) {
  const { contextExtensions, withRequestBody } = call;
  const switchOn = envoy.httpFilter("envoy.filters.http.header_to_metadata", envoy.headerToMetadata.ConfigSchema, {
    requestRules: [{ header: ":method", onHeaderPresent: { metadataNamespace: SWITCH_NAMESPACE, key: slot } }],
  });
  const value = { serviceOverride: emitService(call, envoy), contextExtensions, withRequestBody };
  return {
    [slot]: envoy.runInSlot(switchOn),
    [slot + CONTEXT_SUFFIX]: envoy.pack(envoy.extAuthz.ExtAuthzPerRouteSchema, {
      override: { case: "checkSettings", value },
    }),
  };
}

function emitService({ service }: Call, envoy: Envoy) {
  return "grpc" in service
    ? ({ case: "grpcService", value: emitGrpcService(service.grpc, envoy) } as const)
    : ({ case: "httpService", value: emitHttpService(service.http, envoy) } as const);
}

function emitHttpService(service: HttpService, envoy: Envoy) {
  const { cluster, timeoutMs, retry, pathPrefix, headersToAdd } = service;
  return {
    serverUri: {
      uri: cluster,
      httpUpstreamType: { case: "cluster", value: cluster } as const,
      timeout: envoy.durationFromMs(timeoutMs),
    },
    pathPrefix,
    authorizationRequest: { headersToAdd },
    authorizationResponse: {
      allowedUpstreamHeaders: anyOf(service.headersToBackend),
      allowedClientHeaders: anyOf(service.headersToClient),
      allowedClientHeadersOnSuccess: anyOf(service.headersToClientOnSuccess),
    },
    retryPolicy: retry && emitRetry(retry, timeoutMs, envoy),
  };
}

function anyOf(headers: readonly string[] = []) {
  const patterns = headers.map((name) => ({ matchPattern: { case: "exact", value: name.toLowerCase() } as const }));
  return patterns.length > 0 ? { patterns } : undefined;
}
