import type { Problem } from "../../schemas/diagnostic.js";
import { qualifiedName } from "../../schemas/resource.js";
import { Code } from "../codes.js";
import { sortedUnique } from "../order.js";
import type { Outcome, Plugin } from "../plugin.js";
import type { BackendId } from "../route/model.js";
import { kindName } from "../scope.js";
import { BackendNode } from "./backend-node.js";
import { perSlot } from "./per-slot.js";
import type { Slot, Store } from "./store.js";

/** The nodes of all objects that a plugin handles. */
export class BackendGraph {
  readonly #nodesOf = perSlot<Slot, Map<number | undefined, BackendNode>>(() => new Map());

  constructor(
    private readonly store: Store,
    /** By `kindName`. */
    readonly plugins: ReadonlyMap<string, Plugin>,
    private readonly gatewaysOf: (backend: BackendId) => Outcome["gateways"],
  ) {}

  find(id: BackendId): BackendNode | undefined {
    const plugin = this.plugins.get(kindName(id));
    const slot = plugin && this.store.slot(plugin, id.namespace, id.name);
    return plugin && slot && this.#node(plugin, slot, id.port);
  }

  /** The nodes of a kind whose objects are translated whether or not a route names them. */
  ofKind(plugin: Plugin): BackendNode[] {
    return plugin.backendRef === "port" ? [] : this.store.slots(plugin).map((slot) => this.#node(plugin, slot));
  }

  portProblems(id: BackendId): readonly Problem[] {
    if (this.store.get(id, id.namespace, id.name)) return this.find(id)?.problems ?? [];
    const message = `${id.kind} "${id.name}" has errors of its own; mend those first`;
    return [{ severity: "error", code: Code.InvalidReference, field: "", message }];
  }

  #node(plugin: Plugin, slot: Slot, port?: number): BackendNode {
    const nodes = this.#nodesOf(slot);
    const existing = nodes.get(port);
    if (existing) return existing;
    const node = new BackendNode(plugin, slot, {
      store: this.store,
      port,
      gateways: () => this.#gateways(plugin, slot),
    });
    nodes.set(port, node);
    return node;
  }

  #gateways(plugin: Plugin, slot: Slot): Outcome["gateways"] {
    const { id, object } = slot.value;
    const targets = (object && plugin.targets?.(object)) ?? [{ group: plugin.group, kind: plugin.kind, name: id.name }];
    return sortedUnique(
      targets.flatMap((target) => this.gatewaysOf({ ...target, namespace: id.namespace })),
      qualifiedName,
    );
  }
}
