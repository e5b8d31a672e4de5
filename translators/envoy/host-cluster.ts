import { create, type JsonObject } from "@bufbuild/protobuf";
import {
  type Cluster,
  Cluster_DiscoveryType,
  ClusterSchema,
} from "../../schemas/generated/proto/envoy/config/cluster/v3/cluster_pb.js";
import {
  type LbEndpoint,
  LbEndpointSchema,
} from "../../schemas/generated/proto/envoy/config/endpoint/v3/endpoint_components_pb.js";
import { DnsLookupFamily } from "../../schemas/generated/proto/envoy/extensions/clusters/common/dns/v3/dns_pb.js";
import { DnsClusterSchema } from "../../schemas/generated/proto/envoy/extensions/clusters/dns/v3/dns_cluster_pb.js";
import type { ResolvedOptions } from "../options.js";
import { authority, canonicalIp } from "../upstream/address.js";
import type { UpstreamHost } from "../upstream/host.js";
import { socketAddress } from "./address.js";
import { addressGuard } from "./address-guard.js";
import { type HttpSettings, httpOptions } from "./http-options.js";
import { intern } from "./intern.js";
import { pack, seconds } from "./typed.js";
import { upstreamTlsSocket } from "./upstream-tls.js";

export const CONNECT_TIMEOUT_SECONDS = 5;

export interface ClusterHost extends UpstreamHost {
  /** Endpoint metadata by namespace. */
  metadata?: Record<string, JsonObject>;
  weight?: number;
}

export interface HostCluster {
  name: string;
  /** Each becomes one locality, in this order. A group with a `zone` has weight 1, for locality-weighted balancing. */
  groups: { priority?: number; zone?: string; hosts: ClusterHost[] }[];
  http: HttpSettings;
  /**
   * Treats all addresses of the one host as one server, so that a new DNS answer drains no connection. The address
   * guard sees only the first of them, so this is for names that a Backend's author cannot choose.
   */
  logicalDns?: boolean;
}

/** A cluster of hosts that a Backend lists, each with its own TLS settings, behind the address guard. */
export function hostCluster({ name, groups, http, logicalDns }: HostCluster, options: ResolvedOptions): Cluster {
  const hosts = groups.flatMap((group) => group.hosts);
  const sockets = socketsOf(hosts, http, options);
  const labelled = sockets.transportSocketMatches !== undefined;
  return create(ClusterSchema, {
    name,
    connectTimeout: seconds(CONNECT_TIMEOUT_SECONDS),
    clusterDiscoveryType: discoveryType(hosts, logicalDns, options),
    loadAssignment: {
      clusterName: name,
      endpoints: groups.map(({ priority, zone, hosts }) => ({
        priority,
        ...(zone !== undefined && { locality: { zone }, loadBalancingWeight: 1 }),
        lbEndpoints: hosts.map((host) => lbEndpoint(host, labelled)),
      })),
    },
    typedExtensionProtocolOptions: httpOptions(http, addressGuard(options)),
    ...sockets,
  });
}

export function discoveryType(
  hosts: readonly { host: string }[],
  logicalDns: boolean | undefined,
  { dnsLookupFamily }: ResolvedOptions,
) {
  if (hosts.every(({ host }) => canonicalIp(host))) {
    return { case: "type", value: Cluster_DiscoveryType.STATIC } as const;
  }
  const typedConfig = intern(["DNS", dnsLookupFamily, logicalDns], () =>
    pack(DnsClusterSchema, {
      dnsLookupFamily: DnsLookupFamily[dnsLookupFamily],
      respectDnsTtl: true,
      allAddressesInSingleEndpoint: logicalDns,
    }),
  );
  return { case: "clusterType", value: { name: "envoy.cluster.dns", typedConfig } } as const;
}

/** One socket for the cluster if all hosts agree; otherwise one per TLS host, and plaintext for the rest. */
function socketsOf(hosts: ClusterHost[], http: HttpSettings, options: ResolvedOptions) {
  const first = hosts[0]?.tls;
  if (hosts.every(({ tls }) => JSON.stringify(tls) === JSON.stringify(first))) {
    return { transportSocket: first && upstreamTlsSocket(first, http, options) };
  }
  const byLabel = new Map(hosts.flatMap((host) => (host.tls ? [[socketLabel(host), host.tls] as const] : [])));
  return {
    transportSocketMatches: [...byLabel].map(([name, tls]) => ({
      name,
      match: { tls: name },
      transportSocket: upstreamTlsSocket(tls, http, options),
    })),
  };
}

function socketLabel({ host, port, tls }: UpstreamHost): string {
  return `${authority(host, port)}${tls?.verify ? "" : "-unverified"}`;
}

function lbEndpoint(host: ClusterHost, labelled: boolean): LbEndpoint {
  const label = labelled && host.tls ? { "envoy.transport_socket_match": { tls: socketLabel(host) } } : undefined;
  return create(LbEndpointSchema, {
    hostIdentifier: { case: "endpoint", value: { address: socketAddress(host.host, host.port), hostname: host.host } },
    loadBalancingWeight: host.weight,
    metadata: label || host.metadata ? { filterMetadata: Object.assign({}, host.metadata, label) } : undefined,
  });
}
