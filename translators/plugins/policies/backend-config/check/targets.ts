import {
  type AnyBackend,
  type BackendConfigPolicy,
  type BackendTLSPolicy,
  Kinds,
  type Service,
} from "../../../../../schemas/kinds.js";
import {
  addressGuardOf,
  Code,
  canonicalIp,
  type GroupKind,
  groupBy,
  indexBy,
  isHttp2,
  isKind,
  type ResolveContext,
  type Resource,
  readAppProtocol,
  valueAt,
  withLabels,
} from "../../../../sdk/index.js";
import { type BackendTraits, fitSettings } from "../misfits.js";
import type { Settings, Spec } from "../settings.js";

/** A Backend, or one port of a Service. */
interface Target extends BackendTraits {
  /** As `BackendConfig.warnings` has it. */
  id: string;
  /** The hosts that a Backend lists. */
  hosts: string[];
  hasTlsPolicy: boolean;
}

/** Stands for a host whose name we choose, such as a provider's. */
const SOME_NAME = "provider.invalid";
const MAX_NAMED_TARGETS = 3;

/** Warns of each setting that does not fit a target, and returns the same warnings for the targets' own statuses. */
export function warnOfMisfits(
  { metadata, spec }: BackendConfigPolicy,
  settings: Settings,
  context: ResolveContext,
): Record<string, string[]> {
  const refuses = addressGuardOf(context.options);
  const found = [
    ...targetsOfKind(Kinds.AnyBackend, spec, context).map((backend) => backendTarget(backend, context)),
    ...targetsOfKind(Kinds.Service, spec, context).flatMap((service) => serviceTargets(service, context)),
  ].flatMap((target) => remarksOn(target, settings, refuses).map(([field, text]) => ({ id: target.id, field, text })));

  for (const alike of groupBy(found, ({ field, text }) => [`${field} ${text}`]).values()) {
    const named = alike.slice(0, MAX_NAMED_TARGETS).map(({ id }) => id);
    const more = alike.length > named.length ? ` and ${alike.length - named.length} more` : "";
    context.warn(
      Code.PolicyNotApplied,
      `spec.${alike[0]?.field}`,
      `on ${named.join(", ")}${more}, it ${alike[0]?.text}`,
    );
  }
  return Object.fromEntries(
    [...groupBy(found, ({ id }) => [id])].map(([id, remarks]) => [
      id,
      remarks.map(({ field, text }) => `${field} of the BackendConfigPolicy "${metadata.name}" ${text}`),
    ]),
  );
}

function remarksOn(
  target: Target,
  settings: Settings,
  refuses?: (host: string) => boolean,
): [field: string, text: string][] {
  const { fitting, misfits } = fitSettings(settings, target);
  const remarks = misfits.map(({ field, reason }): [string, string] => [field, `is not applied, as ${reason}`]);
  if (fitting.tls && target.hasTlsPolicy) remarks.push(["tls", "is not applied, as a BackendTLSPolicy wins over it"]);
  else if (fitting.tls?.alpn?.includes("h2") && !target.http2 && !fitting.healthCheck?.grpc) {
    const text =
      "offers h2 while Envoy speaks HTTP/1.1, which fails if the server accepts; remove h2, or set an appProtocol";
    remarks.push(["tls.alpnProtocols", text]);
  }
  if (fitting.healthCheck && refuses && target.hosts.some(refuses)) {
    const text =
      "skips DNS names and refused addresses, as it would get round the address guard; list IP addresses, or use a Service";
    remarks.push(["healthCheck", text]);
  }
  if (fitting.healthCheck?.grpc && !target.http2) {
    const text =
      "needs HTTP/2, so each request now keeps its client's version of HTTP; set an appProtocol such as grpc";
    remarks.push(["healthCheck.grpc", text]);
  }
  return remarks;
}

function targetsOfKind<T extends Resource>(
  kind: GroupKind<T>,
  { targetRefs = [], targetSelectors = [] }: Spec,
  context: ResolveContext,
): T[] {
  const named = targetRefs.flatMap((ref) => (isKind(ref, kind) ? (context.get(kind, ref.name) ?? []) : []));
  const selected = targetSelectors
    .filter((selector) => isKind(selector, kind))
    .flatMap(({ matchLabels }) => withLabels(context.list(kind), matchLabels));
  return [...new Set([...named, ...selected])];
}

function serviceTargets(service: Service, context: ResolveContext): Target[] {
  return (service.spec?.ports ?? [])
    .filter(({ protocol }) => protocol === "TCP")
    .map(({ name, port, appProtocol }) => ({
      id: `Service/${service.metadata.name}:${port}`,
      http2: isHttp2(readAppProtocol(appProtocol)),
      hasNames: false,
      hosts: [],
      hasTlsPolicy: hasTlsPolicy(service, name, context),
    }));
}

function backendTarget(backend: AnyBackend, context: ResolveContext): Target {
  const { spec = {}, metadata } = backend;
  const members = spec.priorityGroups?.flatMap(({ backendRefs }) =>
    backendRefs.flatMap(({ name }) => context.get(Kinds.AnyBackend, name)?.spec ?? []),
  ) ?? [spec];
  const hosts = members.flatMap(hostsOf).map((host) => host.replace(/^\[(.*)\]$/, "$1"));
  const type = typeOf(spec, hosts);
  return {
    id: `Backend/${metadata.name}`,
    type,
    http2: isHttp2(readAppProtocol(members[0]?.static?.appProtocol)),
    hasNames: hosts.some((host) => !canonicalIp(host)),
    hosts,
    hasTlsPolicy: type !== "forwardProxy" && type !== "lambda" && hasTlsPolicy(backend, undefined, context),
  };
}

function typeOf(spec: NonNullable<AnyBackend["spec"]>, hosts: string[]): BackendTraits["type"] {
  if (spec.dynamicForwardProxy) return "forwardProxy";
  if (spec.aws) return "lambda";
  return spec.ai && hosts.length > 1 ? "multipool" : undefined;
}

function hostsOf({ static: listed, ai, aws, gcp }: NonNullable<AnyBackend["spec"]>): string[] {
  if (listed) return (listed.hosts ?? []).map(({ host }) => host);
  if (gcp) return [gcp.host];
  if (!ai) return [URL.parse(aws?.lambda?.endpointURL ?? "")?.hostname ?? SOME_NAME];
  const members = [
    ...(ai.llm ? [ai.llm] : []),
    ...(ai.multipool?.priorities.flatMap(({ pool = [] }) => pool) ?? []),
    ...(ai.priorityGroups?.flatMap(({ providers = [] }) => providers) ?? []),
  ];
  return members.map((member) =>
    String(valueAt(member, "hostOverride", "host") ?? valueAt(member, "host") ?? SOME_NAME),
  );
}

/** `context.policy` would pass that policy's faults on to this one, and so to all of this one's other targets. */
function hasTlsPolicy({ kind, metadata }: Resource, section: string | undefined, context: ResolveContext): boolean {
  return tlsPoliciesOn(context.list(Kinds.BackendTLSPolicy), `${kind}/${metadata.name}`).some(({ spec }) =>
    spec.targetRefs.some((ref) => ref.name === metadata.name && (ref.sectionName ?? section) === section),
  );
}

const tlsPoliciesOn = indexBy<BackendTLSPolicy>(({ spec }) =>
  spec.targetRefs.map(({ kind, name }) => `${kind}/${name}`),
);
