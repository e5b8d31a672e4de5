import { create, type MessageInitShape } from "@bufbuild/protobuf";
import { durationFromMs } from "@bufbuild/protobuf/wkt";
import { type Cluster, ClusterSchema } from "../../../schemas/generated/proto/envoy/config/cluster/v3/cluster_pb.js";
import type { MatchPredicateSchema } from "../../../schemas/generated/proto/envoy/config/common/matcher/v3/matcher_pb.js";
import { ClusterLoadAssignment_PolicySchema } from "../../../schemas/generated/proto/envoy/config/endpoint/v3/endpoint_pb.js";
import type { RetryPolicySchema } from "../../../schemas/generated/proto/envoy/config/route/v3/route_components_pb.js";
import { RoundRobinSchema } from "../../../schemas/generated/proto/envoy/extensions/load_balancing_policies/round_robin/v3/round_robin_pb.js";
import { PreviousHostsPredicateSchema } from "../../../schemas/generated/proto/envoy/extensions/retry/host/previous_hosts/v3/previous_hosts_pb.js";
import { PreviousPrioritiesConfigSchema } from "../../../schemas/generated/proto/envoy/extensions/retry/priority/previous_priorities/v3/previous_priorities_config_pb.js";
import type { HttpSettings } from "../../envoy/http-options.js";
import { pack, seconds, typedConfig } from "../../envoy/typed.js";
import type { ResolvedOptions } from "../../options.js";

/** Envoy's default of 140 would send part of a priority's load to the next as soon as a third of its hosts are out. */
const OVERPROVISIONING_PERCENT = 100_000;

const FAILURE: MessageInitShape<typeof MatchPredicateSchema> = {
  rule: {
    case: "httpResponseHeadersMatch",
    value: {
      headers: [
        {
          name: ":status",
          headerMatchSpecifier: {
            case: "stringMatch",
            value: { matchPattern: { case: "safeRegex", value: { regex: "429|5.." } } },
          },
        },
      ],
    },
  },
};

/**
 * The part of failover that lives in a cluster's HTTP options. A retry policy on the route would also replay the
 * requests of the Backends that share the rule.
 */
export function failoverHttp(poolSizes: number[], options: ResolvedOptions): HttpSettings["more"] {
  return { retryPolicy: retryPolicy(poolSizes, options), outlierDetection: { errorMatcher: FAILURE } };
}

function retryPolicy(poolSizes: number[], options: ResolvedOptions): MessageInitShape<typeof RetryPolicySchema> {
  const largest = Math.max(...poolSizes);
  const attempts = Math.min(largest, options.maxAttemptsPerPriority);
  return {
    retryOn: "5xx,reset,connect-failure,retriable-status-codes",
    retriableStatusCodes: [429],
    numRetries: attempts * poolSizes.length - 1,
    // The next attempt is for another server, so there is little to wait for.
    retryBackOff: { baseInterval: durationFromMs(5), maxInterval: durationFromMs(50) },
    retryPriority: {
      name: "envoy.retry_priorities.previous_priorities",
      configType: typedConfig(PreviousPrioritiesConfigSchema, { updateFrequency: attempts }),
    },
    retryHostPredicate: [
      { name: "envoy.retry_host_predicates.previous_hosts", configType: typedConfig(PreviousHostsPredicateSchema) },
    ],
    // Picks go round the pool, so one lap finds any untried member.
    hostSelectionRetryMaxAttempts: BigInt(largest),
  };
}

/** Makes a cluster with one locality per member share load by member, and leave out a host that keeps failing. */
export function withFailover(cluster: Cluster): Cluster {
  const { loadBalancingPolicy, outlierDetection } = create(ClusterSchema, {
    loadBalancingPolicy: {
      policies: [
        {
          typedExtensionConfig: {
            name: "envoy.load_balancing_policies.round_robin",
            // By locality, or a member with more DNS records would get more requests.
            typedConfig: pack(RoundRobinSchema, {
              localityLbConfig: { localityConfigSpecifier: { case: "localityWeightedLbConfig", value: {} } },
            }),
          },
        },
      ],
    },
    outlierDetection: {
      consecutive5xx: 5,
      interval: seconds(5),
      baseEjectionTime: seconds(30),
      // The default of 10 would eject nothing from a small cluster. If every host is out, Envoy uses them all.
      maxEjectionPercent: 100,
      enforcingSuccessRate: 0,
    },
  });
  const policy = create(ClusterLoadAssignment_PolicySchema, { overprovisioningFactor: OVERPROVISIONING_PERCENT });
  const loadAssignment = cluster.loadAssignment && { ...cluster.loadAssignment, policy };
  return { ...cluster, loadAssignment, loadBalancingPolicy, outlierDetection };
}
