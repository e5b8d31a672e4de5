import { type ReadonlySignal, untracked } from "@preact/signals-core";
import { atPlace, type FilterStages, type RouteEffect, routeEffect, type SoundPolicy } from "../emit/apply-policies.js";
import { attachedPolicies, inForce } from "../resolve/policies-in-force.js";
import { policyTargetKeys, targetKeys } from "../resolve/policy-targets.js";
import type { AttachedPolicy, PolicyId, PolicyLookup, PolicyTarget, Scope } from "../resolve/scope.js";
import { byKind, kindName, kindOf } from "../sdk/objects.js";
import type { ResolvedOptions } from "../sdk/options.js";
import { type AnyPlugin, isPolicy, type PolicyResolver } from "../sdk/policy-plugin.js";
import type { BackendNode } from "./backend-node.js";
import { KeyCounts } from "./key-counts.js";
import { stable } from "./signals.js";
import type { Store } from "./store.js";

/** The effects of all lists of policies that start alike. An entry lives as long as its policies do. */
interface EffectTree {
  effect?: RouteEffect;
  next: WeakMap<SoundPolicy, EffectTree>;
}

interface Nodes {
  store: Store;
  scope: Scope;
  plugins: ReadonlyMap<string, AnyPlugin>;
  find(id: PolicyId): BackendNode | undefined;
}

/** Answers for policies from the graph, so that a change to one policy reaches only what it targets. */
export class PolicyGraph implements PolicyLookup {
  readonly resolvers: ReadonlyMap<string, PolicyResolver>;
  /** By the target's `metadata`, which is new for each version of the object. */
  readonly #attached = new WeakMap<object, ReadonlySignal<AttachedPolicy[]>>();
  /** What the policies of all kinds name or select. */
  readonly #targets = new KeyCounts();
  readonly #stages = new Map<AnyPlugin, FilterStages>();
  readonly #effects: EffectTree = { next: new WeakMap() };

  constructor(
    private readonly nodes: Nodes,
    options: ResolvedOptions,
  ) {
    const plugins = [...nodes.plugins.values()].filter(isPolicy);
    this.resolvers = byKind(plugins);
    for (const plugin of plugins)
      this.#stages.set(plugin, new Map(plugin.filters?.(options).map(({ filter, stage }) => [filter.name, stage])));
    nodes.store.observe(({ id, input, object }, change) => {
      if (!this.resolvers.has(kindName(kindOf(id)))) return;
      // Where a name is defined in ways that differ, the policy attaches as it was given.
      for (const key of [input, object].flatMap(policyTargetKeys)) this.#targets.add(`${id.namespace} ${key}`, change);
    });
  }

  attachedTo(target: PolicyTarget): readonly AttachedPolicy[] {
    const { scope } = this.nodes;
    const known = this.#attached.get(target.metadata);
    if (known) return known.value;
    // To depend on the lists of policies would make every object of the namespace look again when one changes.
    const keys = targetKeys(target).map((key) => `${target.metadata.namespace} ${key}`);
    const find = () => {
      for (const key of keys) this.#targets.track(key);
      return isTargeted() ? untracked(() => attachedPolicies(target, scope)) : [];
    };
    const isTargeted = () => keys.some((key) => this.#targets.has(key));
    // Most objects have no policy, and are spared a signal.
    if (!isTargeted()) return find();
    const attached = stable(find);
    this.#attached.set(target.metadata, attached);
    return attached.value;
  }

  stagesOf(plugin: AnyPlugin): FilterStages {
    return this.#stages.get(plugin) ?? new Map();
  }

  /** The policies, all of which must be free of faults. */
  sound(ids: readonly PolicyId[]): SoundPolicy[] {
    return ids.flatMap((id) => {
      const policy = this.nodes.find(id)?.output.value.policy;
      return policy ? atPlace(policy, id, this.nodes.scope.options) : [];
    });
  }

  /** Routes with the same policies share one effect, and so the same encoded config. */
  effectOf(ranked: readonly PolicyId[]): RouteEffect {
    const policies = this.sound(inForce(ranked, this));
    let tree = this.#effects;
    for (const policy of policies) {
      const next = tree.next.get(policy) ?? { next: new WeakMap() };
      tree.next.set(policy, next);
      tree = next;
    }
    tree.effect ??= routeEffect(policies, (plugin) => this.stagesOf(plugin), this.nodes.scope.options);
    return tree.effect;
  }
}
