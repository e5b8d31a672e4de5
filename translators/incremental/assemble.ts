import { batch, computed, type ReadonlySignal } from "@preact/signals-core";
import { processorCluster } from "../envoy/processor.js";
import { collectorClusters } from "../gateway-api/gateway/tracing.js";
import type { BackendId } from "../resolve/scope.js";
import { compareText, sortedUnique } from "../sdk/collections.js";
import type { Emitted } from "../sdk/plugin.js";
import type { Translation } from "../translation.js";
import type { BackendGraph } from "./backend-graph.js";
import { diagnoseAdmission, mergeEmitted, sortDiagnostics } from "./collect.js";
import type { Report } from "./report.js";
import { stable } from "./signals.js";
import { variantClusters } from "./variant-graph.js";

/** The part of a translation that does not depend on whose listeners it is for. */
export type CommonTranslation = Omit<Translation, "listeners" | "routes">;

/** What the routes and listeners add to the objects of the plugins. */
interface Frontend<Own> {
  /** The ports, of Services for example, that a route sends requests to. */
  usedPorts: ReadonlySignal<readonly BackendId[]>;
  /** Whether a route matches on the model, and so needs the processor whatever its backends are. */
  readsModels: ReadonlySignal<boolean>;
  /** Clusters that the routes need beside those of the objects. */
  clusters?: ReadonlySignal<readonly Emitted[]>;
  usedSecrets?: ReadonlySignal<readonly string[]>;
  usedConfigMaps?: ReadonlySignal<readonly string[]>;
  /** The Services of the Gateways. */
  kubernetes?: ReadonlySignal<Translation["kubernetes"]>;
  /** The certificates of the listeners. */
  secrets?: ReadonlySignal<Translation["secrets"]>;
  /** The statuses and diagnostics of further kinds, by `kindName`. */
  reports?: Record<string, () => readonly Report[]>;
  /** The rest of the result. */
  own(): Own;
}

/** Returns a function that makes a change to the inputs, and gives the translation that follows. */
export function assemble<Own>(
  backends: BackendGraph,
  frontend: Frontend<Own>,
): (change: () => void) => CommonTranslation & Own {
  const kinds = [...backends.plugins].map(([name, plugin]) => ({
    name,
    nodes: computed(() => backends.ofKind(plugin)),
  }));
  const objects = computed(() => kinds.flatMap(({ nodes }) => nodes.value));
  const referredPorts = stable(() => objects.value.flatMap(({ usedPorts }) => usedPorts.value));
  const nodes = computed(() => {
    const ports = [...frontend.usedPorts.value, ...referredPorts.value].flatMap((id) => backends.find(id) ?? []);
    return objects.value.concat([...new Set(ports)]);
  });
  const called = stable(() => {
    const all = nodes.value.flatMap((node) => node.calledBackends.value);
    return sortedUnique(all, ({ cluster }) => cluster).map((backend) => ({ ...backend, sideCalls: true }));
  });
  const forSideCalls = variantClusters(called, backends);
  const forTracing = { clusters: collectorClusters(backends.store.options) };
  const outputs = stable(() =>
    nodes.value.map(({ output }) => output.value.emitted).filter((one) => one !== undefined),
  );
  const emitted = computed(() => {
    const all = [...outputs.value];
    if (frontend.readsModels.value) all.push({ clusters: [processorCluster(backends.store.options)] });
    if (frontend.kubernetes) all.push({ clusters: [], kubernetes: frontend.kubernetes.value });
    return mergeEmitted([...all, forTracing, ...forSideCalls.value, ...(frontend.clusters?.value ?? [])]);
  });
  const secrets = computed(() =>
    sortedUnique([...(frontend.secrets?.value ?? []), ...emitted.value.secrets], ({ name }) => name),
  );
  const usedSecrets = computed(() => {
    const names = nodes.value.flatMap((node) => node.usedSecrets.value);
    return [...new Set([...names, ...(frontend.usedSecrets?.value ?? [])])].sort();
  });
  const usedConfigMaps = computed(() => {
    const names = nodes.value.flatMap((node) => node.usedConfigMaps.value);
    return [...new Set([...names, ...(frontend.usedConfigMaps?.value ?? [])])].sort();
  });
  const summaries = [
    ...kinds.map(({ name, nodes }) => summary(name, () => nodes.value.map(({ report }) => report.value))),
    ...Object.entries(frontend.reports ?? {}).map(([name, reports]) => summary(name, reports)),
  ].sort((a, b) => compareText(a.name, b.name));

  const assembled = computed(() => {
    const parts = summaries.map(({ part }) => part.value);
    return {
      ...emitted.value,
      ...frontend.own(),
      secrets: secrets.value,
      statuses: parts.reduce<Translation["statuses"]>((all, { statuses }) => all.concat(statuses), []),
      diagnostics: parts.flatMap(({ diagnostics }) => diagnostics),
      usedSecrets: usedSecrets.value,
      usedConfigMaps: usedConfigMaps.value,
    };
  });
  // With a subscriber, a change marks what depends on it. Without one, every signal is asked whether it has changed.
  assembled.subscribe(() => {});

  return (change) => {
    batch(change);
    const translation = assembled.value;
    const diagnostics = [...backends.store.faultyEntries().flatMap(diagnoseAdmission), ...translation.diagnostics];
    return { ...translation, diagnostics: sortDiagnostics(diagnostics) };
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
