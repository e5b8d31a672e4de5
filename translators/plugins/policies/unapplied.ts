import { type Gateway, type HTTPRoute, Kinds } from "../../../schemas/kinds.js";
import {
  Code,
  type GroupKind,
  qualifiedName,
  type ResolveContext,
  type Resolver,
  type Resource,
  valueAt,
  withLabels,
} from "../../sdk/index.js";

const TARGET_KINDS: readonly GroupKind[] = [Kinds.Backend, Kinds.Gateway, Kinds.HTTPRoute, Kinds.Service];

/** For a kind of policy that we do not apply. Someone who moves from kgateway must hear that theirs does nothing. */
export function unappliedPolicy({ group, kind }: GroupKind): Resolver {
  const reads = [...TARGET_KINDS, Kinds.GatewayClass];
  return { group, kind, backendRef: "nothing", reads, resolve: warnOfTargets, status: () => undefined };
}

/** No schema has checked the policy, so nothing about its shape is assumed. */
function warnOfTargets(policy: Resource, context: ResolveContext): void {
  for (const list of ["targetRefs", "targetSelectors"]) {
    const targets = valueAt(policy, "spec", list);
    for (const [index, target] of (Array.isArray(targets) ? targets : []).entries()) {
      const found = findTarget(target, context);
      if (!found || isAnothers(found, context)) continue;
      const message = `${policy.kind} is not supported, so ${found.kind} "${found.metadata.name}" is served without it`;
      context.warn(Code.PolicyNotApplied, `spec.${list}[${index}]`, message);
    }
  }
}

function findTarget(target: unknown, context: ResolveContext): Resource | undefined {
  const kind = TARGET_KINDS.find(({ kind }) => kind === valueAt(target, "kind"));
  const name = valueAt(target, "name");
  if (!kind || typeof name === "string") return kind && context.get(kind, String(name));
  const matchLabels = { ...(valueAt(target, "matchLabels") as Record<string, string> | undefined) };
  return withLabels(context.list(kind), matchLabels)[0];
}

/** Whether the target is a Gateway that we do not serve, or a route whose parents in its namespace are all such. */
function isAnothers(target: Resource, context: ResolveContext): boolean {
  const { gateways, matchGatewayClass, controllerName } = context.options;
  if (target.kind === Kinds.HTTPRoute.kind) {
    const parents = ((target as HTTPRoute).spec.parentRefs ?? []).map(
      ({ namespace = target.metadata.namespace, name }) =>
        namespace === target.metadata.namespace && context.get(Kinds.Gateway, name),
    );
    return parents.length > 0 && parents.every((parent) => parent && isAnothers(parent, context));
  }
  if (target.kind !== Kinds.Gateway.kind) return false;
  if (gateways.length > 0 && !gateways.includes(qualifiedName(target.metadata))) return true;
  const className = (target as Gateway).spec.gatewayClassName;
  return matchGatewayClass && context.get(Kinds.GatewayClass, className)?.spec.controllerName !== controllerName;
}
