import { computed, type ReadonlySignal } from "@preact/signals-core";
import { isError, type Problem } from "../../schemas/diagnostic.js";
import { applyToCluster, checkChanges, type FilterStages, type SoundPolicy } from "../emit/apply-policies.js";
import { setOwners } from "../emit/owners.js";
import { guardCluster } from "../envoy/address-guard.js";
import { lacksClientCertificate } from "../envoy/client-certificate.js";
import { attachmentProblems, policyStatus } from "../resolve/policy-status.js";
import { policyKey } from "../resolve/policy-targets.js";
import { pluginFailure, type Resolution, resolveObject } from "../resolve/resolve-object.js";
import type { PolicyId, Scope } from "../resolve/scope.js";
import { acceptedStatus } from "../sdk/conditions.js";
import type { Emitted, Outcome, RouteTarget } from "../sdk/plugin.js";
import { type AnyPlugin, isPolicy, type PolicyPlugin } from "../sdk/policy-plugin.js";
import { type Report, report } from "./report.js";
import { stable } from "./signals.js";
import type { Slot } from "./store.js";

interface Output {
  emitted?: Emitted;
  target?: RouteTarget;
  /** Set if the object is a policy. */
  policy?: SoundPolicy;
  failure?: Problem;
}

interface NodeContext {
  scope: Scope;
  policies: { sound(ids: readonly PolicyId[]): SoundPolicy[]; stagesOf(plugin: PolicyPlugin): FilterStages };
  port?: number;
  withMarks(target: RouteTarget): RouteTarget;
  gateways(): Outcome["gateways"];
}

const UNRESOLVED: Resolution = {
  policies: [],
  problems: [],
  usedSecrets: [],
  usedConfigMaps: [],
  usedPorts: [],
  calledBackends: [],
};

/** One object of a plugin's kind, or one port of it, on its way from admission to protos. */
export class BackendNode {
  readonly resolution: ReadonlySignal<Resolution>;
  readonly model = stable(() => this.resolution.value.model);
  readonly #policies = stable(() => this.resolution.value.policies);
  readonly output = computed(() => this.#emit(this.model.value));
  /** It stays the same while only the cluster changes, so that routes are left alone. */
  readonly target = stable(() => {
    const { target } = this.output.value;
    return target && this.context.withMarks(target);
  });
  readonly lacksCertificate = computed(() => {
    const { emitted, target } = this.output.value;
    return emitted?.clusters.some((cluster) => cluster.name === target?.cluster && lacksClientCertificate(cluster));
  });
  /** The first reason why the object is not in use. */
  readonly fault = stable(() => this.problems.find(isError));
  readonly report = stable(() => this.#report());
  readonly usedSecrets = stable(() => this.resolution.value.usedSecrets);
  readonly usedPorts = stable(() => this.resolution.value.usedPorts);
  readonly calledBackends = stable(() => this.resolution.value.calledBackends);
  readonly usedConfigMaps = stable(() => this.resolution.value.usedConfigMaps);

  constructor(
    private readonly plugin: AnyPlugin,
    private readonly slot: Slot,
    private readonly context: NodeContext,
  ) {
    this.resolution = computed(() => {
      const { object } = slot.value;
      return object ? resolveObject(plugin, object, context.scope, context.port) : UNRESOLVED;
    });
  }

  /** Those found after admission. */
  get problems(): Problem[] {
    const { failure } = this.output.value;
    return failure ? [...this.resolution.value.problems, failure] : this.resolution.value.problems;
  }

  #emit(model: unknown): Output {
    if (model === undefined) return {};
    const { plugin } = this;
    const { options } = this.context.scope;
    try {
      const emitted = plugin.emit?.(model, options);
      const target = plugin.route?.(model, options);
      const policy = isPolicy(plugin) ? this.#asPolicy(plugin, model) : undefined;
      return { emitted: emitted && this.#finish(emitted, target), target, policy };
    } catch (error) {
      return { failure: pluginFailure(plugin, error) };
    }
  }

  /** The address guard comes last, so that no policy can take it away. */
  #finish(emitted: Emitted, target: RouteTarget | undefined): Emitted {
    const { scope, policies } = this.context;
    const clusters = emitted.clusters.map((given) => {
      const applied = given.name === target?.cluster ? policies.sound(this.#policies.value) : [];
      const cluster = applyToCluster(given, applied, scope.options);
      return emitted.trustedClusters?.includes(cluster.name) ? cluster : guardCluster(cluster, scope.options);
    });
    const owners = [this.slot.peek().id];
    for (const resource of [...clusters, ...(emitted.endpoints ?? [])]) setOwners(resource, owners);
    return { ...emitted, clusters };
  }

  #asPolicy(plugin: PolicyPlugin, model: unknown): SoundPolicy {
    const { options } = this.context.scope;
    const { namespace, name } = this.slot.peek().id;
    return {
      key: policyKey({ group: plugin.group, kind: plugin.kind, namespace, name }),
      plugin,
      model,
      changes: checkChanges(plugin.applyToRoute?.(model, options) ?? {}, this.context.policies.stagesOf(plugin)),
    };
  }

  #report(): Report {
    const { plugin, context } = this;
    const entry = this.slot.value;
    const unattached = isPolicy(plugin) && entry.object ? attachmentProblems(entry.object, plugin, context.scope) : [];
    const problems = [...this.problems, ...unattached];
    const outcome: Outcome = {
      id: entry.id,
      generation: entry.generation,
      errors: [...entry.problems, ...problems].filter(isError),
      warnings: problems.filter((problem) => !isError(problem)),
      controllerName: context.scope.options.controllerName,
      // A getter, so that only a status that reads it is made again when a route changes.
      get gateways() {
        return context.gateways();
      },
    };
    try {
      return report(entry, problems, statusOf(plugin, outcome));
    } catch (error) {
      return report(entry, [...problems, pluginFailure(plugin, error)], undefined);
    }
  }
}

function statusOf(plugin: AnyPlugin, outcome: Outcome): object | undefined {
  if (plugin.status) return plugin.status(outcome);
  return isPolicy(plugin) ? policyStatus(plugin, outcome) : acceptedStatus(outcome);
}
