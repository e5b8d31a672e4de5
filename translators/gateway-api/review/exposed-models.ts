// Finds the rules through which a client can ask a server for a model that another rule guards.
import type { Problem } from "../../../schemas/diagnostic.js";
import { type HTTPRoute, Kinds } from "../../../schemas/kinds.js";
import { qualifiedName } from "../../../schemas/resource.js";
import { MODEL_HEADER } from "../../emit/model-routing/wire.js";
import { policiesAt } from "../../resolve/policies-in-force.js";
import { policyKey } from "../../resolve/policy-targets.js";
import type { Scope } from "../../resolve/scope.js";
import { Code } from "../../sdk/codes.js";
import { groupBy, sortedUnique } from "../../sdk/collections.js";
import { isKind } from "../../sdk/objects.js";
import { createProblemLog } from "../../sdk/reporter.js";
import { covers as coversHost } from "../gateway/hostname.js";
import type { FindGateway } from "../route/attach.js";
import type { Match, RuleSpec } from "../route/model.js";
import { specificityOf } from "../route/precedence.js";
import { matchesOf } from "../route/resolve-match.js";
import { type Arena, reachAmong } from "./arenas.js";
import { covers, demandsOf } from "./covering.js";

const GUARD_FIELDS = ["acl", "apiKeyAuth", "basicAuth", "extAuth", "jwtAuth", "oauth2", "rbac"] as const;

/** The end of a path under which a server runs models. A rule for `/v1/files` may well go to the same server. */
const CALL = /\/(?:chat|completions|responses|messages|embeddings|rerank|audio|images)\b/;

/** A rule is compared with only so many guarded rules of a backend. Those that differ only in their model count as one. */
const MAX_COMPARED = 32;

interface PlacedRule {
  route: HTTPRoute;
  field: string;
  matches: Match[];
  backends: string[];
  arenas: Arena[];
  isGuarded: boolean;
}

/** The warnings for each of some routes that are deployed together. */
export function exposedModelWarnings(
  routes: readonly HTTPRoute[],
  findGateway: FindGateway,
  scope: Scope,
): Problem[][] {
  if (!routes.some(({ spec }) => spec.rules.some(({ matches }) => matches.some(isForModel)))) return [];
  const reachOf = reachAmong(routes, findGateway, scope);
  const rulesByRoute = routes.map((route) => rulesOf(route, reachOf(route).arenas, scope));
  const guarded = rulesByRoute.flat().filter(({ isGuarded, matches }) => isGuarded && matches.every(isForModel));
  const byBackend = groupBy(guarded, ({ backends }) => new Set(backends));
  for (const [backend, rules] of byBackend) byBackend.set(backend, sortedUnique(rules, shapeOf).slice(0, MAX_COMPARED));

  return rulesByRoute.map((rules) => {
    const log = createProblemLog();
    for (const open of rules.filter(({ isGuarded }) => !isGuarded)) {
      const rivals = open.backends.flatMap((backend) => byBackend.get(backend) ?? []);
      const passed = rivals.find((rival) => open.matches.some((match) => passesBy(match, open.arenas, rival)));
      if (!passed) continue;
      const rule = `${passed.field} of HTTPRoute ${qualifiedName(passed.route.metadata)}`;
      const message = `a client can ask this rule's backend for the model that ${rule} guards; guard this rule too, or give both the same hostnames and the same match but for the model`;
      log.warn(Code.ExposedModel, open.field, message);
    }
    return log.problems;
  });
}

function rulesOf(route: HTTPRoute, arenas: Arena[], scope: Scope): PlacedRule[] {
  const { namespace } = route.metadata;
  const attached = scope.policies.attachedTo({ ...Kinds.HTTPRoute, metadata: route.metadata });
  function hasGuard({ name, filters = [] }: RuleSpec): boolean {
    return [...filters.flatMap(({ extensionRef }) => extensionRef ?? []), ...policiesAt(attached, name)].some((id) => {
      const spec = isKind(id, Kinds.TrafficPolicy) && scope.get(Kinds.TrafficPolicy, namespace, id.name)?.spec;
      return spec && GUARD_FIELDS.some((field) => spec[field] && !("disable" in spec[field]));
    });
  }
  return route.spec.rules.map((rule, index) => ({
    route,
    arenas,
    field: `spec.rules[${index}]`,
    matches: matchesOf(rule),
    backends: (rule.backendRefs ?? []).map((ref) => `${policyKey({ namespace, ...ref })}:${ref.port}`),
    isGuarded: hasGuard(rule),
  }));
}

/** Whether an open match takes calls for the model that the guarded rule would not have taken first. */
function passesBy(open: Match, arenas: readonly Arena[], guarded: PlacedRule): boolean {
  if (isForModel(open) || open.method === "GET" || open.method === "HEAD") return false;
  const pathCovers = (wide: Match, narrow: Match) =>
    covers(demandsOf({ path: wide.path }), demandsOf({ path: narrow.path }));
  const takesCalls = (match: Match) =>
    pathCovers(open, match) || (pathCovers(match, open) && CALL.test(open.path.value));
  if (!guarded.matches.some(takesCalls)) return false;
  const isOutranked = guarded.matches.some(
    (match) => specificityOf(match) > specificityOf(open) && covers(demandsOf(anyModel(match)), demandsOf(open)),
  );
  return arenas.some(({ listener, hostname }) => {
    const hostnames = guarded.arenas.flatMap((arena) => (arena.listener === listener ? arena.hostname : []));
    if (hostnames.includes(hostname)) return !isOutranked;
    return hostnames.some((other) => coversHost(other, hostname) || coversHost(hostname, other));
  });
}

function shapeOf({ matches, arenas }: PlacedRule): string {
  return JSON.stringify([matches.map(anyModel), arenas.map(({ listener, hostname }) => [listener, hostname])]);
}

function isForModel({ headers = [] }: Match): boolean {
  return headers.some(({ name }) => name.toLowerCase() === MODEL_HEADER);
}

function anyModel(match: Match): Match {
  return { ...match, headers: match.headers?.filter(({ name }) => name.toLowerCase() !== MODEL_HEADER) };
}
