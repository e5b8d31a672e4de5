import { computed, type ReadonlySignal, signal } from "@preact/signals-core";
import type { Problem } from "../../schemas/diagnostic.js";
import { idOf, qualifiedName } from "../../schemas/resource.js";
import { firstRouteFilters, markFilters, withMarks } from "../emit/first-route-filters.js";
import { modelRoutingFilter } from "../emit/model-routing/reader-filter.js";
import { filtersOf } from "../emit/order-filters.js";
import { targetEntries, targetsOf } from "../resolve/policy-targets.js";
import type { BackendId, Scope } from "../resolve/scope.js";
import { lookupsWithStubs } from "../resolve/stub-services.js";
import { Code } from "../sdk/codes.js";
import { sortedUnique } from "../sdk/collections.js";
import { kindName } from "../sdk/objects.js";
import type { Outcome, StagedFilter } from "../sdk/plugin.js";
import { type AnyPlugin, isPolicy } from "../sdk/policy-plugin.js";
import { BackendNode } from "./backend-node.js";
import { inputsOf } from "./entry.js";
import { PolicyGraph } from "./policy-graph.js";
import { perSlot, stable } from "./signals.js";
import type { Slot, Store } from "./store.js";

/** The nodes of all objects that a plugin handles. */
export class BackendGraph {
  readonly scope: Scope;
  readonly policies: PolicyGraph;
  readonly #nodesOf = perSlot<Slot, Map<number | undefined, BackendNode>>(() => new Map());
  /** The slots of the Services that `stubServices` stands in for, by `namespace/name`. */
  readonly #stubs = new Map<string, Slot>();
  readonly #pluginFilters = computed(() =>
    [...this.plugins.values()].flatMap((plugin) => filtersOf(plugin, this.store.options)),
  );
  readonly #marked = computed(() => firstRouteFilters(this.#pluginFilters.value));

  constructor(
    readonly store: Store,
    /** By `kindName`. */
    readonly plugins: ReadonlyMap<string, AnyPlugin>,
    /** Our Gateways whose routes use an object, or that are the object. */
    private readonly gatewaysOf: (object: BackendId) => Outcome["gateways"],
  ) {
    this.policies = new PolicyGraph(this, store.options);
    this.scope = {
      options: store.options,
      resolvers: plugins,
      policies: this.policies,
      resolutions: {
        faultOf: (id) => this.find(id)?.fault.value,
        modelOf: (id) => this.find(id)?.model.value,
        clusterOf: (id) => this.find(id)?.target.value?.cluster,
      },
      ...lookupsWithStubs(store),
      list: store.list.bind(store),
      refused: store.refused.bind(store),
    };
  }

  find(id: BackendId): BackendNode | undefined {
    const plugin = this.plugins.get(kindName(id));
    const slot = plugin && (this.store.slot(plugin, id.namespace, id.name) ?? this.#stubSlot(id));
    return plugin && slot && this.nodeOf(plugin, slot, id.port);
  }

  /** For an object that the store lacks, all that the scope can find is a stub. */
  #stubSlot(id: BackendId): Slot | undefined {
    const object = this.scope.get(id, id.namespace, id.name);
    if (!object) return undefined;
    const slot =
      this.#stubs.get(qualifiedName(id)) ?? signal({ id: idOf(object), input: object, object, problems: [] });
    this.#stubs.set(qualifiedName(id), slot);
    return slot;
  }

  /** The nodes of a kind whose objects are translated whether or not a route names them. */
  ofKind(plugin: AnyPlugin): BackendNode[] {
    return plugin.backendRef === "port" ? [] : this.store.slots(plugin).map((slot) => this.nodeOf(plugin, slot));
  }

  /** The listener filters of all plugins, the marks of those that are not idle, and the one that reads the model. */
  filters(): StagedFilter[] {
    const marks = [...this.#marked.value].flatMap(markFilters);
    return [...this.#pluginFilters.value, ...marks, modelRoutingFilter(this.store.options)];
  }

  portProblems(id: BackendId): readonly Problem[] {
    if (this.scope.get(id, id.namespace, id.name)) return this.find(id)?.problems ?? [];
    const message = `${id.kind} "${id.name}" has errors of its own; mend those first`;
    return [{ severity: "error", code: Code.InvalidReference, field: "", message }];
  }

  nodeOf(plugin: AnyPlugin, slot: Slot, port?: number): BackendNode {
    const nodes = this.#nodesOf(slot);
    const existing = nodes.get(port);
    if (existing) return existing;
    const { scope, policies } = this;
    let gateways: ReadonlySignal<Outcome["gateways"]> | undefined;
    const node = new BackendNode(plugin, slot, {
      scope,
      policies,
      port,
      withMarks: (target) => withMarks(target, this.#marked.peek()),
      // Most statuses name no Gateway, and are spared the signals.
      gateways: () => {
        gateways ??= this.#gateways(plugin, slot);
        return gateways.value;
      },
    });
    nodes.set(port, node);
    return node;
  }

  /** Any route's new backend or policy may change the answer, so few of those changes must reach the status. */
  #gateways(plugin: AnyPlugin, slot: Slot): ReadonlySignal<Outcome["gateways"]> {
    const { namespace } = slot.peek().id;
    const affected = computed(() =>
      this.#affected(plugin, slot).map(({ group, kind, name }) => ({ group, kind, namespace, name })),
    );
    return stable(() => sortedUnique(affected.value.flatMap(this.gatewaysOf), qualifiedName));
  }

  /** The objects whose Gateways the status is about. A policy counts too, as a route may name it in an `ExtensionRef`. */
  #affected(plugin: AnyPlugin, { value: entry }: Slot): readonly Omit<BackendId, "namespace">[] {
    const { id, object } = entry;
    const self = { group: plugin.group, kind: plugin.kind, name: id.name };
    if (!isPolicy(plugin)) return (object && plugin.targets?.(object)) ?? [self];
    const targets = inputsOf(entry)
      .flatMap(targetEntries)
      .flatMap((target) => targetsOf(target, id.namespace, plugin, this.scope));
    return [self, ...targets.map(({ group, kind, metadata }) => ({ group, kind, name: metadata.name }))];
  }
}
