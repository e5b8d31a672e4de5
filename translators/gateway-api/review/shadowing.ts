// Finds the matches that lose their requests to others, by Gateway API's precedence.
import type { Problem } from "../../../schemas/diagnostic.js";
import type { HTTPRoute } from "../../../schemas/kinds.js";
import { qualifiedName } from "../../../schemas/resource.js";
import type { Scope } from "../../resolve/scope.js";
import { Code } from "../../sdk/codes.js";
import { groupBy } from "../../sdk/collections.js";
import { createProblemLog, type Reporter } from "../../sdk/reporter.js";
import { ANY_HOST } from "../gateway/hostname.js";
import type { FindGateway } from "../route/attach.js";
import { specificityOf } from "../route/precedence.js";
import { matchesOf, resolveMatch } from "../route/resolve-match.js";
import { type Arena, type Reach, reachAmong } from "./arenas.js";
import { type Contender, type Contest, createContest, precedes } from "./contest.js";
import { demandsOf } from "./covering.js";
import { routeOwner } from "./owners.js";
import { hasVariable } from "./variables.js";

/** With this annotation, kgateway ranks a route by a weight before all else. */
const ROUTE_WEIGHT = "kgateway.dev/route-weight";

interface Entrant extends Reach {
  route: HTTPRoute;
  contenders: Contender[];
}

type Loss = Pick<Problem, "code" | "message">;

type FindContest = (listener: string, hostname: string) => Contest | undefined;

/** The warnings for each of some routes that are deployed together, and whose names differ. */
export function shadowingWarnings(routes: readonly HTTPRoute[], findGateway: FindGateway, scope: Scope): Problem[][] {
  const reachOf = reachAmong(routes, findGateway, scope);
  const entrants = routes.map((route): Entrant => {
    const isWeighted = route.metadata.annotations?.[ROUTE_WEIGHT] !== undefined && routeOwner(route, scope) !== "us";
    return {
      route,
      contenders: contendersOf(route),
      ...(isWeighted ? { arenas: [], isComplete: false } : reachOf(route)),
    };
  });
  const findContest = contestsOf(entrants);
  return entrants.map((entrant) => {
    const log = createProblemLog();
    const { contenders, arenas, isComplete } = entrant;
    const own = contenders.length > 1 ? createContest(contenders) : undefined;
    const isOurs = isComplete && arenas.length > 0 && arenas.every((arena) => arena.isOurs);
    for (const match of contenders) {
      const sibling = own && winnerIn(own, match, isOurs);
      if (sibling) log.warn(Code.UnreachableRule, match.field, lostTo(sibling, match).message);
      else warnOfRivals(match, entrant, findContest, log);
    }
    return log.problems;
  });
}

function contendersOf(route: HTTPRoute): Contender[] {
  const contenders: Contender[] = [];
  for (const [rule, spec] of route.spec.rules.entries()) {
    for (const [index, given] of matchesOf(spec).entries()) {
      const field = spec.matches.length > 1 ? `spec.rules[${rule}].matches[${index}]` : `spec.rules[${rule}]`;
      const match = !hasVariable(JSON.stringify(given)) && resolveMatch(given, field, createProblemLog());
      if (!match) continue;
      const position = contenders.length;
      contenders.push({ ...demandsOf(match), route, field, specificity: specificityOf(match), position });
    }
  }
  return contenders;
}

/** Hostnames that have the same routes share a contest, so that a route costs little more for being on many listeners. */
function contestsOf(entrants: readonly Entrant[]): FindContest {
  const keyOf = (listener: string, hostname: string) => `${hostname} ${listener}`;
  const byArena = groupBy(
    entrants.keys(),
    (index) => new Set(entrants[index]?.arenas.map(({ listener, hostname }) => keyOf(listener, hostname))),
  );
  const alike = groupBy(byArena, ([, members]) => [members.join()]);
  const contests = new Map<string, Contest>();
  for (const arenas of alike.values()) {
    const members = arenas[0]?.[1] ?? [];
    const contest = createContest(members.flatMap((index) => entrants[index]?.contenders ?? []));
    for (const [key] of arenas) contests.set(key, contest);
  }
  return (listener, hostname) => contests.get(keyOf(listener, hostname));
}

/** Gateway API leaves open where an expression for the path ranks, so only on our own Gateways does it beat a prefix. */
function winnerIn(contest: Contest, match: Contender, isOurs: boolean): Contender | undefined {
  const first = contest.firstLike(match);
  if (first !== match) return first;
  return contest.covering(match, (other) => (isOurs || other.path.type === match.path.type) && precedes(other, match));
}

function warnOfRivals(match: Contender, { arenas, isComplete }: Reach, findContest: FindContest, log: Reporter): void {
  for (const { listener, hostname, takenBy } of arenas) {
    const winner = findContest(listener, hostname)?.firstLike(match);
    if (takenBy || !winner || winner === match) continue;
    const where = `${hostname === ANY_HOST ? "every hostname" : hostname} on ${listener}`;
    const message = `${nameOf(winner, match)} has the same match for ${where}, and gets the requests ${whyFirst(winner, match)}; change or remove one of them`;
    log.warn(Code.RouteConflict, match.field, message);
    return;
  }
  let cause: Loss | undefined;
  for (const arena of isComplete ? arenas : []) {
    const loss = lossIn(arena, match, findContest);
    if (!loss) return;
    if (cause?.code !== Code.RouteConflict) cause = loss;
  }
  if (cause) log.warn(cause.code, match.field, cause.message);
}

/** Why a match gets no request in an arena, if that is so. */
function lossIn(arena: Arena, match: Contender, findContest: FindContest): Loss | undefined {
  const { listener, hostname, isOurs, outrankedBy, takenBy } = arena;
  if (takenBy) {
    const message = `no request reaches this, as those for ${hostname} go to the more specific listener "${takenBy}"; attach the route there`;
    return { code: Code.UnreachableRule, message };
  }
  for (const narrower of outrankedBy) {
    const winner = findContest(listener, narrower)?.covering(match, ({ route }) => route !== match.route);
    if (winner)
      return lostTo(winner, match, `as its hostname ${narrower} is more specific and ${listener} serves no other`);
  }
  const contest = findContest(listener, hostname);
  const winner = contest && winnerIn(contest, match, isOurs);
  if (!winner) return undefined;
  // Between two routes that rank alike, a cluster decides by their age.
  const isTie = winner.route !== match.route && winner.specificity === match.specificity;
  return { ...lostTo(winner, match), ...(isTie && { code: Code.RouteConflict }) };
}

function lostTo(winner: Contender, match: Contender, reason = whyFirst(winner, match)): Loss {
  const message = `no request reaches this: ${nameOf(winner, match)} takes them all, ${reason}; narrow that match, or remove this one`;
  return { code: Code.UnreachableRule, message };
}

function nameOf({ route, field }: Contender, reader: Contender): string {
  return route === reader.route ? field : `${field} of HTTPRoute ${qualifiedName(route.metadata)}`;
}

function whyFirst(winner: Contender, loser: Contender): string {
  if (winner.specificity !== loser.specificity) return "as an expression for the path ranks above a prefix";
  if (winner.route === loser.route) return "as it comes first";
  const [won, lost] = [winner, loser].map(({ route }) => route.metadata.creationTimestamp);
  if (won !== lost) return "as that route is older";
  return `as that route's namespace and name sort first${won ? "" : " (in a cluster, the older route wins)"}`;
}
