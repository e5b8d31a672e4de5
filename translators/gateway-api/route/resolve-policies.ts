import { Kinds } from "../../../schemas/kinds.js";
import { checkPolicies, inForce, policiesAt } from "../../resolve/policies-in-force.js";
import type { AttachedPolicy, PolicyId, Scope } from "../../resolve/scope.js";
import { Code } from "../../sdk/codes.js";
import { isKind, kindName } from "../../sdk/objects.js";
import type { Reporter } from "../../sdk/reporter.js";
import type { RuleSpec } from "./model.js";

/** The policies in force on a rule, and whether all of them exist and can be applied. */
export function resolveRulePolicies(
  rule: RuleSpec,
  { namespace, attached, field }: { namespace: string; attached: readonly AttachedPolicy[]; field: string },
  scope: Scope,
  log: Reporter,
): { policies: PolicyId[]; isSound: boolean } {
  const referenced = (rule.filters ?? []).flatMap(({ extensionRef }, index) => {
    if (!extensionRef) return [];
    const id = { ...extensionRef, namespace };
    return { id, isSound: checkExtensionRef(id, `${field}.filters[${index}].extensionRef`, scope, log) };
  });
  const ids = referenced.map(({ id }) => id);
  const policies = inForce([...ids, ...policiesAt(attached, rule.name)], scope.policies);
  const targeting = policies.filter(({ kind, name }) => !ids.some((id) => id.kind === kind && id.name === name));
  return {
    policies,
    isSound: checkPolicies(targeting, field, scope, log) && referenced.every(({ isSound }) => isSound),
  };
}

function checkExtensionRef(id: PolicyId, field: string, scope: Scope, log: Reporter): boolean {
  const { kind, namespace, name } = id;
  const resolver = scope.policies.resolvers.get(kindName(id));
  if (resolver?.atTarget || !resolver?.attachesTo.some((target) => isKind(target, Kinds.HTTPRoute))) {
    const cure = resolver?.atTarget ? "name the route in the policy's targetRefs instead" : "remove it";
    log.error(
      Code.Unsupported,
      field,
      `an ExtensionRef to a ${kind} cannot be applied, so these requests get 500; ${cure}`,
    );
    return false;
  }
  if (scope.has(id, namespace, name)) return checkPolicies([id], field, scope, log);
  log.error(
    Code.ReferenceNotFound,
    field,
    `${kind} ${namespace}/${name} does not exist, so these requests get 500; create it`,
  );
  return false;
}
