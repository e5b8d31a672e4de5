// How a GatewayExtension reaches the service that it names.
import { Kinds } from "../../../../schemas/kinds.js";
import {
  type AppProtocol,
  addressGuardOf,
  Code,
  canonicalIp,
  checkHeaderValue,
  type IpEndpoint,
  isHttp2,
  isKind,
  type ResolveContext,
} from "../../../sdk/index.js";
import { checkCount } from "../counts.js";
import { type BackOff, emitBackOff, optionalDuration, optionalMs } from "./durations.js";
import type { Envoy, ExtensionSpec } from "./field.js";

type GrpcSpec = NonNullable<ExtensionSpec["extProc"]>["grpcService"];

/** What we read of the model of a Service or a Backend. */
interface BackendModel {
  type?: string;
  protocol?: AppProtocol;
  endpoints?: IpEndpoint[];
  static?: { protocol: AppProtocol; hosts: { host: string }[] };
  priorityGroups?: { groups: { host: string }[][] };
}

export interface Retry extends BackOff {
  attempts: number;
}

export interface GrpcService {
  cluster: string;
  authority?: string;
  timeoutMs?: number;
  retry?: Retry;
}

/** Their clusters work only behind the filters of a route. */
const ROUTED_TYPES = ["AI", "AWS", "DynamicForwardProxy", "GCP"];
const MAX_AUTHORITY_LENGTH = 1024;
/** Envoy multiplies it by ten, and rejects a product that is out of range. */
const MAX_BACKOFF_MS = 3_600_000;
const ENVOY_GRPC_TIMEOUT_MS = 200;
const MAX_SIZE = 64 * 1024;

/** A block's config is copied to every route that it covers. */
export function checkSize(block: object, field: string, context: ResolveContext): void {
  const size = JSON.stringify(block).length;
  if (size <= MAX_SIZE) return;
  context.error(Code.TooLarge, field, `as JSON this has ${size} characters, and the limit is ${MAX_SIZE}; shorten it`);
}

/** The cluster of a Service or a Backend, and what it speaks if it says so. */
export function resolveServer(
  { group = "", kind = "Service", name, namespace, port }: Omit<GrpcSpec["backendRef"], "weight">,
  field: string,
  context: ResolveContext,
): { cluster: string; protocol?: AppProtocol } | undefined {
  const advice = "name a Service or a Static Backend";
  if (![Kinds.Service, Kinds.Backend].some((known) => isKind({ group, kind }, known)))
    return context.error(Code.InvalidReference, field, `an extension cannot call a ${kind}; ${advice}`);
  const found = context.reference<BackendModel>({ group, kind, name, namespace, port, field });
  if (!found) return undefined;
  const { cluster, model } = found;
  if (ROUTED_TYPES.includes(model.type ?? ""))
    return context.error(Code.InvalidReference, field, `Backend "${name}" is of type ${model.type}; ${advice}`);
  const refused = refusedAddress(model, context);
  if (refused) {
    const message = `the address guard lets no call go to ${refused}, an address of ${kind} "${name}"; use one that is not local`;
    context.warn(Code.InvalidReference, field, message);
  }
  return { cluster, protocol: (model.static ?? model).protocol };
}

/** The first that can be known now. Envoy checks a DNS name's addresses as it calls them. */
function refusedAddress(model: BackendModel, { options }: ResolveContext): string | undefined {
  const refuses = addressGuardOf(options);
  if (!refuses) return undefined;
  const hosts = model.static?.hosts ?? model.priorityGroups?.groups.flat();
  const addresses = hosts?.map(({ host }) => host) ?? model.endpoints?.map(({ ip }) => ip);
  return addresses?.find((address) => canonicalIp(address) && refuses(address));
}

export function resolveGrpcService(spec: GrpcSpec, field: string, context: ResolveContext): GrpcService | undefined {
  const { backendRef, authority = "", requestTimeout, retry } = spec;
  checkHeaderValue(authority, `${field}.authority`, context);
  if (authority.length > MAX_AUTHORITY_LENGTH)
    context.error(Code.TooLarge, `${field}.authority`, `use at most ${MAX_AUTHORITY_LENGTH} characters`);
  const server = resolveServer(backendRef, `${field}.backendRef`, context);
  // It is no error, since a BackendConfigPolicy can turn HTTP/2 on too.
  if (server?.protocol && !isHttp2(server.protocol)) {
    const message = `gRPC needs HTTP/2, which ${backendRef.kind} "${backendRef.name}" does not declare; set its appProtocol to kubernetes.io/h2c`;
    context.warn(Code.InvalidReference, `${field}.backendRef`, message);
  }
  const timeoutMs = optionalMs(requestTimeout);
  return (
    server && { cluster: server.cluster, authority, timeoutMs, retry: resolveRetry(retry, `${field}.retry`, context) }
  );
}

export function resolveRetry(retry: GrpcSpec["retry"], field: string, context: ResolveContext): Retry | undefined {
  if (!retry) return undefined;
  const { attempts = 1, backoff } = retry;
  checkCount(attempts, `${field}.attempts`, context);
  const baseMs = optionalMs(backoff?.baseInterval);
  if (baseMs && baseMs > MAX_BACKOFF_MS)
    context.error(Code.InvalidValue, `${field}.backoff.baseInterval`, "no request waits this long; use at most 1h");
  return { attempts, baseMs, maxMs: optionalMs(backoff?.maxInterval) };
}

/** `callMs` is for a filter that has a timeout of its own. */
export function emitGrpcService(
  service: GrpcService,
  envoy: Envoy,
  callMs = service.timeoutMs ?? ENVOY_GRPC_TIMEOUT_MS,
) {
  const { cluster, authority, timeoutMs, retry } = service;
  return {
    targetSpecifier: { case: "envoyGrpc", value: { clusterName: cluster, authority } } as const,
    timeout: optionalDuration(timeoutMs, envoy),
    retryPolicy: retry && emitRetry(retry, callMs, envoy),
  };
}

export function emitRetry(retry: Retry, callMs: number, envoy: Envoy) {
  return { numRetries: retry.attempts, retryOn: "5xx,unavailable", retryBackOff: emitBackOff(retry, callMs, envoy) };
}
