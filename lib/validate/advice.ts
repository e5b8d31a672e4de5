// The warnings about what translation takes without a word, but what its author can hardly have meant.
import type { Problem } from "../../schemas/diagnostic.js";
import { type HTTPRoute, Kinds } from "../../schemas/kinds.js";
import { type GroupKind, qualifiedName } from "../../schemas/resource.js";
import { type CheckOptions, checkScope } from "../../translators/check.js";
import { exposedModelWarnings } from "../../translators/gateway-api/review/exposed-models.js";
import { idlePolicyChecker } from "../../translators/gateway-api/review/idle-policies.js";
import { idleRouteWarnings } from "../../translators/gateway-api/review/idle-routes.js";
import { gatewayFinder, routeOwner } from "../../translators/gateway-api/review/owners.js";
import { gatewayRefsOf, referencesOf } from "../../translators/gateway-api/review/route-references.js";
import { shadowingWarnings } from "../../translators/gateway-api/review/shadowing.js";
import type { CheckScope, ObjectReader } from "../../translators/resolve/scope.js";
import { Code } from "../../translators/sdk/codes.js";
import { groupBy } from "../../translators/sdk/collections.js";
import { isKind, kindOf } from "../../translators/sdk/objects.js";
import { overlaysOf } from "./overlays.js";
import { type Doubtful, hasGuessedMatch, hasUnsettledReach } from "./rendering-doubts.js";

interface Checked extends Doubtful {
  problems: Problem[];
}

/** The definitions of each `namespace/name`. */
type Definitions = ReadonlyMap<string, readonly Checked[]>;

const isOf = (kind: GroupKind) => (one: Checked) => isKind(kindOf(one.object), kind);
const routeOf = ({ object }: Checked) => object as HTTPRoute;

/** Adds the advice to each object's problems. `whole` is the scope of all the objects. */
export function addAdvice(all: readonly Checked[], whole: ObjectReader, plugins: CheckOptions["plugins"]): void {
  const routes = all.filter(isOf(Kinds.HTTPRoute)).map(routeOf);
  const named = routes.flatMap((route) => [...gatewayRefsOf(route), ...referencesOf(route).map(({ to }) => to)]);
  const objects = all.map(({ object }) => object);
  const checkPolicy = idlePolicyChecker(objects, named, checkScope(whole, plugins));
  for (const { object, problems } of all) problems.push(...checkPolicy(object));
  if (routes.length === 0) return;

  // Applications that are deployed together may each bring the same Namespace, so that marks no overlay.
  const marking = all.filter((one) => !isOf(Kinds.Namespace)(one));
  const gateways = definitionsOf(Kinds.Gateway, all);
  const copies = copiedRoutes(all);
  for (const { members, scope } of overlaysOf(marking, whole)) {
    const checked = checkScope(scope, plugins);
    const parts = groupBy(members, (one) => [copies.has(one) && one.object.metadata.namespace]);
    for (const part of parts.values()) adviseOnRoutes(part, gateways, checked);
  }
}

/** The routes of a base that overlays have put into several namespaces, which may well be in as many clusters. */
function copiedRoutes(all: readonly Checked[]): Set<Checked> {
  if (all.every(({ file }) => file === all[0]?.file)) return new Set();
  const alike = groupBy(all.filter(isOf(Kinds.HTTPRoute)), ({ file, object }) => [`${object.metadata.name} ${file}`]);
  return new Set([...alike.values()].filter((routes) => routes.length > 1).flat());
}

function definitionsOf(kind: GroupKind, all: readonly Checked[]): Definitions {
  return groupBy(all.filter(isOf(kind)), ({ object }) => [qualifiedName(object.metadata)]);
}

/** `members` are the objects of one overlay, and `allGateways` are those of the whole input. */
function adviseOnRoutes(members: readonly Checked[], allGateways: Definitions, scope: CheckScope): void {
  const routes = members.filter(isOf(Kinds.HTTPRoute)).filter((one) => routeOwner(routeOf(one), scope) !== "other");
  for (const route of routes) route.problems.push(...idleRouteWarnings(routeOf(route), scope));

  const [ownGateways, ownRoutes] = [definitionsOf(Kinds.Gateway, members), definitionsOf(Kinds.HTTPRoute, members)];
  // A route of a base meets another Gateway in each overlay, so none of their listeners is taken for granted.
  const find = gatewayFinder(scope);
  const findGateway = (name: string) =>
    (ownGateways.get(name) ?? allGateways.get(name))?.length === 1 ? find(name) : undefined;
  // A file that repeats a name holds several overlays, and nothing tells which of its routes are in which.
  const isRepeated = (definitions: Definitions, id: { namespace: string; name: string }) =>
    (definitions.get(qualifiedName(id))?.length ?? 0) > 1;
  const isApart = (route: HTTPRoute) =>
    isRepeated(ownRoutes, route.metadata) || gatewayRefsOf(route).some((ref) => isRepeated(ownGateways, ref));

  const isTooLarge = ({ problems }: Checked) => problems.some(({ code }) => code === Code.TooLarge);
  const served = routes.filter((route) => !isTooLarge(route) && !hasGuessedMatch(route));
  const isAlone = (route: Checked) => isApart(routeOf(route)) || hasUnsettledReach(route);
  for (const together of groupBy(served, (route) => [isAlone(route) && route]).values()) {
    for (const compare of [shadowingWarnings, exposedModelWarnings]) {
      const warnings = compare(together.map(routeOf), findGateway, scope);
      for (const [index, { problems }] of together.entries()) problems.push(...(warnings[index] ?? []));
    }
  }
}
