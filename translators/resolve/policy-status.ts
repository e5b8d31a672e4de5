import { valueAt } from "../../schemas/admission/json.js";
import type { Problem } from "../../schemas/diagnostic.js";
import { type Gateway, type HTTPRoute, Kinds } from "../../schemas/kinds.js";
import type { Resource } from "../../schemas/resource.js";
import { Code } from "../sdk/codes.js";
import { type Condition, condition, objectionOf } from "../sdk/conditions.js";
import { isKind, kindName } from "../sdk/objects.js";
import type { Outcome } from "../sdk/plugin.js";
import type { PolicyResolver } from "../sdk/policy-plugin.js";
import { createProblemLog, type Reporter } from "../sdk/reporter.js";
import { isStubService } from "../sdk/stub-service.js";
import { isForeignKind } from "./foreign-kinds.js";
import { policiesOn, type TargetEntry, targetEntries, targetKind, targetsOf } from "./policy-targets.js";
import type { PolicyTarget, Scope } from "./scope.js";

/** The API server refuses a status with more. */
const MAX_ANCESTORS = 16;

/** The entries of a policy that take no effect. They cost its other targets nothing, so they are kept from its model. */
export function attachmentProblems(policy: Resource, resolver: PolicyResolver, scope: Scope): Problem[] {
  const { namespace, name } = policy.metadata;
  const log = createProblemLog();
  for (const entry of targetEntries(policy)) {
    if (!targetKind(entry, resolver)) {
      const kinds = resolver.attachesTo.map(kindName).join(" or ");
      const given = { group: entry.group ?? "", kind: entry.kind };
      const cure = isForeignKind(given, scope.resolvers)
        ? "that kind is left to its own controller"
        : `name a ${kinds}`;
      log.warn(Code.PolicyNotApplied, entry.field, `it does not apply to a ${kindName(given)}; ${cure}`);
    } else if ((entry.namespace ?? namespace) !== namespace) {
      const message = `a policy applies only in its own namespace; create it in "${entry.namespace}"`;
      log.error(Code.ReferenceNotPermitted, `${entry.field}.namespace`, message);
    }
    // Such a selector can be at fault on none of its targets, which may be thousands.
    if (resolver.merge && entry.name === undefined) continue;
    for (const target of targetsOf(entry, namespace, resolver, scope)) {
      checkSection(entry, target, scope, log);
      if (resolver.merge) continue;
      const winner = policiesOn(target, resolver, scope).find(
        ({ id, sectionName }) => sectionName === entry.sectionName && scope.get(id, namespace, id.name),
      );
      if (!winner || winner.id.name === name) continue;
      const message = `the older policy "${winner.id.name}" has this target; keep one of the two`;
      log.error(Code.PolicyNotApplied, entry.field, message);
    }
  }
  return log.problems;
}

/** A selector may well reach objects that lack the section. A guard that misses its rule or listener is an error. */
function checkSection(
  { name, sectionName, field }: TargetEntry,
  target: PolicyTarget,
  scope: Scope,
  log: Reporter,
): void {
  const object = name !== undefined && scope.get(target, target.metadata.namespace, name);
  if (!object || sectionName === undefined) return;
  if (isStubService(object)) {
    const message = `Service "${name}" is a stub, whose ports have no names, so the policy is not applied; add the Service to the input`;
    return void log.warn(Code.PolicyNotApplied, field, message);
  }
  const parts = isKind(target, Kinds.Gateway)
    ? (object as Gateway).spec.listeners
    : isKind(target, Kinds.HTTPRoute) && (object as HTTPRoute).spec.rules;
  const resolver = scope.resolvers.get(kindName(target));
  // Only a host knows the sections of a kind of its own.
  if (!parts && !resolver) return;
  const names = (parts || resolver?.sections?.(object) || []).flatMap((section) => valueAt(section, "name") ?? []);
  if (names.includes(sectionName)) return;
  const cure = names.length > 0 ? `use ${names.join(" or ")}` : "remove sectionName";
  const message = `${target.kind} "${name}" has no section named "${sectionName}"; ${cure}`;
  if (parts) log.error(Code.ReferenceNotFound, `${field}.sectionName`, message);
  else log.warn(Code.PolicyNotApplied, field, message);
}

/** The status of a policy, as Gateway API prescribes it: the same conditions under each Gateway that it affects. */
export function policyStatus(resolver: PolicyResolver, outcome: Outcome): object {
  const conditions = resolver.conditions?.(outcome) ?? [acceptedCondition(outcome)];
  const { controllerName } = outcome;
  return {
    ancestors: outcome.gateways
      .slice(0, MAX_ANCESTORS)
      .map((gateway) => ({ ancestorRef: { ...Kinds.Gateway, ...gateway }, controllerName, conditions })),
  };
}

function acceptedCondition({ errors, warnings, generation }: Outcome): Condition {
  const own = errors.filter(({ field }) => !field.startsWith("spec.target"));
  const isConflict = errors.every(({ code }) => code === Code.PolicyNotApplied);
  const isAbsent = errors.some(({ code }) => code === Code.ReferenceNotFound);
  const reason = own.length > 0 ? "Invalid" : isConflict ? "Conflicted" : isAbsent ? "TargetNotFound" : "Invalid";
  return condition("Accepted", generation, objectionOf(reason, errors), warnings);
}
