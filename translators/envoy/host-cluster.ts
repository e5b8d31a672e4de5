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
import { canonicalIp } from "../sdk/hosts/address.js";
import type { UpstreamHost } from "../sdk/hosts/host.js";
import { tlsContexts } from "../sdk/hosts/tls-contexts.js";
import type { ResolvedOptions } from "../sdk/options.js";
import { socketAddress } from "./address.js";
import { clusterLimits } from "./connections.js";
import { type HttpSettings, httpOptions } from "./http-options.js";
import { intern } from "./intern.js";
import { pack } from "./typed.js";
import { upstreamTlsSocket } from "./upstream-tls.js";

/** One host of a `hostCluster`. */
export interface ClusterHost extends UpstreamHost {
  /** Endpoint metadata by namespace. */
  metadata?: Record<string, JsonObject>;
  weight?: number;
}

/** The hosts of a `hostCluster`, and how Envoy speaks to them. */
export interface HostClusterSettings {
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

/** A cluster of hosts that a Backend lists, each with its own TLS settings. */
export function hostCluster(
  { name, groups, http, logicalDns }: HostClusterSettings,
  options: ResolvedOptions,
): Cluster {
  const hosts = groups.flatMap((group) => group.hosts);
  const { sockets, labels } = socketsOf(hosts, http, options);
  return create(ClusterSchema, {
    name,
    ...clusterLimits(options),
    clusterDiscoveryType: discoveryType(hosts, logicalDns, options),
    loadAssignment: {
      clusterName: name,
      endpoints: groups.map(({ priority, zone, hosts }) => ({
        priority,
        ...(zone !== undefined && { locality: { zone }, loadBalancingWeight: 1 }),
        lbEndpoints: hosts.map((host) => lbEndpoint(host, labels?.get(host))),
      })),
    },
    typedExtensionProtocolOptions: httpOptions(http),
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

/** One socket for the cluster if all hosts agree. Otherwise a label ties each TLS host to its own, and the rest get plaintext. */
function socketsOf(hosts: ClusterHost[], http: HttpSettings, options: ResolvedOptions) {
  const matches = tlsContexts(hosts).map(({ context, hosts }, index) => ({
    hosts,
    name: `tls-${index}`,
    transportSocket: upstreamTlsSocket(context, http, options),
  }));
  const [first] = matches;
  if (!first || first.hosts.length === hosts.length) return { sockets: { transportSocket: first?.transportSocket } };
  return {
    sockets: {
      transportSocketMatches: matches.map(({ name, transportSocket }) => ({
        name,
        match: { tls: name },
        transportSocket,
      })),
    },
    labels: new Map(matches.flatMap(({ hosts, name }) => hosts.map((host) => [host, name] as const))),
  };
}

function lbEndpoint(host: ClusterHost, socket: string | undefined): LbEndpoint {
  const label = socket ? { "envoy.transport_socket_match": { tls: socket } } : undefined;
  return create(LbEndpointSchema, {
    hostIdentifier: { case: "endpoint", value: { address: socketAddress(host.host, host.port), hostname: host.host } },
    loadBalancingWeight: host.weight,
    metadata: label || host.metadata ? { filterMetadata: Object.assign({}, host.metadata, label) } : undefined,
  });
}
