import { clone } from "@bufbuild/protobuf";
import type { Any } from "@bufbuild/protobuf/wkt";
import { type Cluster, ClusterSchema } from "../../schemas/generated/proto/envoy/config/cluster/v3/cluster_pb.js";
import { type Route, RouteSchema } from "../../schemas/generated/proto/envoy/config/route/v3/route_components_pb.js";
import { CompositePerRouteSchema } from "../../schemas/generated/proto/envoy/extensions/filters/http/composite/v3/composite_pb.js";
import { LocalRateLimitSchema } from "../../schemas/generated/proto/envoy/extensions/filters/http/local_ratelimit/v3/local_rate_limit_pb.js";
import { RBACPerRouteSchema } from "../../schemas/generated/proto/envoy/extensions/filters/http/rbac/v3/rbac_pb.js";
import { runInSlot } from "../envoy/filter-slot.js";
import { enableFilter, pack, seconds } from "../envoy/typed.js";
import { mergeModels } from "../resolve/policies-in-force.js";
import { blamePlugin } from "../resolve/resolve-object.js";
import type { PolicyId } from "../resolve/scope.js";
import { groupBy } from "../sdk/collections.js";
import type { ResolvedOptions } from "../sdk/options.js";
import type { FilterStage } from "../sdk/plugin.js";
import type { PolicyPlugin, RouteChanges } from "../sdk/policy-plugin.js";
import { type Guard, isGuard, isStamp, NO_STAMP, stampConfig } from "./guard-stamps.js";

/** A sound policy. It is the same object for as long as its model stays the same. */
export interface SoundPolicy {
  key: string;
  plugin: PolicyPlugin;
  model: unknown;
  /** What it would do to a route by itself. */
  changes: RouteChanges;
}

/** What all the policies in force do to a route. */
export interface RouteEffect {
  filterConfig: Record<string, Any>;
  edits: ((route: Route) => void)[];
}

const placed = new WeakMap<SoundPolicy, Map<string, SoundPolicy>>();

/** A policy as it applies at one level of a Gateway, or on one target. It too stays the same object. */
export function atPlace(policy: SoundPolicy, { level, target }: PolicyId, options: ResolvedOptions): SoundPolicy {
  const { plugin } = policy;
  const place = target ?? (plugin.atLevel && level);
  if (!place) return policy;
  const known = placed.get(policy) ?? new Map<string, SoundPolicy>();
  placed.set(policy, known);
  const found =
    known.get(place) ??
    blamePlugin(plugin, () => {
      const leveled = level && plugin.atLevel ? plugin.atLevel(policy.model, level) : policy.model;
      const model = target ? plugin.atTarget?.(leveled, target) : leveled;
      const key = target ? `${policy.key}/${target}` : policy.key;
      return { key, plugin, model, changes: plugin.applyToRoute?.(model, options) ?? {} };
    });
  known.set(place, found);
  return found;
}

/** The stages of a policy plugin's listener filters, by name. */
export type FilterStages = ReadonlyMap<string, FilterStage>;

/** Throws for a result of `applyToRoute` that Envoy would accept, and that would leave the policy's targets unguarded. */
export function checkChanges(changes: RouteChanges, stages: FilterStages): RouteChanges {
  const stray = Object.keys(changes).find((key) => key !== "filterConfig" && key !== "edit");
  if (stray) throw new Error(`applyToRoute gave "${stray}"; give only filterConfig and edit`);
  for (const [name, config] of Object.entries(changes.filterConfig ?? {})) {
    if (!stages.has(name)) throw new Error(`applyToRoute gave config to "${name}"; list that filter in filters`);
    // Such a filter works from its listener config, and so on every route of the table.
    if (isSameConfig(enableFilter(), config))
      throw new Error(`"${name}" is not idle without config; put it in a filterSlot`);
  }
  return changes;
}

/** Combines policies, which are in order of precedence. */
export function routeEffect(
  policies: readonly SoundPolicy[],
  stagesOf: (plugin: PolicyPlugin) => FilterStages,
  options: ResolvedOptions,
): RouteEffect {
  const effect: RouteEffect = { filterConfig: {}, edits: [] };
  const guards: Guard[] = [];
  for (const [plugin, ofKind] of groupBy(policies, ({ plugin }) => [plugin])) {
    const stages = stagesOf(plugin);
    const { filterConfig = {}, edit } = blamePlugin(plugin, () =>
      checkUnshared(checkChanges(mergedChanges(plugin, ofKind, options), stages), effect),
    );
    if (edit) effect.edits.push((route) => blamePlugin(plugin, () => edit(route)));
    for (const [name, config] of Object.entries(filterConfig)) {
      const behind = ofKind.filter(({ changes }) => changes.filterConfig?.[name]);
      effect.filterConfig[name] = config;
      const stage = stages.get(name);
      if (stage && isGuard({ stage }))
        guards.push({ name, stage, policies: [...new Set(behind.map(({ key }) => key))] });
    }
  }
  Object.assign(effect.filterConfig, stampConfig(guards, options));
  return effect;
}

/** A route has one config for a filter, so one kind of policy would take the place of another. */
function checkUnshared(changes: RouteChanges, { filterConfig: taken }: RouteEffect): RouteChanges {
  for (const [name, config] of Object.entries(changes.filterConfig ?? {})) {
    if (name in taken && !isSameConfig(taken[name], config))
      throw new Error(`another kind of policy gives config to "${name}" too; give the filter a name of its own`);
  }
  return changes;
}

function mergedChanges(plugin: PolicyPlugin, policies: readonly SoundPolicy[], options: ResolvedOptions): RouteChanges {
  if (policies.length === 1) return policies[0]?.changes ?? {};
  return (
    plugin.applyToRoute?.(
      mergeModels(
        plugin,
        policies.map(({ model }) => model),
      ),
      options,
    ) ?? {}
  );
}

/** A copy of the route under its policies. It leaves out the config that it inherits from its virtual host. */
export function applyEffect(
  route: Route,
  { filterConfig, edits }: RouteEffect,
  inherited: Record<string, Any> = {},
): Route {
  const copy = edits.length > 0 ? clone(RouteSchema, route) : { ...route };
  const own = Object.entries(filterConfig).filter(([name, config]) => !isSameConfig(inherited[name], config));
  const lifted = Object.entries(inherited).flatMap(([name, config]) => {
    const idle = name in filterConfig ? undefined : idleConfig(name, config);
    return idle ? [[name, idle]] : [];
  });
  copy.typedPerFilterConfig = { ...route.typedPerFilterConfig, ...Object.fromEntries([...own, ...lifted]) };
  for (const edit of edits) edit(copy);
  return copy;
}

/**
 * The types for which Envoy takes only the most specific config, each with the config that idles its filter. Other
 * filters add up the config of a route and its virtual host, which would bring back a policy that was overridden.
 */
const IDLE_CONFIG = new Map<string, Any>([
  [CompositePerRouteSchema.typeName, runInSlot()],
  [RBACPerRouteSchema.typeName, pack(RBACPerRouteSchema)],
  // Envoy wants a bucket on every route, even though no request is counted while `filterEnabled` is unset.
  [
    LocalRateLimitSchema.typeName,
    pack(LocalRateLimitSchema, { statPrefix: "none", tokenBucket: { maxTokens: 1, fillInterval: seconds(1) } }),
  ],
]);

function idleConfig(name: string, config: Any): Any | undefined {
  return isStamp(name) ? NO_STAMP : IDLE_CONFIG.get(typeOf(config));
}

/** The part of a listener's config that its virtual hosts can hold. Its routes then share one copy, and one rate limit. */
export function inheritableConfig({ filterConfig }: RouteEffect): Record<string, Any> {
  const entries = Object.entries(filterConfig);
  return Object.fromEntries(entries.filter(([name, config]) => idleConfig(name, config)));
}

/** A copy of a backend's cluster under its policies. */
export function applyToCluster(cluster: Cluster, policies: readonly SoundPolicy[], options: ResolvedOptions): Cluster {
  const byPlugin = groupBy(policies, ({ plugin }) => (plugin.applyToCluster ? [plugin] : []));
  const copy = byPlugin.size > 0 ? clone(ClusterSchema, cluster) : cluster;
  for (const [plugin, ofKind] of byPlugin) {
    const models = ofKind.map(({ model }) => model);
    blamePlugin(plugin, () => plugin.applyToCluster?.(copy, mergeModels(plugin, models), options));
  }
  return copy;
}

function typeOf({ typeUrl }: Any): string {
  return typeUrl.slice(typeUrl.lastIndexOf("/") + 1);
}

function isSameConfig(a: Any | undefined, b: Any): boolean {
  return a === b || (a?.typeUrl === b.typeUrl && Buffer.compare(a.value, b.value) === 0);
}
