import type { Any } from "@bufbuild/protobuf/wkt";
import type { Cluster } from "../../schemas/generated/proto/envoy/config/cluster/v3/cluster_pb.js";
import type { Route } from "../../schemas/generated/proto/envoy/config/route/v3/route_components_pb.js";
import type { GroupKind, Resource } from "../../schemas/resource.js";
import type { Condition } from "./conditions.js";
import type { ResolvedOptions } from "./options.js";
import type { Outcome, Plugin, PolicyKind, Resolver, StagedFilter } from "./plugin.js";

/** Where a policy is attached. `route` takes in its rules and their `ExtensionRef`s. */
export type PolicyLevel = "route" | "listener" | "gateway";

/**
 * The half of a policy plugin that finds mistakes. The translator reads `spec.targetRefs`, `spec.targetSelectors` and
 * the routes' `ExtensionRef`s, ranks the policies, and writes `status.ancestors`. While a policy has an error, all that
 * it targets answers 500.
 */
export interface PolicyResolver<T extends Resource = Resource, Model = unknown>
  extends Pick<Resolver<T, Model>, "resolve" | "reads">,
    GroupKind<T>,
    Pick<PolicyKind<Model>, "~model"> {
  /** The kinds that a policy may target: Gateway, HTTPRoute, or any kind of backend. */
  readonly attachesTo: readonly GroupKind[];

  /**
   * Combines two policies that apply to the same request or backend. From the highest, precedence goes by
   * `ExtensionRef`, rule, route, listener and Gateway, and then to the older. Without this hook the highest alone
   * applies, and a policy that loses on its own target is `Conflicted`.
   */
  merge?(higher: Model, lower: Model): Model;

  /**
   * For a kind whose policies add up across levels: the model of a policy where it is attached to a listener or a Gateway.
   * `resolve` gives that for a route. With this hook, a policy that is attached at several levels counts at each.
   */
  atLevel?(model: Model, level: PolicyLevel): Model;

  /**
   * For a kind that keeps something apart for each target, such as a counter: the model of a policy on one Gateway or
   * HTTPRoute. `target` is `KIND/NAME`, or `KIND/NAME/SECTION`. With this hook, a policy counts once for each target that
   * covers a request, and no `ExtensionRef` may name it, since a rule need not have a name.
   */
  atTarget?(model: Model, target: string): Model;

  /** The conditions under each ancestor. The default is one `Accepted` condition. */
  conditions?(outcome: Outcome): Condition[];
}

/** Teaches the translator one kind of policy. Every hook is pure, and changes only what it is told that it may. */
export interface PolicyPlugin<T extends Resource = Resource, Model = unknown>
  extends PolicyResolver<T, Model>,
    Pick<Plugin<T, Model>, "emit"> {
  /** What the merged policies of a Gateway and an HTTPRoute do to each route that they cover. */
  applyToRoute?(model: Model, options: ResolvedOptions): RouteChanges;

  /** Changes a copy of a backend's cluster, for the merged policies of that backend. */
  applyToCluster?(cluster: Cluster, model: Model, options: ResolvedOptions): void;

  /**
   * The listener filters that any policy of the kind may need. Each must do nothing until `applyToRoute` gives it
   * config, since it also runs on other routes. `filterSlot` makes any filter so.
   */
  filters?(options: ResolvedOptions): StagedFilter[];
}

/** What a policy does to a route. */
export interface RouteChanges {
  /** Per-route config by filter name. */
  filterConfig?: Record<string, Any>;
  /**
   * Changes a copy of the route, which may be a redirect. It has the rule's own settings and not yet its backends, so a
   * timeout that is set here replaces theirs. Another action takes their place.
   */
  edit?(route: Route): void;
}

/** A plugin of either sort, as the translator holds it. */
export type AnyResolver = Resolver & Partial<PolicyResolver>;
export type AnyPlugin = Plugin & Partial<PolicyPlugin>;

export function isPolicy<T extends AnyResolver>(resolver: T): resolver is T & PolicyResolver {
  return resolver.attachesTo !== undefined;
}

/** What a backendRef to the kind selects. */
export function backendRefOf(resolver: AnyResolver): NonNullable<Resolver["backendRef"]> {
  return isPolicy(resolver) ? "nothing" : (resolver.backendRef ?? "object");
}
