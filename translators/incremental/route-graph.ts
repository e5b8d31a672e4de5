import { computed } from "@preact/signals-core";
import { fingerprint, isObject, textAt, valueAt } from "../../schemas/admission/json.js";
import type { VirtualHost } from "../../schemas/generated/proto/envoy/config/route/v3/route_components_pb.js";
import { type HTTPRoute, Kinds } from "../../schemas/kinds.js";
import type { RouteEffect } from "../emit/apply-policies.js";
import { READER_FILTER } from "../emit/model-routing/reader-filter.js";
import type { GatewayListener } from "../gateway-api/gateway/resolve-listener.js";
import type { ParentRef } from "../gateway-api/route/attach.js";
import { type ClusterVariant, variantName } from "../gateway-api/route/cluster-variant.js";
import { emitRoute, type RouteInputs } from "../gateway-api/route/emit-route.js";
import { emitRouteTables, type TableInputs } from "../gateway-api/route/emit-route-tables.js";
import type { RuleSpec } from "../gateway-api/route/model.js";
import type { RankedRoutes } from "../gateway-api/route/precedence.js";
import type { RouteScope } from "../gateway-api/route/resolve-backend-ref.js";
import { type RouteModel, resolveRoute } from "../gateway-api/route/resolve-route.js";
import { refusedRouteStatus, routeStatus } from "../gateway-api/route/route-status.js";
import { meterConfig } from "../plugins/llm/token-counting.js";
import { policyKey } from "../resolve/policy-targets.js";
import type { BackendId } from "../resolve/scope.js";
import { compareText, groupBy, sortedUnique } from "../sdk/collections.js";
import { isKind } from "../sdk/objects.js";
import type { BackendGraph } from "./backend-graph.js";
import { type Entry, inputsOf } from "./entry.js";
import type { GatewayGraph } from "./gateway-graph.js";
import { report } from "./report.js";
import { perSlot, reusing, stable } from "./signals.js";
import type { Slot } from "./store.js";

/** The HTTPRoutes, each resolved and emitted on its own, and the route tables that they add up to. */
export function createRouteGraph(gateways: GatewayGraph, backends: BackendGraph) {
  const { store } = backends;
  const scope: RouteScope = { scope: backends.scope, portProblems: (id) => backends.portProblems(id) };
  const nodeOf = perSlot((slot: Slot<HTTPRoute>) => routeNode(slot, scope, gateways, backends));
  const nodes = computed(() => store.slots(Kinds.HTTPRoute).map(nodeOf));
  const uses = computed(() => nodes.value.map((node) => node.uses.value).filter((one) => one !== undefined));
  const byListener = computed(() => groupBy(uses.value, ({ listenerIds }) => listenerIds));
  const byObject = computed(() => groupBy(uses.value, ({ objectKeys }) => objectKeys));
  // One pass for all three, as reading thousands of signals costs more than what is done with them.
  const parts = computed(() => {
    const [ranked, variants]: [RankedRoutes[], ClusterVariant[]] = [[], []];
    let readsModels = false;
    for (const node of nodes.value) {
      const emitted = node.emitted.value;
      for (const one of emitted.ranked) ranked.push(one);
      for (const variant of emitted.variants) variants.push(variant);
      readsModels ||= emitted.ranked.some(({ filters }) => filters.includes(READER_FILTER));
    }
    return { ranked, variants, readsModels };
  });
  const virtualHostsOf = perSlot((_: GatewayListener) => reusing<VirtualHost>());

  function listenerEffect({ policies }: GatewayListener): RouteEffect | undefined {
    try {
      return policies && backends.policies.effectOf(policies);
    } catch {
      // Each route of the listener reports the plugin's failure.
      return undefined;
    }
  }

  return {
    nodeOf,
    reports: computed(() => nodes.value.map((node) => node.report.value)),
    attachedRoutes: ({ id }: { id: string }) => byListener.value.get(id)?.length ?? 0,
    /** The ports, of Services for example, that a route sends requests to. */
    usedPorts: stable(() => uses.value.flatMap(({ ports }) => ports)),
    readsModels: computed(() => parts.value.readsModels),
    variants: stable(() => sortedUnique(parts.value.variants, variantName)),
    /** Our Gateways whose routes use an object, or that are the object. */
    gatewaysOf({ namespace, name, ...kind }: BackendId) {
      if (isKind(kind, Kinds.Gateway)) return gateways.find(`${namespace}/${name}`) ? [{ namespace, name }] : [];
      return (byObject.value.get(policyKey({ namespace, name, ...kind })) ?? []).flatMap((one) => one.gateways);
    },
    tables: computed(() => {
      const routesOf = groupBy(parts.value.ranked, ({ listenerId }) => [listenerId]);
      const inputs: TableInputs = {
        routesOf: ({ id }) => routesOf.get(id) ?? [],
        effectOf: listenerEffect,
        idleFilters: gateways.idleFilters,
        modelRouting: { filters: gateways.filters, maxBodyBytes: store.options.maxBodyBytes },
        requestLog: store.options.requestLog ? meterConfig(store.options) : {},
        reuseFor: (listener) => virtualHostsOf(listener)(),
      };
      const tables = gateways.ports.value.flatMap((port) => emitRouteTables(port, inputs));
      return tables.sort((a, b) => compareText(a.name, b.name));
    }),
  };
}

function routeNode(slot: Slot<HTTPRoute>, scope: RouteScope, gateways: GatewayGraph, backends: BackendGraph) {
  const model = stable(() => slot.value.object && resolveRoute(slot.value.object, gateways.find, scope));
  const inputs: RouteInputs = {
    targetOf: (id) => backends.find(id)?.target.value,
    lacksCertificate: (id) => backends.find(id)?.lacksCertificate.value ?? false,
    effectOf: (ids) => backends.policies.effectOf(ids),
  };
  const emitted = stable(() =>
    model.value ? emitRoute(model.value, inputs) : { ranked: [], variants: [], failures: [] },
  );
  const failures = stable(() => emitted.value.failures);
  return {
    model,
    uses: stable(() => model.value && usesOf(model.value, slot.value.object?.spec.rules ?? [])),
    emitted,
    report: computed(() => {
      const entry = slot.value;
      const author = { controllerName: scope.scope.options.controllerName, generation: entry.generation };
      const route = model.value;
      if (!route) return report(entry, [], refusedRouteStatus(ourParentRefs(entry, gateways), entry.problems, author));
      const status = routeStatus({ ...route, invalid: [...route.invalid, ...failures.value] }, author);
      return report(entry, [...route.problems, ...failures.value], status);
    }),
  };
}

/** The parentRefs of a refused route that name our Gateways, as far as they can be read. */
function ourParentRefs(entry: Entry, gateways: GatewayGraph): ParentRef[] {
  const refs = inputsOf(entry)
    .flatMap((input) => valueAt(input, "spec", "parentRefs"))
    .filter(isObject)
    .map((ref) => ({ ...Kinds.Gateway, ...ref, name: textAt(ref, "name") }));
  const isOurs = (ref: ParentRef) =>
    isKind(ref, Kinds.Gateway) && gateways.find(`${textAt(ref, "namespace") || entry.id.namespace}/${ref.name}`);
  return sortedUnique(refs.filter(isOurs), fingerprint);
}

/** What other objects need to know of a route that is attached. Most changes to the route leave it as it is. */
function usesOf({ identity, parents, rules, refusal }: RouteModel, specs: readonly RuleSpec[]) {
  const listenerIds = new Set(parents.flatMap(({ attachments }) => attachments.map(({ id }) => id)));
  if (listenerIds.size === 0) return undefined;
  const { namespace, name } = identity.metadata;
  const backends = rules.flatMap((rule) => [...rule.backends, ...rule.mirrors].flatMap(({ backend }) => backend ?? []));
  // A sound policy finds the routes that it targets by itself, so to give it another target changes nothing here.
  const policies = [
    ...specs.flatMap(({ filters = [] }) => filters.flatMap(({ extensionRef }) => extensionRef ?? [])),
    ...rules.flatMap((rule) => (rule.filters ? [] : rule.policies)),
  ].map((id) => ({ ...id, namespace }));
  return {
    listenerIds: refusal ? [] : [...listenerIds],
    gateways: parents.flatMap((parent) => (parent.refusal ? [] : parent.gateway)),
    ports: backends.filter(({ port }) => port !== undefined),
    /** The objects whose status names the route's Gateways. A policy's does so even if it is why the route is refused. */
    objectKeys: [{ namespace, name, ...Kinds.HTTPRoute }, ...policies, ...(refusal ? [] : backends)].map(policyKey),
  };
}
