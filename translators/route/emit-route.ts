import { create } from "@bufbuild/protobuf";
import { durationFromMs } from "@bufbuild/protobuf/wkt";
import {
  type Route,
  type RouteAction,
  RouteActionSchema,
  RouteSchema,
} from "../../schemas/generated/proto/envoy/config/route/v3/route_components_pb.js";
import { qualifiedName } from "../../schemas/resource.js";
import { sortedUnique } from "../order.js";
import { setOwners } from "../owner.js";
import type { RouteTarget } from "../plugin.js";
import { applyBackends, ENVOY_DEFAULTS } from "./apply-backends.js";
import type { Attachment } from "./attach.js";
import { directResponse } from "./direct-response.js";
import { headerChanges, literalFormat } from "./emit-headers.js";
import { type MatchVariant, matchVariants } from "./emit-match.js";
import { redirectRoutes } from "./emit-redirect.js";
import type { BackendId, Match, Rule } from "./model.js";
import { type RankedRoutes, specificityOf } from "./precedence.js";
import type { RouteModel } from "./resolve-route.js";

type TargetOf = (backend: BackendId) => RouteTarget | undefined;

/** The Envoy routes of an HTTPRoute, for each match on each listener that has taken it. */
export function emitRoute({ identity, parents, rules }: RouteModel, targetOf: TargetOf): RankedRoutes[] {
  const attachments = parents.flatMap((parent) => parent.attachments);
  const matches = rules.flatMap((rule, ruleIndex) =>
    rule.matches.map(({ index, match }) => ({
      name: `httproute/${qualifiedName(identity.metadata)}/rule/${ruleIndex}/match/${index}`,
      rule,
      match,
    })),
  );
  const ranked = sortedUnique(attachments, ({ id }) => id).flatMap((listener) =>
    matches.map(({ name, rule, match }, position) => ({
      listenerId: listener.id,
      hostnames: listener.hostnames,
      routes: routesOf({ name, rule, match, listener }, targetOf),
      specificity: specificityOf(match),
      identity,
      position,
    })),
  );
  const owners = [{ kind: "HTTPRoute", ...identity.metadata }];
  for (const { routes } of ranked) for (const route of routes) setOwners(route, owners);
  return ranked;
}

function routesOf(
  { name, rule, match, listener }: { name: string; rule: Rule; match: Match; listener: Attachment },
  targetOf: TargetOf,
): Route[] {
  const { filters } = rule;
  return matchVariants(match, (filters?.redirect ?? filters?.rewrite)?.path).flatMap((variant) => {
    const base = create(RouteSchema, { name, match: variant.match, ...(filters && headerChanges(filters)) });
    if (!filters) return { ...base, action: directResponse(500) };
    if (filters.redirect) return redirectRoutes(base, variant, filters.redirect, listener);
    base.action = { case: "route", value: routeAction(rule, variant) };
    const backends = rule.backends.map((share) => ({
      target: share.backend && targetOf(share.backend),
      weight: share.weight,
      headers: headerChanges(share.filters),
    }));
    return applyBackends(base, backends);
  });
}

function routeAction({ filters, timeoutMs }: Rule, { prefixRewrite }: MatchVariant): RouteAction {
  const { hostname, path } = filters?.rewrite ?? {};
  const action = create(RouteActionSchema, { prefixRewrite });
  if (hostname) action.hostRewriteSpecifier = { case: "hostRewriteLiteral", value: hostname };
  if (path?.type === "ReplaceFullPath") action.pathRewrite = literalFormat(path.replaceFullPath || "/");
  if (timeoutMs === undefined) return action;
  action.timeout = durationFromMs(timeoutMs);
  // Silence would otherwise end the request before its timeout does.
  if (timeoutMs === 0 || timeoutMs > ENVOY_DEFAULTS.idleTimeoutMs) action.idleTimeout = action.timeout;
  return action;
}
