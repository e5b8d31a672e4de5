import { isError, type Problem } from "../../../schemas/diagnostic.js";
import { Kinds } from "../../../schemas/kinds.js";
import type { GroupKind, Resource } from "../../../schemas/resource.js";
import { isForeignKind } from "../../resolve/foreign-kinds.js";
import { type TargetEntry, targetEntries } from "../../resolve/policy-targets.js";
import type { BackendId, CheckScope } from "../../resolve/scope.js";
import { Code } from "../../sdk/codes.js";
import { withLabels } from "../../sdk/label-selector.js";
import { isKind, kindOf } from "../../sdk/objects.js";
import { asFarAsKnown, OUR_LIMITS, type Owner, parentOwner, routeOwner } from "./owners.js";
import { routesNaming } from "./route-references.js";

/**
 * The problems of any object, less those that only say what we would not do for a policy whose targets are all another
 * implementation's. That can be so only for the policies that others apply too: kgateway's and Gateway API's.
 */
export function withoutOurLimits(object: Resource, problems: Problem[], scope: CheckScope): Problem[] {
  const kind = kindOf(object);
  const isShared = kind.group === Kinds.Backend.group || kind.group === Kinds.Gateway.group;
  if (problems.length === 0 || !isShared) return problems;
  const entries = targetEntries(object);
  const isOnlyFor = (...owners: Owner[]) =>
    isKind(kind, Kinds.GatewayExtension) ? hasOnlyOthersPolicies(owners, scope) : isOthersPolicy(object, owners, scope);
  if (isOnlyFor("other")) return problems.filter((problem) => !isOurLimit(problem));
  if (isOnlyFor("other", "unlikely")) return asFarAsKnown(problems, "unlikely");
  const foreign = entries.filter((entry) => isForeignKind(kindIn(entry), scope.resolvers)).map(({ field }) => field);
  return problems.filter(({ code, field }) => code !== Code.PolicyNotApplied || !foreign.includes(field));
}

/** Here and below, `owners` are those that count as others. */
function isOthersPolicy(policy: Resource, owners: Owner[], scope: CheckScope): boolean {
  const [kind, entries] = [kindOf(policy), targetEntries(policy)];
  const { namespace, name } = policy.metadata;
  return entries.length > 0
    ? entries.every((entry) => reachesOnlyOthers(entry, namespace, owners, scope))
    : isKind(kind, Kinds.TrafficPolicy) && isUsedOnlyByOthers({ ...kind, namespace, name }, owners, scope);
}

/** Only a TrafficPolicy uses a GatewayExtension. */
function hasOnlyOthersPolicies(owners: Owner[], scope: CheckScope): boolean {
  return scope.remember(`only TrafficPolicies of ${owners}`, () => {
    const policies = scope.list(Kinds.TrafficPolicy);
    return policies.length > 0 && policies.every((policy) => isOthersPolicy(policy, owners, scope));
  });
}

function isOurLimit(problem: Problem): boolean {
  const { code, field } = problem;
  // Others take a CA from a Secret or a ClusterTrustBundle too.
  if (code === Code.InvalidReference) return field.startsWith("spec.validation.caCertificateRefs");
  return code === Code.PolicyNotApplied ? !isError(problem) : OUR_LIMITS.includes(code);
}

function kindIn({ group = "", kind }: TargetEntry): GroupKind {
  return { group, kind };
}

function reachesOnlyOthers(entry: TargetEntry, namespace: string, owners: Owner[], scope: CheckScope): boolean {
  const kind = kindIn(entry);
  if (isForeignKind(kind, scope.resolvers)) return true;
  return scope.remember(`others ${JSON.stringify([owners, kind, namespace, entry.name, entry.matchLabels])}`, () => {
    const names =
      entry.name === undefined
        ? withLabels(scope.list(kind, namespace), entry.matchLabels).map(({ metadata }) => metadata.name)
        : [entry.name];
    return names.length > 0 && names.every((name) => isOthersTarget({ ...kind, namespace, name }, owners, scope));
  });
}

function isOthersTarget(id: BackendId, owners: Owner[], scope: CheckScope): boolean {
  if (isKind(id, Kinds.Gateway)) return owners.includes(parentOwner(id, scope));
  if (!isKind(id, Kinds.HTTPRoute)) return isUsedOnlyByOthers(id, owners, scope);
  const route = scope.get(Kinds.HTTPRoute, id.namespace, id.name);
  return route !== undefined && owners.includes(routeOwner(route, scope));
}

function isUsedOnlyByOthers(id: BackendId, owners: Owner[], scope: CheckScope): boolean {
  const routes = routesNaming(id, scope);
  return routes.length > 0 && routes.every((route) => owners.includes(routeOwner(route, scope)));
}
