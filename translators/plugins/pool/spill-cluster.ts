import { create, type MessageInitShape } from "@bufbuild/protobuf";
import {
  type Cluster,
  Cluster_LbPolicy,
  ClusterSchema,
} from "../../../schemas/generated/proto/envoy/config/cluster/v3/cluster_pb.js";
import type { RetryPolicySchema } from "../../../schemas/generated/proto/envoy/config/route/v3/route_components_pb.js";
import { ClusterConfigSchema } from "../../../schemas/generated/proto/envoy/extensions/clusters/composite/v3/cluster_pb.js";
import { addressGuardFilters, clusterLimits, httpOptions, pack, seconds } from "../../envoy/index.js";
import type { ResolvedOptions } from "../../sdk/index.js";
import { SPILL_CLUSTER_PREFIX } from "../llm/wire.js";
import { podAndFallbackFilters, REPLY_HEADER } from "./attempt-filters.js";
import type { FallbackConfig } from "./fallback-config.js";
import type { PoolPolicy } from "./resolve-policy.js";
import type { PoolModel } from "./resolve-pool.js";

export const spillClusterName = (pool: string) => SPILL_CLUSTER_PREFIX + pool;

/**
 * The cluster that the routes of a pool with a fallback name. Its first attempt goes to the Pods and the others to the
 * fallback. Where the Pods' cluster has no host to offer, as without a pick, the first goes to the fallback too.
 */
export function spillCluster(
  model: PoolModel,
  policy: PoolPolicy,
  fallback: FallbackConfig,
  options: ResolvedOptions,
): Cluster {
  const { id, loopbackPods } = model;
  const retries = retryPolicy(policy.fallback?.statusCodes ?? [], fallback);
  const clusters = [id, ...Array<string>(retries.numRetries).fill(fallback.cluster)].map((name) => ({ name }));
  const filters = [
    ...addressGuardFilters(options, loopbackPods),
    ...podAndFallbackFilters(model, policy, fallback, options),
  ];
  return create(ClusterSchema, {
    name: spillClusterName(id),
    ...clusterLimits(options),
    clusterDiscoveryType: {
      case: "clusterType",
      value: { name: "envoy.clusters.composite", typedConfig: pack(ClusterConfigSchema, { clusters }) },
    },
    lbPolicy: Cluster_LbPolicy.CLUSTER_PROVIDED,
    typedExtensionProtocolOptions: httpOptions({
      filters,
      more: { retryPolicy: retries, outlierDetection: fallback.outlierDetection },
    }),
  });
}

function retryPolicy(statusCodes: number[], { retryPolicy: own }: FallbackConfig) {
  const failures = (who: string, codes: number[]) =>
    ["5", ...codes].map((status) => startsWith(REPLY_HEADER, `${who}-${status}`));
  return {
    retryOn: "reset,connect-failure,refused-stream,retriable-headers",
    numRetries: own?.numRetries ?? 1,
    retriableHeaders: [
      ...failures("pod", [...new Set([429, ...statusCodes])]),
      ...(own ? [...failures("member", own.retriableStatusCodes), ...own.retriableHeaders] : []),
    ],
    // No provider takes gRPC, and Envoy would keep a stream's messages in order to send them again.
    retriableRequestHeaders: [
      { ...startsWith("content-type", "application/grpc"), invertMatch: true, treatMissingHeaderAsEmpty: true },
    ],
    // The next attempt is for another server, so there is little to wait for.
    retryBackOff: { baseInterval: seconds(0.001), maxInterval: seconds(0.01) },
    retryPriority: own?.retryPriority,
    retryHostPredicate: own?.retryHostPredicate,
    hostSelectionRetryMaxAttempts: own?.hostSelectionRetryMaxAttempts,
  } satisfies MessageInitShape<typeof RetryPolicySchema>;
}

function startsWith(name: string, value: string) {
  return {
    name,
    headerMatchSpecifier: { case: "stringMatch", value: { matchPattern: { case: "prefix", value } } },
  } as const;
}
