import { isError, type Problem } from "../../../schemas/diagnostic.js";
import { Kinds } from "../../../schemas/kinds.js";
import type { GroupKind, Resource } from "../../../schemas/resource.js";
import { isForeignKind } from "../../resolve/foreign-kinds.js";
import { type TargetEntry, targetEntries } from "../../resolve/policy-targets.js";
import type { BackendId, CheckScope } from "../../resolve/scope.js";
import { Code } from "../../sdk/codes.js";
import { withLabels } from "../../sdk/label-selector.js";
import { isKind, kindOf } from "../../sdk/objects.js";
import { parentOwner, routeOwner } from "./owners.js";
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
  const isOthers = isKind(kind, Kinds.GatewayExtension) ? hasOnlyOthersPolicies(scope) : isOthersPolicy(object, scope);
  if (isOthers) return problems.filter((problem) => !isOurLimit(problem));
  const foreign = entries.filter((entry) => isForeignKind(kindIn(entry), scope.resolvers)).map(({ field }) => field);
  return problems.filter(({ code, field }) => code !== Code.PolicyNotApplied || !foreign.includes(field));
}

function isOthersPolicy(policy: Resource, scope: CheckScope): boolean {
  const [kind, entries] = [kindOf(policy), targetEntries(policy)];
  const { namespace, name } = policy.metadata;
  return entries.length > 0
    ? entries.every((entry) => reachesOnlyOthers(entry, namespace, scope))
    : isKind(kind, Kinds.TrafficPolicy) && isUsedOnlyByOthers({ ...kind, namespace, name }, scope);
}

/** Only a TrafficPolicy uses a GatewayExtension. */
function hasOnlyOthersPolicies(scope: CheckScope): boolean {
  return scope.remember("only others' TrafficPolicies", () => {
    const policies = scope.list(Kinds.TrafficPolicy);
    return policies.length > 0 && policies.every((policy) => isOthersPolicy(policy, scope));
  });
}

const LIMITS: readonly string[] = [Code.Unsupported, Code.IgnoredField, Code.TooLarge];

function isOurLimit(problem: Problem): boolean {
  const { code, field } = problem;
  // Others take a CA from a Secret or a ClusterTrustBundle too.
  if (code === Code.InvalidReference) return field.startsWith("spec.validation.caCertificateRefs");
  return code === Code.PolicyNotApplied ? !isError(problem) : LIMITS.includes(code);
}

function kindIn({ group = "", kind }: TargetEntry): GroupKind {
  return { group, kind };
}

function reachesOnlyOthers(entry: TargetEntry, namespace: string, scope: CheckScope): boolean {
  const kind = kindIn(entry);
  if (isForeignKind(kind, scope.resolvers)) return true;
  return scope.remember(`others ${JSON.stringify([kind, namespace, entry.name, entry.matchLabels])}`, () => {
    const names =
      entry.name === undefined
        ? withLabels(scope.list(kind, namespace), entry.matchLabels).map(({ metadata }) => metadata.name)
        : [entry.name];
    return names.length > 0 && names.every((name) => isOthersTarget({ ...kind, namespace, name }, scope));
  });
}

function isOthersTarget(id: BackendId, scope: CheckScope): boolean {
  if (isKind(id, Kinds.Gateway)) return parentOwner(id, scope) === "other";
  if (!isKind(id, Kinds.HTTPRoute)) return isUsedOnlyByOthers(id, scope);
  const route = scope.get(Kinds.HTTPRoute, id.namespace, id.name);
  return route !== undefined && routeOwner(route, scope) === "other";
}

function isUsedOnlyByOthers(id: BackendId, scope: CheckScope): boolean {
  const routes = routesNaming(id, scope);
  return routes.length > 0 && routes.every((route) => routeOwner(route, scope) === "other");
}
