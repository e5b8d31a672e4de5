import { batch, computed } from "@preact/signals-core";
import { Kinds } from "../schemas/kinds.js";
import { BackendGraph } from "./graph/backend-graph.js";
import { diagnoseAdmission, mergeEmitted, sortDiagnostics } from "./graph/collect.js";
import { createGatewayGraph } from "./graph/gateway-graph.js";
import type { Report } from "./graph/report.js";
import { createRouteGraph } from "./graph/route-graph.js";
import { setUp, type TranslateOptions } from "./graph/setup.js";
import { compareText } from "./order.js";
import type { Outcome } from "./plugin.js";
import { kindName } from "./scope.js";
import type { Translation } from "./translation.js";

/** Translates again and again, and remembers what it has worked out. */
export interface Translator {
  /**
   * The same result as `translate`, at the cost of what has changed since the last call. An object counts as
   * unchanged if it is the same by identity, so replace a changed object and never modify it.
   */
  translate(objects: Iterable<unknown>): Translation;
}

/**
 * Translates Kubernetes objects, in any order, into Envoy resources, processor settings and statuses. A bad object
 * gives a diagnostic and never an exception. Kinds that no plugin reads are ignored.
 *
 * @throws RangeError if an option is not valid.
 */
export function translate(objects: Iterable<unknown>, options?: TranslateOptions): Translation {
  return createTranslator(options).translate(objects);
}

/**
 * A translator for a controller, which translates again and again.
 *
 * @throws RangeError if an option is not valid.
 */
export function createTranslator(options: TranslateOptions = {}): Translator {
  const { store, plugins } = setUp(options);
  const backends = new BackendGraph(store, plugins, (id): Outcome["gateways"] => routes.gatewaysOf(id));
  const gateways = createGatewayGraph(store, [...plugins.values()]);
  const routes = createRouteGraph(store, gateways, backends);

  const kinds = [...plugins].map(([name, plugin]) => ({ name, nodes: computed(() => backends.ofKind(plugin)) }));
  const nodes = computed(() => [
    ...kinds.flatMap(({ nodes }) => nodes.value),
    ...new Set(routes.usedPorts.value.flatMap((id) => backends.find(id) ?? [])),
  ]);
  const emitted = computed(() =>
    mergeEmitted(nodes.value.map(({ output }) => output.value.emitted).filter((one) => one !== undefined)),
  );
  const usedSecrets = computed(() => {
    const names = nodes.value.flatMap((node) => node.usedSecrets.value);
    return [...new Set([...names, ...gateways.usedSecrets.value])].sort();
  });

  const summaries = [
    ...kinds.map(({ name, nodes }) => summary(name, () => nodes.value.map(({ report }) => report.value))),
    summary(kindName(Kinds.Gateway), () => gateways.reports(routes.attachedRoutes)),
    summary(kindName(Kinds.HTTPRoute), () => routes.reports.value),
  ].sort((a, b) => compareText(a.name, b.name));

  const assembled = computed(() => {
    const parts = summaries.map(({ part }) => part.value);
    const { clusters, endpoints, processor, kubernetes } = emitted.value;
    return {
      clusters,
      endpoints,
      listeners: gateways.listeners.value,
      routes: routes.tables.value,
      secrets: gateways.secrets.value,
      processor,
      kubernetes,
      statuses: parts.reduce<Translation["statuses"]>((all, { statuses }) => all.concat(statuses), []),
      diagnostics: parts.flatMap(({ diagnostics }) => diagnostics),
      usedSecrets: usedSecrets.value,
    };
  });

  // With a subscriber, a change marks what depends on it. Without one, every signal is asked whether it has changed.
  assembled.subscribe(() => {});

  return {
    translate(objects) {
      batch(() => store.update(objects));
      const translation = assembled.value;
      const diagnostics = [...store.faultyEntries().flatMap(diagnoseAdmission), ...translation.diagnostics];
      return { ...translation, diagnostics: sortDiagnostics(diagnostics) };
    },
  };
}

/** The statuses and diagnostics of one kind, which a change to another kind leaves alone. */
function summary(name: string, reports: () => readonly Report[]) {
  const part = computed(() => {
    const all = reports();
    return { statuses: all.flatMap(({ status }) => status ?? []), diagnostics: all.flatMap((one) => one.diagnostics) };
  });
  return { name, part };
}
