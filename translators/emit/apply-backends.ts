import { create } from "@bufbuild/protobuf";
import { type Any, durationFromMs } from "@bufbuild/protobuf/wkt";
import {
  DirectResponseActionSchema,
  type Route,
  type RouteAction,
  RouteAction_ClusterNotFoundResponseCode,
  RouteAction_UpgradeConfigSchema,
  RouteActionSchema,
  type WeightedCluster_ClusterWeight,
  WeightedClusterSchema,
} from "../../schemas/generated/proto/envoy/config/route/v3/route_components_pb.js";
import type { RouteTarget } from "../sdk/plugin.js";

/** One share of a route's traffic. */
export interface WeightedBackend {
  /** `undefined` for a backend that was refused. Its share gets 500. */
  target: RouteTarget | undefined;
  /** The default is 1. */
  weight?: number;
  /** Header changes for this share alone. */
  headers?: Pick<
    WeightedCluster_ClusterWeight,
    "requestHeadersToAdd" | "requestHeadersToRemove" | "responseHeadersToAdd" | "responseHeadersToRemove"
  >;
}

/** No cluster has this name, and that is what makes Envoy answer 500 for one share. */
const NO_CLUSTER = "invalid_backend";

/** What Envoy applies to a route that sets nothing. */
export const ENVOY_DEFAULTS = { timeoutMs: 15_000, idleTimeoutMs: 300_000, maxBodyBytes: 1024 * 1024 };

/**
 * A copy of the route that sends its requests to the backends, or answers 500 if none can take them. The route takes
 * the largest timeouts and body limit that its backends ask for, but whatever it already sets wins.
 */
export function applyBackends(route: Route, backends: readonly WeightedBackend[]): Route {
  const given = route.action.case === "route" ? route.action.value : create(RouteActionSchema);
  const weighted = backends.filter(({ weight }) => weight !== 0);
  const shares = given.hostRewriteSpecifier.case ? weighted.map(withoutClientHostFilters) : weighted;
  const targets = shares.flatMap(({ target }) => target ?? []);
  if (targets.length === 0) return copyWith(route, { action: directResponse(500) });

  const only = shares.length === 1 && !shares[0]?.headers ? targets[0] : undefined;
  const duration = (ms: number | undefined) => (ms === undefined ? undefined : durationFromMs(ms));
  const action = copyWith(given, {
    clusterSpecifier: only ? { case: "cluster", value: only.cluster } : weightedClusters(shares),
    clusterNotFoundResponseCode: RouteAction_ClusterNotFoundResponseCode.INTERNAL_SERVER_ERROR,
    timeout: given.timeout ?? duration(largest(targets, "timeoutMs")),
    idleTimeout: given.idleTimeout ?? duration(largest(targets, "idleTimeoutMs")),
    upgradeConfigs: withUpgrades(given, targets),
  });
  const maxBodyBytes = largest(targets, "maxBodyBytes");
  return copyWith(route, {
    action: { case: "route", value: action },
    typedPerFilterConfig: { ...only?.filterConfig, ...route.typedPerFilterConfig },
    requestBodyBufferLimit: route.requestBodyBufferLimit ?? (maxBodyBytes ? BigInt(maxBodyBytes) : undefined),
  });
}

function withoutClientHostFilters(share: WeightedBackend): WeightedBackend {
  const { target } = share;
  if (!target?.clientHostFilters) return share;
  const kept = Object.entries(target.filterConfig ?? {}).filter(([name]) => !target.clientHostFilters?.includes(name));
  return { ...share, target: { ...target, filterConfig: Object.fromEntries(kept) } };
}

function weightedClusters(shares: readonly WeightedBackend[]): RouteAction["clusterSpecifier"] {
  const clusters = shares.map(({ target, weight = 1, headers }) => ({
    name: target?.cluster ?? NO_CLUSTER,
    weight,
    typedPerFilterConfig: target?.filterConfig,
    ...headers,
  }));
  return { case: "weightedClusters", value: create(WeightedClusterSchema, { clusters }) };
}

/** `undefined` if no target sets the limit. 0 means none, and so is the largest. */
function largest(targets: readonly RouteTarget[], limit: keyof typeof ENVOY_DEFAULTS): number | undefined {
  if (targets.every((target) => target[limit] === undefined)) return undefined;
  const values = targets.map((target) => target[limit] ?? ENVOY_DEFAULTS[limit]);
  return values.includes(0) ? 0 : Math.max(...values);
}

function withUpgrades({ upgradeConfigs }: RouteAction, targets: readonly RouteTarget[]): RouteAction["upgradeConfigs"] {
  const wanted = new Set(targets.flatMap(({ upgrades = [] }) => upgrades));
  for (const { upgradeType } of upgradeConfigs) wanted.delete(upgradeType);
  return [
    ...upgradeConfigs,
    ...[...wanted].map((upgradeType) => create(RouteAction_UpgradeConfigSchema, { upgradeType })),
  ];
}

/** On Node 20, a literal that starts with a spread and then adds a field is several times slower than this. */
function copyWith<T extends object>(message: T, changes: Partial<T>): T {
  return Object.assign({}, message, changes);
}

/** The per-filter config of a route and of each of its shares, by filter name. */
export function filterConfigsOf({ typedPerFilterConfig, action }: Route): [string, Any][] {
  const specifier = action.case === "route" ? action.value.clusterSpecifier : undefined;
  const shares = specifier?.case === "weightedClusters" ? specifier.value.clusters : [];
  return Object.entries(typedPerFilterConfig).concat(
    shares.flatMap((share) => Object.entries(share.typedPerFilterConfig)),
  );
}

export function directResponse(status: number): Route["action"] {
  return { case: "directResponse", value: create(DirectResponseActionSchema, { status }) };
}
