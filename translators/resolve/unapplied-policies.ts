// The policies that name a Gateway or an HTTPRoute and yet leave it, or a part of it, as it is. Neither case is a fault that
// closes the target: Gateway API has a policy with an unknown section fail to attach, and lets the older of two policies win.
import { isObject, valueAt } from "../../schemas/admission/json.js";
import type { Problem } from "../../schemas/diagnostic.js";
import { Kinds } from "../../schemas/kinds.js";
import { Code } from "../sdk/codes.js";
import { groupBy } from "../sdk/collections.js";
import { isKind, kindName } from "../sdk/objects.js";
import { createProblemLog, type Reporter } from "../sdk/reporter.js";
import { policyKey, targetEntries } from "./policy-targets.js";
import type { AttachedPolicy, PolicyId, PolicyTarget, Scope } from "./scope.js";

/** The warnings for a Gateway or an HTTPRoute, whose listeners or rules have the names `sections`. */
export function unappliedPolicies(
  target: PolicyTarget,
  sections: readonly (string | undefined)[],
  scope: Scope,
): Problem[] {
  // A repository's overlays each bring policies for one name, and those never meet.
  if (scope.isPartial) return [];
  const [list, part] = isKind(target, Kinds.Gateway) ? ["spec.listeners", "listener"] : ["spec.rules", "rule"];
  const log = createProblemLog();
  for (const [section, policies] of groupBy(scope.policies.attachedTo(target), ({ sectionName }) => [sectionName])) {
    const ids = idsOf(policies);
    if (section === undefined || sections.includes(section)) {
      const field = section === undefined ? "" : `${list}[${sections.indexOf(section)}]`;
      for (const ofKind of groupBy(ids, (id) => [kindName(id)]).values()) warnOfLostFields(ofKind, field, scope, log);
      continue;
    }
    // A selector may well reach objects that lack the section.
    for (const { kind, name } of ids.filter((id) => namesSection(id, target, section, scope))) {
      const message = `the ${kind} "${name}" is for a ${part} named "${section}", and there is none, so requests pass without it; correct one of the names`;
      log.warn(Code.PolicyNotApplied, list, message);
    }
  }
  return log.problems;
}

/** Each policy once, in order of precedence. */
function idsOf(policies: readonly AttachedPolicy[]): PolicyId[] {
  return [...new Map(policies.map(({ id }) => [policyKey(id), id])).values()];
}

function namesSection(id: PolicyId, { kind, metadata }: PolicyTarget, section: string, scope: Scope): boolean {
  return targetEntries(scope.get(id, id.namespace, id.name)).some(
    (entry) => entry.kind === kind && entry.name === metadata.name && entry.sectionName === section,
  );
}

/** A field is lost if the kind's `merge` leaves it as the older policies have it. Without that hook, the policy says so. */
function warnOfLostFields(ids: readonly PolicyId[], field: string, scope: Scope, log: Reporter): void {
  const [first, second] = ids;
  const resolver = first && second && scope.policies.resolvers.get(kindName(first));
  if (!resolver?.merge) return;
  const winners = new Map<string, string>();
  let older: Record<string, unknown> | undefined;
  for (const id of ids) {
    const model = scope.resolutions.modelOf(id);
    if (!isObject(model)) continue;
    let merged: Record<string, unknown>;
    try {
      merged = older ? Object(resolver.merge(older, model)) : model;
    } catch {
      // The routes that these policies cover answer 500, and report this.
      return;
    }
    const policy = scope.get(id, id.namespace, id.name);
    for (const key of Object.keys(model).filter((key) => valueAt(policy, "spec", ...key.split(".")) !== undefined)) {
      const winner = winners.get(key);
      if (winner === undefined) winners.set(key, id.name);
      else if (merged[key] === older?.[key]) {
        const message = `${key} of the ${id.kind} "${id.name}" has no effect here, as "${winner}" sets it too and takes precedence; set it in one of them`;
        log.warn(Code.PolicyNotApplied, field, message);
      }
    }
    older = merged;
  }
}
