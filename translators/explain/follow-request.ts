import type {
  DirectResponseAction,
  Route,
} from "../../schemas/generated/proto/envoy/config/route/v3/route_components_pb.js";
import { Kinds } from "../../schemas/kinds.js";
import { qualifiedName } from "../../schemas/resource.js";
import { MODEL_HEADER } from "../emit/model-routing/wire.js";
import type { GatewayListener } from "../gateway-api/gateway/resolve-listener.js";
import { assumptionsOf } from "./assumptions.js";
import { arrivalOf, whyNoListener } from "./choose-listener.js";
import type { Explanation, OwnAnswer, PolicyInForce, Share } from "./explanation.js";
import {
  describeProblem,
  entryOf,
  faultOf,
  type Inspection,
  matchesOf,
  placeOf,
  type RuleMatch,
  rankedOn,
  ruleRef,
} from "./inspection.js";
import { virtualHostFor } from "./match-route.js";
import { normalizePath } from "./normalize-path.js";
import { otherRoutes } from "./other-routes.js";
import { describePolicy, policiesOnRoute } from "./policies.js";
import type { Processor } from "./processor.js";
import { headerOf, type Request } from "./request.js";
import { forwarded, gatewayAnswer, redirectAnswer } from "./route-actions.js";
import { runFilters } from "./run-filters.js";
import { referencesOf, shareOf } from "./shares.js";

/** The part of an explanation that follows from the final route. */
type Outcome = Partial<OwnAnswer & Pick<Explanation, "rewrite" | "backends" | "shares" | "mirrors">>;

/** A request that has passed the filters. */
interface Routed {
  inspection: Inspection;
  request: Request;
  listener?: GatewayListener;
  policies: PolicyInForce[];
  processor: Processor;
}

/** Follows a request through the route table that Envoy would get, and names what it meets by the models behind that. */
export async function followRequest(inspection: Inspection, sent: Request, processor: Processor): Promise<Explanation> {
  const path = normalizePath(sent.path, inspection.graphs.backends.store.options.keepSlashes ?? false);
  const request = { ...sent, path, headers: new Map(sent.headers) };
  const arrival = arrivalOf(inspection, request);
  const { listener, tableName } = arrival ?? {};
  const table = inspection.translation.routes.find(({ name }) => name === tableName);
  const passage = await runFilters(inspection, virtualHostFor(table, request), request, processor);
  const winner = passage.route && listener && ruleBehind(passage.route, inspection, listener);
  const inForce = listener ? policiesOnRoute(inspection, listener, winner) : [];
  const policies = inForce.map((policy) => describePolicy(inspection, policy));
  const routed = { inspection, request, listener, policies, processor };
  const outcome: Outcome = arrival
    ? (passage.answer ?? (await outcomeOf(passage.route, winner, routed)))
    : { reason: whyNoListener(inspection, request) };
  const { status, reason, location, body, rewrite, backends = [], shares = [], mirrors = [] } = outcome;
  const gateway = listener && entryOf(inspection, { ...Kinds.Gateway, ...listener.gateway });
  const model = request.modelMetadata && headerOf(request, MODEL_HEADER);
  const reached = (shares.length > 0 && winner?.rule.backends.flatMap(({ backend }) => backend ?? [])) || [];
  return {
    request: { method: request.method, host: request.host, path, model },
    gateway: listener?.gateway,
    listener: listener && { name: listener.name, ...placeOf(gateway, listener.field) },
    route: winner && ruleRef(winner.route, winner.ruleIndex),
    ...{ status, reason, location, body, policies, rewrite, backends, shares, mirrors },
    otherRoutes: otherRoutes(inspection, { request, listener, winner }),
    assumptions: assumptionsOf(inspection, { request, listener, passage, policies, used: [...inForce, ...reached] }),
  };
}

/** Where hostnames share a virtual host, the table has copies of a rule's routes, which keep their names. */
function ruleBehind(route: Route, { routes }: Inspection, listener: GatewayListener): RuleMatch | undefined {
  const all = routes.flatMap((owner) => rankedOn(owner, listener).map((ranked) => ({ owner, ranked })));
  const found =
    all.find(({ ranked }) => ranked.routes.includes(route)) ??
    all.find(({ ranked }) => ranked.routes.some(({ name }) => name === route.name));
  return found && matchesOf(found.owner)[found.ranked.position];
}

async function outcomeOf(route: Route | undefined, winner: RuleMatch | undefined, routed: Routed): Promise<Outcome> {
  if (!route || !winner) return withoutRule(route, routed);
  const { action } = route;
  const { inspection, request, processor } = routed;
  if (action.case === "redirect") return redirectAnswer(route, action.value, request);
  const answer = action.case === "directResponse" && ruleAnswer(action.value, winner, routed);
  if (answer) return answer;

  const sent = action.case === "route" ? forwarded(route, action.value, request) : request;
  const references = referencesOf(inspection, winner);
  const shares = await Promise.all(references.map((one) => shareOf(inspection, one, sent, processor)));
  const backends = references
    .filter(({ weight, fault }) => weight > 0 && !fault)
    .map(({ id: { kind, namespace, name }, weight }) => ({ kind, namespace, name, weight }));
  if (backends.length === 0) return { status: 500, reason: "the rule has no sound backend with a weight", shares };
  const changed = (part: "host" | "path") => (sent[part] === request[part] ? undefined : sent[part]);
  const [host, path] = [changed("host"), changed("path")];
  const mirrors = winner.rule.mirrors
    .filter(({ backend, perMillion }) => perMillion > 0 && !faultOf(inspection, backend))
    .map(({ backend: { kind, namespace, name }, perMillion }) => ({
      kind,
      namespace,
      name,
      percent: perMillion / 1e4,
    }));
  const rewrite = (host ?? path) === undefined ? undefined : { host, path };
  return { ...commonAnswer(shares), rewrite, backends, shares, mirrors };
}

function withoutRule(route: Route | undefined, { inspection, request, listener, policies }: Routed): OwnAnswer {
  // Of the gateway's own routes, only the one that has the model read is left without an answer.
  if (route?.action.case === "route")
    return { status: 503, reason: "a guard had the request matched again, too late for its model to be read" };
  const action = route?.action.case === "directResponse" ? route.action.value : undefined;
  if (action?.status === 421)
    return { status: 421, reason: "the Host belongs to another listener than the one that the server name has chosen" };
  if (action?.status === 500 && !action.bodyFormat)
    return { status: 500, reason: brokenPolicy(policies) ?? "a plugin has failed on the listener's policies" };
  const reason = listener ? "no route matches" : whyNoListener(inspection, request);
  return (action && gatewayAnswer(action, request)) ?? { status: 404, reason };
}

/** The answer of a rule that does not forward, unless that is only for want of a backend. */
function ruleAnswer(
  { status, body, bodyFormat }: DirectResponseAction,
  { route, rule, ruleIndex }: RuleMatch,
  { policies }: Routed,
): OwnAnswer | undefined {
  const ofRule = route.errors.find(
    ({ field }) => field === `spec.rules[${ruleIndex}]` || field.startsWith(`spec.rules[${ruleIndex}].filters`),
  );
  const error = rule.filters ? route.errors.find(({ field }) => field === "" || field === "spec.rules") : ofRule;
  const fault = brokenPolicy(policies) ?? (error && describeProblem(error));
  if (fault && status === 500) return { status, reason: fault };
  const direct = policies.find(({ kind }) => kind === Kinds.DirectResponse.kind);
  if (!direct && status === 500) return undefined;
  const text = !bodyFormat && body?.specifier.case === "inlineString" ? body.specifier.value : undefined;
  return {
    status,
    reason: direct ? `DirectResponse ${qualifiedName(direct)} answers` : "a policy answers",
    body: text,
  };
}

function brokenPolicy(policies: readonly PolicyInForce[]): string | undefined {
  const broken = policies.find(({ error }) => error);
  return broken && `${broken.kind} ${qualifiedName(broken)} cannot be applied, and fails closed`;
}

/** The answer that the request gets whichever share it falls to, if there is one. */
function commonAnswer(shares: readonly Share[]): Partial<OwnAnswer> {
  const [first, ...others] = shares.filter(({ weight }) => weight > 0);
  if (!first || others.some(({ status }) => status !== first.status)) return {};
  return { status: first.status, reason: first.reason, body: first.body };
}
