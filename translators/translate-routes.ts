import { create } from "@bufbuild/protobuf";
import { computed, signal } from "@preact/signals-core";
import { valueAt } from "../schemas/admission/json.js";
import { isError, type Problem } from "../schemas/diagnostic.js";
import { type Route, RouteActionSchema } from "../schemas/generated/proto/envoy/config/route/v3/route_components_pb.js";
import type { HttpConnectionManager_Tracing } from "../schemas/generated/proto/envoy/extensions/filters/network/http_connection_manager/v3/http_connection_manager_pb.js";
import { applyBackends, type WeightedBackend } from "./emit/apply-backends.js";
import { applyEffect } from "./emit/apply-policies.js";
import { isModelRoute } from "./emit/model-routing/matches.js";
import { listenerTracing } from "./gateway-api/gateway/tracing.js";
import { assemble } from "./incremental/assemble.js";
import type { BackendGraph } from "./incremental/backend-graph.js";
import { inputsOf } from "./incremental/entry.js";
import { setUp, type TranslateOptions } from "./incremental/setup.js";
import { perSlot } from "./incremental/signals.js";
import { checkPolicies, inForce, policiesAt } from "./resolve/policies-in-force.js";
import { policyKey } from "./resolve/policy-targets.js";
import { pluginFailure } from "./resolve/resolve-object.js";
import type { BackendId, PolicyTarget } from "./resolve/scope.js";
import { Code } from "./sdk/codes.js";
import { groupBy } from "./sdk/collections.js";
import { kindName } from "./sdk/objects.js";
import type { Outcome, StagedFilter } from "./sdk/plugin.js";
import { backendRefOf, isPolicy } from "./sdk/policy-plugin.js";
import { createProblemLog, type Reporter } from "./sdk/reporter.js";
import type { Translation } from "./translation.js";

/** Names an object of any version. */
export interface ObjectRef {
  group: string;
  kind: string;
  namespace: string;
  name: string;
}

/** A route of a host's own, with the objects behind it. The host checks that it may refer to them. */
export interface HostRoute {
  /** The match, and whatever else the host sets. With backends, its action is filled in as by `applyBackends`. */
  route: Route;
  /** Backends, pools, Services or a plugin's objects. A Service needs its `port`. */
  backends?: readonly (ObjectRef & { port?: number } & Omit<WeightedBackend, "target">)[];
  /** The policies that the route names, as an `ExtensionRef` does. They come before all others. */
  policies?: readonly ObjectRef[];
  /** The objects whose policies cover the route, the most specific first: its HTTPRoute, say, and then its Gateway. */
  policyTargets?: readonly (ObjectRef & { sectionName?: string })[];
  /** The Gateway that the statuses of its pools and policies name. */
  gateway?: { namespace: string; name: string };
}

/** Everything that a host with its own listeners needs. */
export interface HostTranslation extends Omit<Translation, "listeners" | "routes"> {
  /** For `orderFilters`. They are the same in every translation, so no object drains a listener. */
  filters: StagedFilter[];
  /** Under `otlpEndpoint`, the `tracing` of the host's connection managers. It too never changes. */
  tracing?: HttpConnectionManager_Tracing;
  /** The host's routes in their order, each with the reasons why it, or a share of it, answers 500. */
  routes: { route: Route; problems: Problem[] }[];
}

/** Translates for a host with its own listeners, again and again, and remembers what it has worked out. */
export interface HostTranslator {
  /** An object or a route counts as unchanged if it is the same by identity, so never modify one. */
  translate(objects: Iterable<unknown>, routes: readonly HostRoute[]): HostTranslation;
}

/**
 * A translator for a controller that builds its own listeners and matches. It translates all backends and policies, and
 * applies them to the host's routes.
 *
 * @throws RangeError if an option is not valid.
 */
export function createHostTranslator(options: TranslateOptions = {}): HostTranslator {
  const given = signal<readonly HostRoute[]>([]);
  const byObject = computed(() =>
    groupBy(given.value, ({ backends = [], policies = [], policyTargets = [] }) =>
      [...backends, ...policies, ...policyTargets].map(policyKey),
    ),
  );
  const gatewaysOf = (id: BackendId): Outcome["gateways"] =>
    (byObject.value.get(policyKey(id)) ?? []).flatMap(({ gateway }) => gateway ?? []);
  const graph = setUp(options, gatewaysOf);
  const filters = graph.filters();
  const tracing = listenerTracing(graph.store.options);
  const nodeOf = perSlot((route: HostRoute) => computed(() => translateRoute(route, graph)));
  const run = assemble(graph, {
    usedPorts: computed(() =>
      given.value.flatMap(({ backends = [] }) =>
        backends.map((ref) => backendIdOf(ref, graph)).filter(({ port }) => port),
      ),
    ),
    readsModels: computed(() => given.value.some(({ route }) => isModelRoute(route))),
    own: () => ({ filters, ...(tracing && { tracing }), routes: given.value.map((route) => nodeOf(route).value) }),
  });
  return {
    translate: (objects, routes) =>
      run(() => {
        graph.store.update(objects);
        given.value = [...routes];
      }),
  };
}

function translateRoute(host: HostRoute, graph: BackendGraph): HostTranslation["routes"][number] {
  const { scope } = graph;
  const log = createProblemLog();
  const { problems } = log;
  const refused = () => ({ route: applyBackends(host.route, []), problems });
  const attached = (host.policyTargets ?? []).flatMap(({ sectionName, ...ref }) =>
    policiesAt(
      metadataOf(ref, graph).flatMap((metadata) => scope.policies.attachedTo({ ...ref, metadata })),
      sectionName,
    ),
  );
  const named = (host.policies ?? []).filter((id) => exists(id, changesRoutes(id, graph), graph, log));
  const policies = inForce([...named, ...attached], scope.policies);
  if (!checkPolicies(policies, "", scope, log) || problems.length > 0) return refused();

  const shares = host.backends?.map((ref) => ({ ...ref, target: targetOf(backendIdOf(ref, graph), graph, log) }));
  const action = { case: "route", value: create(RouteActionSchema) } as const;
  const base = shares && host.route.action.case !== "route" ? { ...host.route, action } : host.route;
  try {
    const route = policies.length > 0 ? applyEffect(base, graph.policies.effectOf(policies)) : base;
    return { route: shares && route.action.case === "route" ? applyBackends(route, shares) : route, problems };
  } catch (error) {
    problems.push(pluginFailure({ group: "", kind: "policy" }, error));
    return refused();
  }
}

/** A host may serve a target that admission refused, and so the guards that select it by label must still find it. */
function metadataOf({ group, kind, namespace, name }: ObjectRef, { store }: BackendGraph): PolicyTarget["metadata"][] {
  const entry = store.slot({ group, kind }, namespace, name)?.value;
  if (entry?.object) return [entry.object.metadata];
  return (entry ? inputsOf(entry) : [{}]).map((input) => {
    const labels = Object.entries(Object(valueAt(input, "metadata", "labels")));
    return { namespace, name, labels: Object.fromEntries(labels.map(([key, value]) => [key, `${value}`])) };
  });
}

function changesRoutes(id: ObjectRef, { plugins }: BackendGraph): boolean {
  const plugin = plugins.get(kindName(id));
  return plugin !== undefined && isPolicy(plugin) && plugin.applyToRoute !== undefined;
}

function backendIdOf({ group, kind, namespace, name, port }: BackendId, graph: BackendGraph): BackendId {
  const takesPort = graph.plugins.get(kindName({ group, kind }))?.backendRef === "port";
  return { group, kind, namespace, name, port: takesPort ? port : undefined };
}

function targetOf(id: BackendId, graph: BackendGraph, log: Reporter): WeightedBackend["target"] {
  const plugin = graph.plugins.get(kindName(id));
  if (!exists(id, plugin !== undefined && backendRefOf(plugin) !== "nothing", graph, log)) return undefined;
  if (plugin?.backendRef === "port" && !id.port)
    return log.error(Code.MissingField, "", `${id.kind} "${id.name}" needs a port; give one`);
  const target = graph.find(id)?.target.value;
  for (const { code, message } of target ? [] : graph.portProblems(id).filter(isError)) log.error(code, "", message);
  return target;
}

function exists(
  { group, kind, namespace, name }: ObjectRef,
  isKnown: boolean,
  { scope }: BackendGraph,
  log: Reporter,
): boolean {
  if (!isKnown) return log.error(Code.InvalidReference, "", `no plugin lets a route name a ${kind} here`) ?? false;
  if (scope.has({ group, kind }, namespace, name)) return true;
  return log.error(Code.ReferenceNotFound, "", `${kind} ${namespace}/${name} does not exist; create it`) ?? false;
}
