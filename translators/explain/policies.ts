import { Kinds } from "../../schemas/kinds.js";
import type { GatewayListener } from "../gateway-api/gateway/resolve-listener.js";
import { checkedPolicies, inForce } from "../resolve/policies-in-force.js";
import { policyKey } from "../resolve/policy-targets.js";
import type { BackendId, PolicyId } from "../resolve/scope.js";
import { isKind } from "../sdk/objects.js";
import type { PolicyInForce } from "./explanation.js";
import { entryOf, faultOf, fieldsOf, type Inspection, placeOf, type RuleMatch } from "./inspection.js";

export type LeveledPolicy = Omit<PolicyId, "level"> & Pick<PolicyInForce, "level">;

/** Those in force on a listener, or on a rule there. A listener's model has none while one of them is broken. */
export function policiesOnRoute(
  inspection: Inspection,
  listener: GatewayListener,
  winner?: RuleMatch,
): LeveledPolicy[] {
  const { policies } = inspection.graphs.backends;
  return inForce([...(winner?.rule.policies ?? []), ...policiesOnListener(inspection, listener)], policies).map(
    (id) => ({
      ...id,
      level: id.level ?? (winner ? levelOnRule(inspection, winner, id) : "route"),
    }),
  );
}

export function policiesOnListener({ graphs }: Inspection, { gateway, name, field }: GatewayListener): PolicyId[] {
  const { scope } = graphs.backends;
  const metadata = scope.get(Kinds.Gateway, gateway.namespace, gateway.name)?.metadata ?? gateway;
  return checkedPolicies({ ...Kinds.Gateway, metadata }, { sectionName: name, field }, scope).policies;
}

export function policiesOnBackend({ graphs }: Inspection, backend: BackendId): LeveledPolicy[] {
  return graphs.backends.find(backend)?.resolution.value.policies.map((id) => ({ ...id, level: "backend" })) ?? [];
}

/** The emitter has no need to tell a rule's policies from its route's, so the model does not. */
export function levelOnRule(
  { graphs }: Inspection,
  { route, ruleIndex }: Pick<RuleMatch, "route" | "ruleIndex">,
  id: PolicyId,
): "rule" | "route" {
  const { object } = route.entry;
  const spec = object?.spec.rules[ruleIndex];
  const isReferenced = spec?.filters?.some(({ extensionRef: ref }) => ref?.name === id.name && isKind(ref, id));
  const attached = object ? graphs.backends.policies.attachedTo({ ...Kinds.HTTPRoute, metadata: object.metadata }) : [];
  const isOnSection = attached.some(
    ({ id: own, sectionName }) =>
      sectionName && sectionName === spec?.name && policyKey(own) === policyKey(id) && own.target === id.target,
  );
  return isReferenced || isOnSection ? "rule" : "route";
}

export function describePolicy(inspection: Inspection, policy: LeveledPolicy): PolicyInForce {
  const { kind, namespace, name, level } = policy;
  const entry = entryOf(inspection, policy);
  const error = faultOf(inspection, policy);
  return { kind, namespace, name, level, fields: fieldsOf(entry), error, ...placeOf(entry) };
}
