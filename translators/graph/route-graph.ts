import { computed } from "@preact/signals-core";
import { fingerprint, isObject, textAt, valueAt } from "../../schemas/admission/json.js";
import { type HTTPRoute, Kinds } from "../../schemas/kinds.js";
import { emitRouteTables } from "../gateway/emit-route-tables.js";
import { groupBy } from "../group-by.js";
import { compareText, sortedUnique } from "../order.js";
import type { ParentRef } from "../route/attach.js";
import { emitRoute } from "../route/emit-route.js";
import type { BackendId } from "../route/model.js";
import type { RouteScope } from "../route/resolve-backend-ref.js";
import { type RouteModel, resolveRoute } from "../route/resolve-route.js";
import { refusedRouteStatus, routeStatus } from "../route/route-status.js";
import { isKind, kindName } from "../scope.js";
import type { BackendGraph } from "./backend-graph.js";
import { type Entry, inputsOf } from "./entry.js";
import type { GatewayGraph } from "./gateway-graph.js";
import { perSlot } from "./per-slot.js";
import { report } from "./report.js";
import { stable } from "./stable.js";
import type { Slot, Store } from "./store.js";

/** The HTTPRoutes, each resolved and emitted on its own, and the route tables that they add up to. */
export function createRouteGraph(store: Store, gateways: GatewayGraph, backends: BackendGraph) {
  const scope: RouteScope = {
    scope: store,
    resolvers: backends.plugins,
    portProblems: (id) => backends.portProblems(id),
  };
  const nodeOf = perSlot((slot: Slot<HTTPRoute>) => routeNode(slot, scope, gateways, backends));
  const nodes = computed(() => store.slots(Kinds.HTTPRoute).map(nodeOf));
  const models = computed(() => nodes.value.flatMap(({ model }) => model.value ?? []));
  const attached = computed(() => models.value.filter((model) => listenerIdsOf(model).size > 0));
  const accepted = computed(() => attached.value.filter(({ refusal }) => !refusal));
  const byListener = computed(() => groupBy(accepted.value, listenerIdsOf));
  const byBackend = computed(() => groupBy(accepted.value, (model) => backendsOf(model).map(backendKey)));

  return {
    reports: computed(() => nodes.value.map((node) => node.report.value)),
    attachedRoutes: ({ id }: { id: string }) => byListener.value.get(id)?.length ?? 0,
    /** The ports, of Services for example, that a route sends requests to. */
    usedPorts: computed(() => attached.value.flatMap(backendsOf).filter(({ port }) => port !== undefined)),
    gatewaysOf: (backend: BackendId) =>
      (byBackend.value.get(backendKey(backend)) ?? [])
        .flatMap(({ parents }) => parents)
        .flatMap(({ refusal, gateway }) => (refusal ? [] : gateway)),
    tables: computed(() => {
      const ranked = nodes.value.flatMap(({ routes }) => routes.value);
      const routesOf = groupBy(ranked, ({ listenerId }) => [listenerId]);
      const tables = gateways.ports.value.flatMap((port) => emitRouteTables(port, ({ id }) => routesOf.get(id) ?? []));
      return tables.sort((a, b) => compareText(a.name, b.name));
    }),
  };
}

function routeNode(slot: Slot<HTTPRoute>, scope: RouteScope, gateways: GatewayGraph, backends: BackendGraph) {
  const model = stable(() => slot.value.object && resolveRoute(slot.value.object, gateways.find, scope));
  return {
    model,
    routes: stable(() => (model.value ? emitRoute(model.value, (id) => backends.find(id)?.target.value) : [])),
    report: computed(() => {
      const entry = slot.value;
      const author = { controllerName: scope.scope.options.controllerName, generation: entry.generation };
      if (model.value) return report(entry, model.value.problems, routeStatus(model.value, author));
      return report(entry, [], refusedRouteStatus(ourParentRefs(entry, gateways), entry.problems, author));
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

function listenerIdsOf({ parents }: RouteModel): Set<string> {
  return new Set(parents.flatMap(({ attachments }) => attachments.map(({ id }) => id)));
}

function backendsOf({ rules }: RouteModel): BackendId[] {
  return rules.flatMap(({ backends }) => backends.flatMap(({ backend }) => backend ?? []));
}

function backendKey(backend: BackendId): string {
  return `${kindName(backend)}/${backend.namespace}/${backend.name}`;
}
