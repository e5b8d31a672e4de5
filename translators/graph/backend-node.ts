import { computed, type ReadonlySignal } from "@preact/signals-core";
import { isError, type Problem } from "../../schemas/diagnostic.js";
import { acceptedStatus } from "../conditions.js";
import { setOwners } from "../owner.js";
import type { Emitted, Outcome, Plugin, RouteTarget } from "../plugin.js";
import { pluginFailure, type Resolution, resolveObject } from "../resolve-object.js";
import { type Report, report } from "./report.js";
import { stable } from "./stable.js";
import type { Slot, Store } from "./store.js";

interface Output {
  emitted?: Emitted;
  target?: RouteTarget;
  failure?: Problem;
}

/** One object of a plugin's kind, or one port of it, on its way from admission to protos. */
export class BackendNode {
  readonly resolution: ReadonlySignal<Resolution>;
  readonly output: ReadonlySignal<Output>;
  /** It stays the same while only the cluster changes, so that routes are left alone. */
  readonly target = stable(() => this.output.value.target);
  readonly report = stable(() => this.#report());
  readonly usedSecrets = stable(() => this.resolution.value.usedSecrets);

  constructor(
    private readonly plugin: Plugin,
    private readonly slot: Slot,
    private readonly context: { store: Store; port?: number; gateways(): Outcome["gateways"] },
  ) {
    const { store, port } = context;
    this.resolution = computed(() => {
      const { object } = slot.value;
      return object ? resolveObject(plugin, object, store, port) : { problems: [], usedSecrets: [] };
    });
    const model = stable(() => this.resolution.value.model);
    this.output = computed(() => this.#emit(model.value));
  }

  /** Those found after admission. */
  get problems(): Problem[] {
    const { failure } = this.output.value;
    return failure ? [...this.resolution.value.problems, failure] : this.resolution.value.problems;
  }

  #emit(model: unknown): Output {
    if (model === undefined) return {};
    const { options } = this.context.store;
    try {
      const emitted = this.plugin.emit?.(model, options);
      const owners = [this.slot.peek().id];
      for (const resource of [...(emitted?.clusters ?? []), ...(emitted?.endpoints ?? [])]) setOwners(resource, owners);
      return { emitted, target: this.plugin.route?.(model, options) };
    } catch (error) {
      return { failure: pluginFailure(this.plugin, error) };
    }
  }

  #report(): Report {
    const { plugin, context, problems } = this;
    const entry = this.slot.value;
    const outcome: Outcome = {
      id: entry.id,
      generation: entry.generation,
      errors: [...entry.problems, ...problems].filter(isError),
      warnings: problems.filter((problem) => !isError(problem)),
      controllerName: context.store.options.controllerName,
      // A getter, so that only a status that reads it is made again when a route changes.
      get gateways() {
        return context.gateways();
      },
    };
    try {
      return report(entry, problems, plugin.status ? plugin.status(outcome) : acceptedStatus(outcome));
    } catch (error) {
      return report(entry, [...problems, pluginFailure(plugin, error)], undefined);
    }
  }
}
