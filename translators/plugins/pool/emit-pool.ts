import { create, type MessageInitShape } from "@bufbuild/protobuf";
import type { Any } from "@bufbuild/protobuf/wkt";
import {
  type Cluster,
  Cluster_DiscoveryType,
  Cluster_LbPolicy,
  ClusterSchema,
  type LoadBalancingPolicy,
  LoadBalancingPolicySchema,
} from "../../../schemas/generated/proto/envoy/config/cluster/v3/cluster_pb.js";
import type { RetryPolicySchema } from "../../../schemas/generated/proto/envoy/config/route/v3/route_components_pb.js";
import type { HttpFilter } from "../../../schemas/generated/proto/envoy/extensions/filters/network/http_connection_manager/v3/http_connection_manager_pb.js";
import { LeastRequestSchema } from "../../../schemas/generated/proto/envoy/extensions/load_balancing_policies/least_request/v3/least_request_pb.js";
import { OverrideHostSchema } from "../../../schemas/generated/proto/envoy/extensions/load_balancing_policies/override_host/v3/override_host_pb.js";
import {
  Subset_LbSubsetSelector_LbSubsetSelectorFallbackPolicy as SelectorFallback,
  Subset_LbSubsetFallbackPolicy as SubsetFallback,
  SubsetSchema,
} from "../../../schemas/generated/proto/envoy/extensions/load_balancing_policies/subset/v3/subset_pb.js";
import { PreviousHostsPredicateSchema } from "../../../schemas/generated/proto/envoy/extensions/retry/host/previous_hosts/v3/previous_hosts_pb.js";
import {
  addressGuardFilters,
  closeIdleFirst,
  clusterLimits,
  edsCluster,
  extProcEdsCluster,
  httpOptions,
  ipLoadAssignment,
  PROCESSOR_CLUSTER,
  pack,
  processorCluster,
  seconds,
  typedConfig,
} from "../../envoy/index.js";
import { DEFAULT_OPTIONS, type Emitted, type ResolvedOptions } from "../../sdk/index.js";
import { metersRequests } from "../llm/token-counting.js";
import { podFilters } from "./attempt-filters.js";
import type { FallbackConfig } from "./fallback-config.js";
import { pickerObjects } from "./picker-objects.js";
import { DESTINATION, LB_NAMESPACE, NO_PICK, SERVED } from "./picker-protocol.js";
import type { PoolModel } from "./resolve-pool.js";
import { spillCluster } from "./spill-cluster.js";

/** Under `override_host`, how many further endpoints Envoy tries when one cannot be reached. */
export const POOL_RETRIES = 2;

/** The options that a picker in its own Deployment must share with the translation, and its flags for them. */
const PICKER_FLAGS = [
  ["maxBodyBytes", "--max-body-bytes"],
  ["undeclaredModels", "--undeclared-models"],
  ["destinationHeader", "--destination-header"],
] as const;

export function pickerClusterName({ id, picker }: PoolModel): string {
  return picker.type === "hosted" ? PROCESSOR_CLUSTER : `picker_${id}`;
}

export function emitPool(model: PoolModel, options: ResolvedOptions, fallback?: FallbackConfig): Emitted {
  const { id, picker, endpoints, settings, policy } = model;
  const clusters = [endpoints ? overrideHostCluster(model, options) : originalDestinationCluster(model, options)];
  if (policy && fallback) clusters.push(spillCluster(model, policy, fallback, options));
  const assignments = endpoints ? [ipLoadAssignment(id, endpoints)] : [];
  if (picker.type === "hosted" || metersRequests(options) || policy?.formats || fallback)
    clusters.push(processorCluster(options));
  if (picker.type !== "hosted") {
    const name = pickerClusterName(model);
    const cluster = extProcEdsCluster({ name, tls: picker.tls }, options);
    const checks = (model.failOpen || fallback) && healthChecks();
    clusters.push({ ...cluster, ...checks });
    assignments.push(ipLoadAssignment(name, picker.endpoints));
  }
  return {
    clusters,
    // Kubernetes chooses the Pods' addresses. Where a picker could name any other, the cluster has a guard of its own.
    // The picker's own endpoints have been checked.
    trustedClusters: clusters.map(({ name }) => name),
    endpoints: assignments,
    processor: { ...(settings && { pools: [settings] }), ...(fallback && { spillingPools: [id] }) },
    kubernetes: picker.type === "deployed" ? pickerObjects(picker.owner, withPickerFlags(options)) : [],
  };
}

/**
 * In full-duplex mode Envoy cannot fail open once a body has begun, and a connection is refused later than that. With
 * no healthy picker, the stream fails at the headers.
 */
function healthChecks(): Pick<Cluster, "healthChecks" | "commonLbConfig" | "ignoreHealthOnHostRemoval"> {
  const interval = seconds(0.5);
  const { healthChecks, commonLbConfig } = create(ClusterSchema, {
    healthChecks: [
      {
        healthChecker: { case: "tcpHealthCheck", value: {} },
        interval,
        noTrafficInterval: interval,
        timeout: seconds(2),
        unhealthyThreshold: 1,
        healthyThreshold: 1,
      },
    ],
    commonLbConfig: { healthyPanicThreshold: { value: 0 } },
  });
  return { healthChecks, commonLbConfig, ignoreHealthOnHostRemoval: true };
}

function withPickerFlags(options: ResolvedOptions): ResolvedOptions {
  const flags = PICKER_FLAGS.flatMap(([key, flag]) =>
    options[key] === DEFAULT_OPTIONS[key] ? [] : [flag, String(options[key])],
  );
  return { ...options, pickerArgs: [...flags, ...options.pickerArgs] };
}

/** Both kinds of cluster read the pick from dynamic metadata alone, as a client cannot write that. */
function lbMetadata(key: string) {
  return { key: LB_NAMESPACE, path: [{ segment: { case: "key" as const, value: key } }] };
}

/** With a fallback, the filters are those of `spillCluster`. */
function ownFilters({ id, policy }: PoolModel, options: ResolvedOptions): HttpFilter[] {
  return policy && !policy.fallback ? podFilters(id, policy, options) : [];
}

function originalDestinationCluster(model: PoolModel, options: ResolvedOptions): Cluster {
  const { id, http2, guardExceptions } = model;
  const guard =
    guardExceptions && addressGuardFilters({ ...options, allowCidrs: [...options.allowCidrs, ...guardExceptions] });
  const filters = [...(guard ?? []), ...ownFilters(model, options)];
  return create(ClusterSchema, {
    name: id,
    ...clusterLimits(options),
    clusterDiscoveryType: { case: "type", value: Cluster_DiscoveryType.ORIGINAL_DST },
    lbPolicy: Cluster_LbPolicy.CLUSTER_PROVIDED,
    lbConfig: { case: "originalDstLbConfig", value: { metadataKey: lbMetadata(DESTINATION) } },
    typedExtensionProtocolOptions: httpOptions({ http2, filters, more: closeIdleFirst() }),
  });
}

function overrideHostCluster(model: PoolModel, options: ResolvedOptions): Cluster {
  const { id, http2, policy, failOpen } = model;
  const leastRequest = balancingPolicy("least_request", pack(LeastRequestSchema));
  const overrideHost = pack(OverrideHostSchema, {
    overrideHostSources: [{ metadata: lbMetadata(DESTINATION) }],
    selectedHostKey: lbMetadata(SERVED),
    fallbackPolicy: policy?.fallback ? withoutPick(failOpen, leastRequest) : leastRequest,
  });
  const more = { ...closeIdleFirst(), retryPolicy: retryPolicy() };
  return {
    ...edsCluster({ name: id, http: { http2, filters: ownFilters(model, options), more } }, options),
    loadBalancingPolicy: balancingPolicy("override_host", overrideHost),
  };
}

/**
 * Offers no Pod, so that the request spills. No Pod is in any subset. A pool that fails open still gets a Pod while its
 * picker is down, which is when the metadata lacks the picker's reason for making no pick.
 */
function withoutPick(failOpen: boolean, subsetLbPolicy: LoadBalancingPolicy): LoadBalancingPolicy {
  const subset = pack(SubsetSchema, {
    fallbackPolicy: failOpen ? SubsetFallback.ANY_ENDPOINT : SubsetFallback.NO_FALLBACK,
    subsetSelectors: [{ keys: [NO_PICK], fallbackPolicy: SelectorFallback.NO_FALLBACK }],
    subsetLbPolicy,
  });
  return balancingPolicy("subset", subset);
}

function balancingPolicy(name: string, typedConfig: Any): LoadBalancingPolicy {
  return create(LoadBalancingPolicySchema, {
    policies: [{ typedExtensionConfig: { name: `envoy.load_balancing_policies.${name}`, typedConfig } }],
  });
}

/** A request goes to a second server only if the first cannot have read it, or it might be run twice. */
function retryPolicy(): MessageInitShape<typeof RetryPolicySchema> {
  return {
    retryOn: "connect-failure,refused-stream,reset-before-request",
    numRetries: POOL_RETRIES,
    retryHostPredicate: [
      { name: "envoy.retry_host_predicates.previous_hosts", configType: typedConfig(PreviousHostsPredicateSchema) },
    ],
    hostSelectionRetryMaxAttempts: 10n,
  };
}
