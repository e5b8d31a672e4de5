import { canonicalIp } from "./address.js";
import type { UpstreamHost, UpstreamTls } from "./host.js";

/** The TLS settings of one or more hosts. Envoy keeps a copy of the CA bundle for each context. */
export interface TlsContext extends UpstreamTls {
  /** Each host's own name is its SNI and, with `verify`, the name that its certificate must have. */
  byHostName?: boolean;
}

/** The fewest TLS contexts that serve the hosts of one cluster, each with its hosts. Plaintext hosts are left out. */
export function tlsContexts(hosts: readonly UpstreamHost[]): { context: TlsContext; hosts: UpstreamHost[] }[] {
  const secured = hosts.flatMap((host) => (host.tls ? { host, tls: withHostName(host.host, host.tls) } : []));
  const hasManyNames = new Set(secured.flatMap(({ tls }) => tls.sni ?? [])).size > 1;
  // A CA bundle is too long to go into the key of every host, and all client certificates print alike.
  const numbered = [...new Set<unknown>(secured.flatMap(({ tls }) => [tls.verify?.ca, tls.clientCertificate]))];
  const groups = new Map<string, { context: TlsContext; hosts: UpstreamHost[] }>();
  for (const { host, tls } of secured) {
    const context = (hasManyNames && contextByHostName(host.host, tls)) || tls;
    const key = JSON.stringify(context, (name, value) =>
      name === "ca" || name === "clientCertificate" ? numbered.indexOf(value) : value,
    );
    const group = groups.get(key) ?? { context, hosts: [] as UpstreamHost[] };
    group.hosts.push(host);
    groups.set(key, group);
  }
  return [...groups.values()];
}

function withHostName(host: string, tls: UpstreamTls): UpstreamTls {
  if (!tls.defaultsToHostName || canonicalIp(host)) return tls;
  const { sni = host.replace(/\.$/, ""), verify } = tls;
  const needsName = verify?.names.length === 0 && !verify.ca && !verify.caFile;
  return { ...tls, sni, verify: needsName ? { names: [{ type: "DNS", value: sni }] } : verify };
}

function contextByHostName(host: string, { sni, verify, ...others }: UpstreamTls): TlsContext | undefined {
  if (sni !== host) return undefined;
  if (!verify) return { ...others, byHostName: true };
  const [name, ...otherNames] = verify.names;
  const isOwnName = name?.type === "DNS" && name.value === host && otherNames.length === 0;
  return isOwnName
    ? { ...others, byHostName: true, verify: { ca: verify.ca, caFile: verify.caFile, names: [] } }
    : undefined;
}
