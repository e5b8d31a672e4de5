import { create, type MessageInitShape } from "@bufbuild/protobuf";
import { type Cluster, ClusterSchema } from "../../../../schemas/generated/proto/envoy/config/cluster/v3/cluster_pb.js";
import type { MatchPredicateSchema } from "../../../../schemas/generated/proto/envoy/config/common/matcher/v3/matcher_pb.js";
import { ClusterLoadAssignment_PolicySchema } from "../../../../schemas/generated/proto/envoy/config/endpoint/v3/endpoint_pb.js";
import type { RetryPolicySchema } from "../../../../schemas/generated/proto/envoy/config/route/v3/route_components_pb.js";
import { RoundRobinSchema } from "../../../../schemas/generated/proto/envoy/extensions/load_balancing_policies/round_robin/v3/round_robin_pb.js";
import {
  type ClusterHost,
  type HostClusterSettings,
  type HttpSettings,
  hostCluster,
  intern,
  pack,
} from "../../../envoy/index.js";
import { canonicalIp, type ResolvedOptions } from "../../../sdk/index.js";
import { ejectFailingHosts, retryElsewhere } from "../priorities.js";
import { EXCUSED_HEADER, type Excused } from "./wire.js";

/** Envoy's default of 140 would send part of a priority's load to the next as soon as a third of its hosts are out. */
const OVERPROVISIONING_PERCENT = 10_000;
/** So far above a stand-by's weight of 1 that the health of a priority with only stand-bys left rounds to 0. */
const MEMBER_WEIGHT = 10_000_000;
/** Few enough that their weight stays negligible beside `MEMBER_WEIGHT`. */
const MAX_STAND_BYS = 20;

type Predicate = MessageInitShape<typeof MatchPredicateSchema>;

/** Matches a reply in which each of these headers matches its regular expression. */
function replyWith(patterns: Record<string, string>): Predicate {
  const headers = Object.entries(patterns).map(([name, regex]) => {
    const value = { matchPattern: { case: "safeRegex", value: { regex } } } as const;
    return { name, headerMatchSpecifier: { case: "stringMatch", value } } as const;
  });
  return { rule: { case: "httpResponseHeadersMatch", value: { headers } } };
}

/** A number above 0, or a date. */
const SOME_TIME = "[^-]*[1-9].*";

const excused = (value: Excused, more = {}) => replyWith({ [EXCUSED_HEADER]: value, ...more });
const EXCUSES = [
  excused("any"),
  excused("429", { ":status": "429" }),
  excused("rest", { "retry-after": SOME_TIME }),
  excused("rest", { "retry-after-ms": SOME_TIME }),
];

const FAILURE: Predicate = {
  rule: {
    case: "andMatch",
    value: {
      rules: [
        replyWith({ ":status": "429|5.." }),
        { rule: { case: "notMatch", value: { rule: { case: "orMatch", value: { rules: EXCUSES } } } } },
      ],
    },
  },
};

/**
 * A cluster that moves a failed request to another member and then to the next priority, shares load by member, and
 * leaves out a host that keeps failing. `statusCodes` move a request too, but eject no host, as one client could cause them.
 */
export function failoverCluster(
  {
    name,
    pools,
    http,
    statusCodes = [],
  }: { name: string; pools: ClusterHost[][]; http: HttpSettings; statusCodes?: number[] },
  options: ResolvedOptions,
): Cluster {
  const picks = picksPerPriority(pools);
  const lap = Math.max(...pools.map((pool) => pool.length));
  const groups = pools.flatMap((pool, priority) => [
    ...pool.map((host, index) => ({
      priority,
      zone: `member-${priority}-${index}`,
      hosts: [{ weight: MEMBER_WEIGHT, ...host }],
    })),
    ...(picks > 1 ? standBys(pools, priority) : []),
  ]);
  // A retry policy on the route would also replay the requests of the Backends that share its rule.
  const retrying = intern(["failover", http, picks, pools.length, lap, statusCodes], () => ({
    ...http,
    more: {
      ...http.more,
      retryPolicy: retryPolicy(picks, pools.length, lap, statusCodes),
      outlierDetection: { errorMatcher: FAILURE },
    },
  }));
  const cluster = hostCluster({ name, groups, http: retrying }, options);
  const { policy, settings } = intern(["balancing"], balancing);
  if (cluster.loadAssignment) cluster.loadAssignment.policy = policy;
  return Object.assign(cluster, settings);
}

/**
 * Envoy has one number for all priorities, and tells addresses apart, not members. So it gets enough picks to reach
 * every member of the largest pool, and the processor passes over those that are not to become attempts. A member with
 * a name may have several addresses, and so be picked twice.
 */
export function picksPerPriority(pools: ClusterHost[][]): number {
  const picksFor = (pool: ClusterHost[]) =>
    pool.length > 1 && pool.some(({ host }) => !canonicalIp(host)) ? 2 * pool.length : pool.length;
  return Math.max(...pools.map(picksFor));
}

/**
 * Past the first priority, Envoy binds a request to one priority for all of its attempts there. If the priority's last
 * host is ejected between two of them, the request ends with "no healthy upstream", though later priorities are sound.
 * So such a priority also lists later members, in a locality with no weight, which Envoy uses only when no other is left.
 */
function standBys(pools: ClusterHost[][], priority: number): HostClusterSettings["groups"] {
  const hosts = pools
    .slice(priority + 1)
    .flat()
    .slice(0, MAX_STAND_BYS);
  return priority > 0 && hosts.length > 0 ? [{ priority, hosts }] : [];
}

function retryPolicy(
  picks: number,
  priorities: number,
  lap: number,
  statusCodes: number[],
): MessageInitShape<typeof RetryPolicySchema> {
  return {
    retryOn: "5xx,reset,connect-failure,retriable-status-codes",
    retriableStatusCodes: [...new Set([429, ...statusCodes])],
    numRetries: picks * priorities - 1,
    ...retryElsewhere(picks, lap),
  };
}

function balancing() {
  const { loadBalancingPolicy } = create(ClusterSchema, {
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
  });
  const policy = create(ClusterLoadAssignment_PolicySchema, {
    overprovisioningFactor: OVERPROVISIONING_PERCENT,
    weightedPriorityHealth: true,
  });
  return { policy, settings: { loadBalancingPolicy, ...ejectFailingHosts() } };
}
