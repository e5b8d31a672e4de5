import { createHash } from "node:crypto";
import { create } from "@bufbuild/protobuf";
import {
  Cluster_DnsLookupFamily,
  Cluster_LbPolicy,
  ClusterSchema,
} from "../../../../schemas/generated/proto/envoy/config/cluster/v3/cluster_pb.js";
import { ClusterConfigSchema } from "../../../../schemas/generated/proto/envoy/extensions/clusters/dynamic_forward_proxy/v3/cluster_pb.js";
import { DnsCacheConfigSchema } from "../../../../schemas/generated/proto/envoy/extensions/common/dynamic_forward_proxy/v3/dns_cache_pb.js";
import { FilterConfigSchema } from "../../../../schemas/generated/proto/envoy/extensions/filters/http/dynamic_forward_proxy/v3/dynamic_forward_proxy_pb.js";
import {
  closeIdleFirst,
  clusterLimits,
  enableFilter,
  httpFilter,
  httpOptions,
  intern,
  pack,
  upstreamTlsSocket,
} from "../../../envoy/index.js";
import {
  type Emitted,
  type ResolvedOptions,
  type RouteTarget,
  refusedRanges,
  type StagedFilter,
} from "../../../sdk/index.js";

const FILTER = "envoy.filters.http.dynamic_forward_proxy";
/** Past this, a new host gets 503. Envoy copies its list of hosts for each new one, which takes 4 ms at this size. */
const MAX_CACHED_HOSTS = 4096;

export function emitForwardProxy(name: string, tls: boolean, options: ResolvedOptions): Emitted {
  const typedConfig = intern([FILTER, options.allowCidrs, options.dnsLookupFamily, options.maxBackendRequests], () =>
    pack(ClusterConfigSchema, { clusterImplementationSpecifier: dnsCache(options) }),
  );
  const cluster = create(ClusterSchema, {
    name,
    ...clusterLimits(options),
    lbPolicy: Cluster_LbPolicy.CLUSTER_PROVIDED,
    clusterDiscoveryType: { case: "clusterType", value: { name: "envoy.clusters.dynamic_forward_proxy", typedConfig } },
    // The name to verify is the request's host. Envoy demands both settings even of a plaintext cluster.
    typedExtensionProtocolOptions: httpOptions({
      more: { ...closeIdleFirst(), upstreamHttpProtocolOptions: { autoSni: true, autoSanValidation: true } },
    }),
    // Before 1.40, Envoy could offer one host's TLS session to another.
    transportSocket: tls ? upstreamTlsSocket({ verify: { names: [] } }, { resumeSessions: false }, options) : undefined,
  });
  // Its DNS cache does the address guard's work.
  return { clusters: [cluster], trustedClusters: [name] };
}

/** The filter resolves the client's Host. A rewritten one is resolved by the cluster, through the same cache. */
export function forwardProxyRoute(cluster: string): RouteTarget {
  return { cluster, filterConfig: { [FILTER]: enableFilter() }, clientHostFilters: [FILTER] };
}

export function forwardProxyFilter(options: ResolvedOptions): StagedFilter {
  return {
    stage: "OutAuth",
    filter: httpFilter(FILTER, FilterConfigSchema, { implementationSpecifier: dnsCache(options) }),
  };
}

/** The filter and every cluster share one cache. It drops refused addresses from each answer, so no name hides one. */
function dnsCache({ allowCidrs, dnsLookupFamily, maxBackendRequests }: ResolvedOptions) {
  const ranges = refusedRanges(allowCidrs).map(({ ip, prefixLength }) => ({
    addressPrefix: ip,
    prefixLen: prefixLength,
  }));
  const settings = {
    dnsLookupFamily: Cluster_DnsLookupFamily[dnsLookupFamily],
    resolvedAddressFilter: ranges.length > 0 ? { ranges } : undefined,
    maxHosts: MAX_CACHED_HOSTS,
    dnsCacheCircuitBreaker: { maxPendingRequests: maxBackendRequests },
  };
  // A running Envoy never forgets a cache, and rejects every listener that gives its name other settings.
  const digest = createHash("sha256").update(JSON.stringify(settings)).digest("hex").slice(0, 8);
  const value = create(DnsCacheConfigSchema, { name: `forward_proxy_${digest}`, ...settings });
  return { case: "dnsCacheConfig", value } as const;
}
