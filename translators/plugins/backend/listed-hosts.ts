// The checks of hosts that a Backend lists, whether as Static hosts, as providers or through its priority groups.
import {
  Code,
  isPort,
  type ResolveContext,
  type Resource,
  resolveHostName,
  tlsContexts,
  type UpstreamHost,
  type UpstreamTls,
  verifiedTls,
} from "../../sdk/index.js";

/** Envoy rebuilds the whole cluster for the DNS answer of each name. */
const MAX_HOSTS = 1000;
/** With the system's CA bundle, each costs Envoy about 200 KiB. */
const MAX_TLS_CONTEXTS = 256;

/** A host as a Backend writes it. */
export interface HostSpec {
  host: string;
  port: number;
  insecureSkipVerify?: boolean;
}

const TLS_PORTS_ANNOTATION = "envoy-backends/tls-ports";

const DEFAULT_TLS_PORTS = [443, 8443];

/** Which ports speak TLS, and the settings of the Backend's TLS policy. */
export interface HostTlsRules {
  ports: readonly number[];
  policy?: UpstreamTls;
}

/** From kgateway 2.1 on, the CRD takes any 32-bit number for a port. */
export function resolveListedHost(
  spec: HostSpec,
  field: string,
  tls: HostTlsRules,
  context: ResolveContext,
): UpstreamHost | undefined {
  const host = resolveHost(spec, field, tls, context);
  if (isPort(spec.port)) return host;
  return context.error(Code.InvalidValue, `${field}.port`, `${spec.port} is not a port; use 1 to 65535`);
}

/** The ports on which a Backend's hosts speak TLS. */
export function resolveTlsPorts(backend: Resource, context: ResolveContext): number[] {
  const annotation = backend.metadata.annotations?.[TLS_PORTS_ANNOTATION];
  if (annotation === undefined) return DEFAULT_TLS_PORTS;
  const items = annotation.split(/[\s,]+/).filter((item) => item !== "");
  if (!items.every((item) => /^\d+$/.test(item) && isPort(Number(item)))) {
    const message = `${TLS_PORTS_ANNOTATION} must list ports, as in "443,9443", or be "" for no TLS`;
    context.error(Code.InvalidValue, "metadata.annotations", message);
  }
  return items.map(Number);
}

/** Resolves a Static host or a `hostOverride` at `field`. A policy's settings win over the port. */
function resolveHost(
  spec: HostSpec,
  field: string,
  { ports, policy }: HostTlsRules,
  context: ResolveContext,
): UpstreamHost | undefined {
  const { port, insecureSkipVerify } = spec;
  const host = resolveHostName(spec.host, `${field}.host`, context);
  if (host === undefined) return undefined;
  const tls = policy ?? (ports.includes(port) ? verifiedTls(host) : undefined);
  if (tls) {
    const { verify, ...unverified } = tls;
    return { host, port, tls: insecureSkipVerify ? unverified : tls };
  }
  if (insecureSkipVerify) {
    const message = `has no effect, as port ${port} is plaintext; for TLS, list the port in the annotation ${TLS_PORTS_ANNOTATION}`;
    context.warn(Code.IgnoredField, `${field}.insecureSkipVerify`, message);
  }
  return { host, port };
}

export function checkHostCount(count: number, field: string, context: ResolveContext): boolean {
  if (count <= MAX_HOSTS) return true;
  const message = `${count} hosts are more than the limit of ${MAX_HOSTS}; list a name that resolves to them, or use a Service`;
  context.error(Code.TooLarge, field, message);
  return false;
}

export function checkTlsContexts(
  hosts: readonly UpstreamHost[],
  field: string,
  context: ResolveContext,
  limit = MAX_TLS_CONTEXTS,
): void {
  const count = tlsContexts(hosts).length;
  if (count <= limit) return;
  const message = `the hosts need ${count} TLS contexts, and the limit is ${limit}; each IP address needs its own, so list DNS names or attach a BackendTLSPolicy`;
  context.error(Code.TooLarge, field, message);
}
