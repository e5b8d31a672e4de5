// Why the rules that came nearest did not take a request. The route table has chosen by then, and this only finds words.
import { textAt, valueAt } from "../../schemas/admission/json.js";
import { isOnModel } from "../emit/model-routing/matches.js";
import { coveringHostnames, matchingHostnames } from "../gateway-api/gateway/hostname.js";
import type { GatewayListener } from "../gateway-api/gateway/resolve-listener.js";
import { headerMatcher, matchVariants } from "../gateway-api/route/emit-match.js";
import type { Match } from "../gateway-api/route/model.js";
import { criteriaOf } from "../gateway-api/route/precedence.js";
import { inputsOf } from "../incremental/entry.js";
import { groupBy } from "../sdk/collections.js";
import type { Explanation } from "./explanation.js";
import {
  describeProblem,
  errorAt,
  type InspectedRoute,
  type Inspection,
  matchesOf,
  mayBeSecret,
  type RuleMatch,
  rankedOn,
  ruleRef,
} from "./inspection.js";
import { matchesRoute } from "./match-route.js";
import { hostnameOf, type Request } from "./request.js";

const MAX_LISTED = 5;

/** How far each unmet condition puts a rule from the request. A rule that is `TooFar` in all is not listed. */
const Distance = { Detail: 1, Attachment: 2, Path: 3, Hostname: 3, TooFar: 5 };

const ANY_PATH: Match["path"] = { type: "PathPrefix", value: "/" };

const ADVANTAGES: Record<keyof ReturnType<typeof criteriaOf>, string> = {
  pathType: "an exact path comes before a regular expression, and that before a prefix",
  pathLength: "the winner has a longer path",
  method: "the winner also matches the method",
  headers: "the winner matches more headers",
  queryParams: "the winner matches more query parameters",
};

interface Contest {
  request: Request;
  listener?: GatewayListener;
  winner?: RuleMatch;
}

interface Miss {
  distance: number;
  reason: string;
}

type Loser = Miss & { route: InspectedRoute; ruleIndex?: number };

export function otherRoutes({ routes }: Inspection, contest: Contest): Explanation["otherRoutes"] {
  const losers = routes
    .flatMap((route) => [...brokenParts(route, contest), ...losingMatches(route, contest)])
    .filter(({ distance }) => distance < Distance.TooFar)
    .sort((a, b) => a.distance - b.distance);
  const byRule = groupBy(losers, ({ route: { entry }, ruleIndex }) => [
    `${entry.id.namespace}/${entry.id.name}/${ruleIndex}`,
  ]);
  return [...byRule.values()]
    .flatMap((ofRule) => ofRule.slice(0, 1))
    .slice(0, MAX_LISTED)
    .map(({ route, ruleIndex, reason }) => ({ ...ruleRef(route, ruleIndex), reason }));
}

function losingMatches(route: InspectedRoute, contest: Contest): Loser[] {
  const { request, winner } = contest;
  const ofRoute = [...hostnameMiss(route, request), ...attachmentMiss(route, contest)];
  return matchesOf(route)
    .filter(({ rule }) => rule !== winner?.rule)
    .map((candidate) => {
      const misses = [...ofRoute, ...conditionMisses(candidate.match, contest)];
      const reason = misses.map((miss) => miss.reason).join(", and ") || whyOutranked(candidate, contest);
      const distance = misses.reduce((sum, miss) => sum + miss.distance, 0);
      return { route, ruleIndex: candidate.ruleIndex, distance, reason };
    });
}

/**
 * A refused route, or a match that was dropped, cannot be judged. It might have won, so it is listed for its hosts, and
 * for every host if its hostnames are at fault.
 */
function brokenParts(route: InspectedRoute, { request }: Contest): Loser[] {
  const hasSoundHosts = !route.errors.some(({ field }) => field.startsWith("spec.hostnames"));
  if (route.errors.length === 0 || (hasSoundHosts && hostnameMiss(route, request).length > 0)) return [];
  const rules = route.model?.rules ?? [];
  const errors =
    rules.length > 0
      ? rules.map((_, index) => route.errors.find(({ field }) => field.startsWith(`spec.rules[${index}].matches`)))
      : route.errors.slice(0, 1);
  return errors.flatMap((error, index) => {
    if (!error) return [];
    const reason = `it is not served: ${describeProblem(error)}`;
    return { route, ruleIndex: rules.length > 0 ? index : undefined, distance: Distance.Attachment, reason };
  });
}

function hostnameMiss(route: InspectedRoute, request: Request): Miss[] {
  const hostnames = hostnamesOf(route);
  if (matchingHostnames(hostnameOf(request), hostnames).length > 0) return [];
  return [{ distance: Distance.Hostname, reason: `it needs the host ${hostnames.join(" or ")}` }];
}

function attachmentMiss(route: InspectedRoute, { listener }: Contest): Miss[] {
  if (listener && rankedOn(route, listener).length > 0) return [];
  const refused = route.entry.object?.spec.parentRefs?.findIndex(({ name }) => name === listener?.gateway.name);
  const error = errorAt(route, `spec.parentRefs[${Math.max(refused ?? 0, 0)}]`);
  const reason = `it is not attached to ${listener ? "this listener" : "a listener for this URL"}`;
  return [{ distance: Distance.Attachment, reason: error ? `${reason} (${error.message})` : reason }];
}

/** Each condition is tried as a match of its own, in the form that the emitter gives it. */
function conditionMisses({ path, method, headers = [], queryParams = [] }: Match, contest: Contest): Miss[] {
  const missed = (part: Partial<Match>, need: string, distance = Distance.Detail): Miss[] => {
    const variants = matchVariants({ path: ANY_PATH, ...part }, undefined);
    const isMet = variants.some(({ match }) => matchesRoute(match, contest.request));
    return isMet ? [] : [{ distance, reason: `it needs ${need}` }];
  };
  const pathNeed = { Exact: "the path", PathPrefix: "a path under", RegularExpression: "a path that matches" };
  return [
    ...missed({ path }, `${pathNeed[path.type]} ${path.value}`, pathDistance(path.value, contest)),
    ...missed({ method }, `the method ${method}`),
    ...headers.flatMap((header) =>
      missed(
        { headers: [header] },
        needOf(isOnModel(headerMatcher(header)) ? "the model" : `the header ${header.name}`, header),
      ),
    ),
    ...queryParams.flatMap((one) => missed({ queryParams: [one] }, needOf(`the query parameter ${one.name}`, one))),
  ];
}

function needOf(subject: string, { type, name, value }: NonNullable<Match["headers"]>[number]): string {
  if (mayBeSecret(name)) return `${subject} to have the value in its match`;
  return `${subject} to ${type === "Exact" ? "be" : "match"} "${value}"`;
}

/** The more of its start a path shares with the request's, the nearer. Beside a winner, an unrelated one is only noise. */
function pathDistance(path: string, { request, winner }: Contest): number {
  let shared = 0;
  while (shared < path.length && path[shared] === request.path[shared]) shared++;
  return winner && shared < 3 ? Distance.TooFar : Distance.Path + 1 / (shared + 1);
}

function whyOutranked(loser: RuleMatch, { request, winner }: Contest): string {
  return `it matches too, but ${winner ? advantageOf(winner, loser, request) : "the gateway answers first"}`;
}

function advantageOf(winner: RuleMatch, loser: RuleMatch, request: Request): string {
  const covering = coveringHostnames(hostnameOf(request));
  const hostnameFor = ({ route }: RuleMatch) => covering.slice(0, -1).find((one) => hostnamesOf(route).includes(one));
  if (hostnameFor(winner) !== hostnameFor(loser)) return "the winner has a more specific hostname";
  const [won, lost] = [criteriaOf(winner.match), criteriaOf(loser.match)];
  const criterion = (Object.keys(won) as (keyof typeof won)[]).find((name) => won[name] !== lost[name]);
  if (criterion) return ADVANTAGES[criterion];
  if (winner.route === loser.route) return "the winner is an earlier rule of the same route";
  const createdAt = ({ route }: RuleMatch) => textAt(route.entry.input, "metadata", "creationTimestamp");
  return createdAt(winner) === createdAt(loser) ? "the winner is first by namespace and name" : "the winner is older";
}

/** As far as they can be read, since the route may have been refused. */
function hostnamesOf({ entry }: InspectedRoute): string[] {
  const written = inputsOf(entry).flatMap((input) => valueAt(input, "spec", "hostnames"));
  return written.filter((hostname) => typeof hostname === "string");
}
