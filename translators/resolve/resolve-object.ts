import { isError, type Problem } from "../../schemas/diagnostic.js";
import { Kinds } from "../../schemas/kinds.js";
import { type GroupKind, groupOf, qualifiedName, type Resource } from "../../schemas/resource.js";
import { Code } from "../sdk/codes.js";
import { isKind, kindName } from "../sdk/objects.js";
import type { PolicyKind, ResolveContext, Resolver } from "../sdk/plugin.js";
import { isPolicy } from "../sdk/policy-plugin.js";
import { createProblemLog, type Reporter } from "../sdk/reporter.js";
import { checkPolicies, inForce, mergeModels, policiesAt } from "./policies-in-force.js";
import { followReference, type Reached, secretReaders } from "./references.js";
import type { PolicyId, Scope } from "./scope.js";

export interface Resolution extends Reached {
  /** Absent if there is an error. */
  model?: unknown;
  /** The policies in force on the object. */
  policies: PolicyId[];
  problems: Problem[];
  usedSecrets: string[];
  usedConfigMaps: string[];
}

type PolicySite = NonNullable<Parameters<ResolveContext["policy"]>[1]>;

/** Runs a plugin's `resolve` with a context for the object's own namespace. */
export function resolveObject(resolver: Resolver, object: Resource, scope: Scope, port?: number): Resolution {
  const { namespace } = object.metadata;
  const log = createProblemLog();
  const used: Omit<Resolution, "policies" | "problems"> = {
    usedSecrets: [],
    usedConfigMaps: [],
    usedPorts: [],
    calledBackends: [],
  };
  const from = { group: resolver.group, kind: resolver.kind, namespace };
  const self: PolicySite = { object, field: "" };
  const context: ResolveContext = {
    options: scope.options,
    port,
    get(kind, name) {
      if (isKind(kind, Kinds.Secret)) used.usedSecrets.push(`${namespace}/${name}`);
      if (isKind(kind, Kinds.ConfigMap)) used.usedConfigMaps.push(`${namespace}/${name}`);
      return scope.get(kind, isKind(kind, Kinds.GatewayClass) ? "" : namespace, name);
    },
    list(kind) {
      const objects = scope.list(kind, namespace);
      if (isKind(kind, Kinds.ConfigMap))
        for (const one of objects) used.usedConfigMaps.push(qualifiedName(one.metadata));
      return objects;
    },
    refused: (kind) => scope.refused(kind, namespace),
    ...secretReaders(from, used.usedSecrets, scope, log),
    reference: (reference) => followReference(reference, from, used, scope, log),
    policy: (kind, site = self) => mergedPolicy(kind, site, scope, log),
    error: log.error,
    warn: log.warn,
  };
  try {
    if (port !== undefined) self.sectionName = resolver.sections?.(object).find((one) => one.port === port)?.name;
    const policies = policiesOf(self, scope);
    checkPolicies(policies, "", scope, log);
    warnOfUnreachedTargets(resolver, object, log);
    const model = resolver.resolve(object, context);
    // A guard with no model would otherwise vanish in silence.
    if (model === undefined && isPolicy(resolver) && !log.problems.some(isError))
      throw new Error("resolve gave no model");
    return { model: log.problems.some(isError) ? undefined : model, policies, problems: log.problems, ...used };
  } catch (error) {
    return { policies: [], problems: [...log.problems, pluginFailure(resolver, error)], ...used };
  }
}

/** A plugin that throws costs only the object that it was working on. */
export function pluginFailure({ kind }: GroupKind, error: unknown): Problem {
  if (error instanceof PluginError) return error.problem;
  const message = `the ${kind} plugin has a bug, and threw ${error instanceof Error ? error : "something"}`;
  return { severity: "error", code: Code.PluginFailure, field: "", message };
}

class PluginError extends Error {
  constructor(readonly problem: Problem) {
    super(problem.message);
  }
}

/** Runs a policy's hook on behalf of another object, so that `pluginFailure` names the right plugin if it throws. */
export function blamePlugin<T>(plugin: GroupKind, hook: () => T): T {
  try {
    return hook();
  } catch (error) {
    throw new PluginError(pluginFailure(plugin, error));
  }
}

function policiesOf(
  { object: { apiVersion, kind, metadata }, sectionName }: PolicySite,
  { policies }: Scope,
): PolicyId[] {
  return inForce(
    policiesAt(policies.attachedTo({ group: groupOf(apiVersion), kind, metadata }), sectionName),
    policies,
  );
}

function mergedPolicy<Model>(
  kind: PolicyKind<Model>,
  site: PolicySite,
  scope: Scope,
  log: Reporter,
): Model | undefined {
  const resolver = scope.policies.resolvers.get(kindName(kind));
  const ids = policiesOf(site, scope).filter((id) => isKind(id, kind));
  if (!resolver || ids.length === 0 || !checkPolicies(ids, site.field, scope, log)) return undefined;
  return mergeModels(resolver, ids.map(scope.resolutions.modelOf)) as Model;
}

function warnOfUnreachedTargets(resolver: Resolver, object: Resource, log: Reporter): void {
  for (const { group, kind, name } of resolver.targets?.(object) ?? []) {
    if (group !== Kinds.Gateway.group) continue;
    const message = `it has no effect on ${kind} "${name}", as its plugin is not a policy plugin; give that attachesTo`;
    log.warn(Code.PolicyWithoutTarget, "", message);
  }
}
