import type { Problem } from "../../schemas/diagnostic.js";
import { Code } from "../sdk/codes.js";
import { groupBy } from "../sdk/collections.js";
import { isKind, kindName } from "../sdk/objects.js";
import type { PolicyResolver } from "../sdk/policy-plugin.js";
import { createProblemLog, type Reporter } from "../sdk/reporter.js";
import { keysReaching, policiesOn, policyKey } from "./policy-targets.js";
import type { AttachedPolicy, PolicyId, PolicyLookup, PolicyTarget, Scope } from "./scope.js";

/** The policies of every kind that name or select an object. */
export function attachedPolicies(target: PolicyTarget, scope: Scope): AttachedPolicy[] {
  return resolversFor(target, scope).flatMap((resolver) => policiesOn(target, resolver, scope));
}

/** The kinds of policy that may target an object, and that its namespace has any of. */
export function resolversFor(target: PolicyTarget, scope: Scope): PolicyResolver[] {
  const { namespace } = target.metadata;
  const found: PolicyResolver[] = [];
  for (const resolver of scope.policies.resolvers.values()) {
    if (!resolver.attachesTo.some((kind) => isKind(target, kind))) continue;
    if (scope.list(resolver, namespace).length + scope.refused(resolver, namespace).length > 0) found.push(resolver);
  }
  return found;
}

/** The policies of one section of an object, and then those of the whole object. */
export function policiesAt(attached: readonly AttachedPolicy[], sectionName: string | undefined): PolicyId[] {
  const at = (section: string | undefined) => attached.filter((policy) => policy.sectionName === section);
  return [...(sectionName === undefined ? [] : at(sectionName)), ...at(undefined)].map(({ id }) => id);
}

/** Of policies in order of precedence, each once, or once a level or target, and of a kind that does not merge only the first. */
export function inForce(ranked: readonly PolicyId[], { resolvers }: PolicyLookup): PolicyId[] {
  if (ranked.length === 0) return [];
  const keyOf = (id: PolicyId) => `${policyKey(id)} ${resolvers.get(kindName(id))?.atLevel && id.level} ${id.target}`;
  const distinct = new Map(ranked.map((id) => [keyOf(id), id])).values();
  return [...groupBy(distinct, (id) => [kindName(id)])].flatMap(([kind, ids]) =>
    resolvers.get(kind)?.merge ? ids : ids.slice(0, 1),
  );
}

/** The policies in force on a section of an object, and the faults of those that cannot be applied. */
export function checkedPolicies(
  target: PolicyTarget,
  { sectionName, field }: { sectionName: string; field: string },
  scope: Scope,
): { policies: PolicyId[]; problems: Problem[] } {
  function check() {
    const log = createProblemLog();
    const policies = inForce(policiesAt(scope.policies.attachedTo(target), sectionName), scope.policies);
    checkPolicies(policies, field, scope, log);
    return { policies, problems: log.problems };
  }
  if (!scope.remember) return check();
  // Every overlay may define this object anew, and bring one more policy for it.
  const { namespace, name } = target.metadata;
  const keys = resolversFor(target, scope)
    .flatMap((resolver) => [scope.refused(resolver, namespace), scope.list(resolver, namespace)])
    .map((list) => keysReaching(target, list));
  return scope.remember(JSON.stringify([kindName(target), namespace, name, sectionName, field, keys]), check);
}

/** Reports each policy that cannot be applied, and says whether all can. */
export function checkPolicies(ids: readonly PolicyId[], field: string, scope: Scope, reporter: Reporter): boolean {
  const faults = ids.flatMap((id) => {
    const policy = `the ${id.kind} "${id.name}"`;
    if (!scope.get(id, id.namespace, id.name)) {
      return { code: Code.InvalidReference, message: `${policy} has errors of its own; mend those first` };
    }
    const fault = scope.resolutions.faultOf(id);
    return fault ? { code: fault.code, message: `${policy} cannot be applied: ${fault.message}` } : [];
  });
  for (const { code, message } of faults) reporter.error(code, field, message);
  return faults.length === 0;
}

/** One model for sound policies of one kind, which are in order of precedence. */
export function mergeModels(resolver: PolicyResolver, models: readonly unknown[]): unknown {
  return models.reduce((higher, lower) => (resolver.merge ? resolver.merge(higher, lower) : higher));
}
