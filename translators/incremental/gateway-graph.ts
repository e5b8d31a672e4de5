import { computed } from "@preact/signals-core";
import { textAt } from "../../schemas/admission/json.js";
import { Kinds } from "../../schemas/kinds.js";
import { qualifiedName } from "../../schemas/resource.js";
import { orderFilters } from "../emit/order-filters.js";
import { corsFilter } from "../envoy/cors.js";
import { emitListener, emitSecret } from "../gateway-api/gateway/emit-listener.js";
import { exposeGateways, sharedAddresses } from "../gateway-api/gateway/expose.js";
import {
  gatewayClassStatus,
  gatewayClassWarnings,
  gatewayStatus,
  refusedGatewayStatus,
} from "../gateway-api/gateway/gateway-status.js";
import { portsOf } from "../gateway-api/gateway/ports.js";
import { isOurs, problemsOf, resolveGateways } from "../gateway-api/gateway/resolve-gateways.js";
import type { GatewayListener } from "../gateway-api/gateway/resolve-listener.js";
import { compareText } from "../sdk/collections.js";
import type { BackendGraph } from "./backend-graph.js";
import { type Entry, inputsOf } from "./entry.js";
import { type Report, report } from "./report.js";
import { stable } from "./signals.js";
import type { Store } from "./store.js";

/** Our Gateways, resolved together. There are few, so one change resolves them all again. */
export function createGatewayGraph(backends: BackendGraph) {
  const { store, scope } = backends;
  const { options } = store;
  const entries = computed(() =>
    store
      .slots(Kinds.Gateway)
      .map((slot) => slot.value)
      .filter((entry) =>
        inputsOf(entry).some((input) => isOurs(entry.id, textAt(input, "spec", "gatewayClassName"), scope)),
      ),
  );
  const resolved = computed(() =>
    resolveGateways(
      entries.value.flatMap(({ object }) => object ?? []),
      scope,
    ),
  );
  const models = stable(() => resolved.value.gateways);
  const byName = computed(() => new Map(models.value.map((gateway) => [qualifiedName(gateway), gateway])));
  const certificates = stable(() => resolved.value.certificates);
  // Apart from the models, so that a change to a Service or to the port table resolves no route again.
  const exposure = computed(() =>
    exposeGateways(
      models.value.flatMap((model) => {
        const gateway = scope.get(Kinds.Gateway, model.namespace, model.name);
        return gateway ? { gateway, model } : [];
      }),
      scope,
    ),
  );
  const reaches = stable(() =>
    Object.fromEntries(exposure.value.gateways.map(({ bound, reach }) => [qualifiedName(bound), reach])),
  );
  const ports = stable(() => portsOf(exposure.value.gateways.map(({ bound }) => bound)));
  const boundPorts = stable(() => exposure.value.boundPorts);
  // A rule can ask for CORS whether or not a policy can.
  const staged = [...backends.filters(), corsFilter()];
  // Each route table switches on those that its routes use.
  const filters = orderFilters(staged).map((filter) => ({ ...filter, disabled: true }));

  function gatewayReport(entry: Entry, attachedRoutes: (listener: GatewayListener) => number): Report {
    const model = byName.value.get(qualifiedName(entry.id));
    const reach = reaches.value[qualifiedName(entry.id)];
    if (!model || !reach) {
      return report(entry, [], refusedGatewayStatus(entry.problems, entry.generation, sharedAddresses(scope)));
    }
    const status = gatewayStatus(model, reach, entry.generation, attachedRoutes);
    return report(entry, [...problemsOf(model), ...reach.problems], status);
  }

  return {
    ports,
    filters: staged,
    idleFilters: new Set(staged.filter(({ idle }) => idle).map(({ filter }) => filter.name)),
    find: (name: string) => byName.value.get(name),
    clientCertificateOf: (name: string) => resolved.value.clientCertificates.get(name),
    usedSecrets: computed(() => resolved.value.usedSecrets),
    usedConfigMaps: stable(() => (boundPorts.value ? [qualifiedName(boundPorts.value.configMap)] : [])),
    services: stable(() => exposure.value.gateways.flatMap(({ service }) => service ?? [])),
    demand: computed(() => boundPorts.value && { boundPorts: boundPorts.value }),
    secrets: computed(() => certificates.value.map(emitSecret)),
    listeners: computed(() =>
      ports.value.map((port) => emitListener(port, filters, options)).sort((a, b) => compareText(a.name, b.name)),
    ),
    reports: (attachedRoutes: (listener: GatewayListener) => number) => [
      ...entries.value.map((entry) => gatewayReport(entry, attachedRoutes)),
      ...classReports(store),
    ],
  };
}

export type GatewayGraph = ReturnType<typeof createGatewayGraph>;

function classReports(store: Store): Report[] {
  return store.slots(Kinds.GatewayClass).flatMap(({ value: entry }) => {
    const { object } = entry;
    if (object?.spec.controllerName !== store.options.controllerName) return [];
    return report(entry, gatewayClassWarnings(object), gatewayClassStatus(object, store.options));
  });
}
