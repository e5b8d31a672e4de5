import { create } from "@bufbuild/protobuf";
import type { Duration } from "@bufbuild/protobuf/wkt";
import type { Problem } from "../../../schemas/diagnostic.js";
import {
  type Route,
  type RouteAction,
  RouteActionSchema,
  RouteMatch_TlsContextMatchOptionsSchema,
  RouteSchema,
} from "../../../schemas/generated/proto/envoy/config/route/v3/route_components_pb.js";
import { Kinds } from "../../../schemas/kinds.js";
import { qualifiedName } from "../../../schemas/resource.js";
import { applyBackends, directResponse, filterConfigsOf } from "../../emit/apply-backends.js";
import { applyEffect, inheritableConfig, type RouteEffect } from "../../emit/apply-policies.js";
import { isModelRoute } from "../../emit/model-routing/matches.js";
import { READER_FILTER } from "../../emit/model-routing/reader-filter.js";
import { setOwners } from "../../emit/owners.js";
import { corsFilterConfig } from "../../envoy/cors.js";
import { routeRetryPolicy } from "../../envoy/retry-policy.js";
import { pluginFailure } from "../../resolve/resolve-object.js";
import type { BackendId, PolicyId } from "../../resolve/scope.js";
import { Code } from "../../sdk/codes.js";
import { sortedUnique } from "../../sdk/collections.js";
import { literalFormat } from "../../sdk/hosts/header.js";
import type { RouteTarget } from "../../sdk/plugin.js";
import type { Attachment } from "./attach.js";
import { type ClusterVariant, variantName } from "./cluster-variant.js";
import { headerChanges } from "./emit-headers.js";
import { type MatchVariant, matchVariants } from "./emit-match.js";
import { withMirrors } from "./emit-mirrors.js";
import { redirectRoutes } from "./emit-redirect.js";
import { setTimeouts } from "./emit-timeouts.js";
import type { Filters, Match, Rule } from "./model.js";
import { type RankedRoutes, specificityOf } from "./precedence.js";
import type { RouteModel } from "./resolve-route.js";
import { policySizeFault } from "./route-size.js";

/** What the objects that a route refers to have emitted. */
export interface RouteInputs {
  targetOf(backend: BackendId): RouteTarget | undefined;
  /** Whether the backend is reached by TLS, and has no client certificate of its own. */
  lacksCertificate(backend: BackendId): boolean;
  /** For sound policies, in order of precedence. It throws if a plugin does. */
  effectOf(policies: readonly PolicyId[]): RouteEffect;
}

interface Emission extends RouteInputs {
  /** The variants of clusters that the routes name so far, by name. */
  variants: Map<string, ClusterVariant>;
}

/** One match of a rule, on one listener. */
interface Site {
  name: string;
  rule: Rule;
  match: Match;
  listener: Attachment;
}

/** The Envoy routes of an HTTPRoute, for each match on each listener that has taken it. */
export function emitRoute(
  { identity, parents, rules }: RouteModel,
  given: RouteInputs,
): { ranked: RankedRoutes[]; variants: ClusterVariant[]; failures: Problem[] } {
  const inputs: Emission = { ...given, variants: new Map() };
  const failures: Problem[] = [];
  const attachments = parents.flatMap((parent) => parent.attachments);
  const matches = rules.flatMap((rule, ruleIndex) =>
    rule.matches.map(({ index, match, size }) => ({
      name: `httproute/${qualifiedName(identity.metadata)}/rule/${ruleLabel(rules, ruleIndex)}/match/${index}`,
      rule,
      match,
      size,
    })),
  );
  const listeners = sortedUnique(attachments, ({ id }) => id);
  const emit = (routesAt: (site: Site) => Route[]) =>
    listeners.flatMap((listener) =>
      matches.map(({ name, rule, match, size }, position) => {
        const routes = routesAt({ name, rule, match, listener });
        const configs = routes.flatMap(filterConfigsOf);
        return {
          listenerId: listener.id,
          hostnames: listener.hostnames,
          routes,
          filters: configs.map(([filter]) => filter).concat(routes.some(isModelRoute) ? [READER_FILTER] : []),
          size: configs.reduce((sum, [, config]) => sum + config.value.length, size),
          specificity: specificityOf(match),
          identity,
          position,
        };
      }),
    );
  let ranked = emit((site) => routesUnderPolicies(site, inputs, failures));
  const excess = policySizeFault(ranked);
  if (excess) {
    failures.push({ severity: "error", code: Code.TooLarge, field: "spec.rules", message: excess });
    ranked = emit((site) => refusedRoutes(site, inputs));
  }
  const owners = [{ kind: "HTTPRoute", ...identity.metadata }];
  for (const { routes } of ranked) for (const route of routes) setOwners(route, owners);
  return { ranked, variants: [...inputs.variants.values()], failures: failures.slice(0, 1) };
}

/**
 * What stands for a rule in the names of its Envoy routes: its name, so that a new rule renames no other, or else its
 * index. A name that repeats, or could be an index, ends in `~` and its count among the rules of that name. No rule's
 * name holds a `~`, so no two labels meet.
 */
function ruleLabel(rules: readonly Rule[], index: number): string {
  const name = rules[index]?.name;
  if (name === undefined) return String(index);
  const count = rules.slice(0, index + 1).filter((rule) => rule.name === name).length;
  return count > 1 || /^\d+$/.test(name) ? `${name}~${count}` : name;
}

function routesUnderPolicies(site: Site, inputs: Emission, failures: Problem[]): Route[] {
  const { rule, listener } = site;
  if (!listener.policies || !rule.filters) return refusedRoutes(site, inputs);
  if (rule.policies.length + listener.policies.length === 0) return routesOf(site, inputs);
  try {
    const effect = inputs.effectOf([...rule.policies, ...listener.policies]);
    const inherited = inheritableConfig(inputs.effectOf(listener.policies));
    return routesOf(site, inputs, (route) => applyEffect(route, effect, inherited), effect.filterConfig);
  } catch (error) {
    failures.push(pluginFailure(Kinds.HTTPRoute, error));
    return refusedRoutes(site, inputs);
  }
}

function refusedRoutes(site: Site, inputs: Emission): Route[] {
  return routesOf({ ...site, rule: { ...site.rule, filters: undefined } }, inputs);
}

function routesOf(
  { name, rule, match, listener }: Site,
  inputs: Emission,
  applyPolicies = (route: Route) => route,
  policyConfig: RouteEffect["filterConfig"] = {},
): Route[] {
  const { filters } = rule;
  return matchVariants(match, (filters?.redirect ?? filters?.rewrite)?.path).flatMap((plain) => {
    const variant = listener.demandsCertificate ? forValidClients(plain) : plain;
    const base = create(RouteSchema, { name, match: variant.match, ...(filters && headerChanges(filters)) });
    if (!filters) return { ...base, action: directResponse(500) };
    if (filters.redirect) return redirectRoutes(base, variant, filters.redirect, listener).map(applyPolicies);
    const backends = rule.backends.map((share) => ({
      target: share.backend && targetFrom(listener, inputs, share.backend),
      weight: share.weight,
      headers: headerChanges(share.filters),
    }));
    base.action = { case: "route", value: routeAction(filters, variant) };
    const triesAgain =
      Boolean(rule.retry?.retries) ||
      backends.some(({ target, weight }) => weight !== 0 && target?.failsOver) ||
      (!rule.retry && rule.timeouts.attemptTimeoutMs !== undefined && hasRetries(applyPolicies(base)));
    setTimeouts(base, base.action.value, rule.timeouts, triesAgain);
    const route = withOwnSettings(applyPolicies(base), rule, base.action.value.retryPolicy?.perTryTimeout);
    if (route.action.case !== "route") return route;
    const mirrorCluster = (backend: BackendId, mirror: ClusterVariant["mirror"]) =>
      targetFrom(listener, inputs, backend, mirror)?.cluster;
    return withMirrors(applyBackends(route, backends), rule.mirrors, { backends, policyConfig, base }, mirrorCluster);
  });
}

/** Connections from before a listener began to check its clients stay open while it drains, and share its routes. */
function forValidClients(variant: MatchVariant): MatchVariant {
  const tlsContext = create(RouteMatch_TlsContextMatchOptionsSchema, { validated: true });
  return { ...variant, match: { ...variant.match, tlsContext } };
}

/** How a listener's routes reach a backend: by its own cluster, or by a variant for their Gateway or for a mirror. */
function targetFrom(
  { clientCertificateOf }: Attachment,
  { targetOf, lacksCertificate, variants }: Emission,
  backend: BackendId,
  mirror?: ClusterVariant["mirror"],
): RouteTarget | undefined {
  const target = targetOf(backend);
  const gateway = clientCertificateOf && lacksCertificate(backend) ? clientCertificateOf : undefined;
  if (!target || (!gateway && !mirror)) return target;
  const variant = { backend, cluster: target.cluster, gateway, mirror };
  const cluster = variantName(variant);
  variants.set(cluster, variant);
  return { ...target, cluster };
}

/** A rule's own `retry` and CORS filter each replace the whole of that field of its policies. */
function withOwnSettings(route: Route, { retry, filters }: Rule, perTryTimeout: Duration | undefined): Route {
  if (route.action.case !== "route" || (!retry && !filters?.cors)) return route;
  const value = { ...route.action.value, ...(retry && { retryPolicy: { ...routeRetryPolicy(retry), perTryTimeout } }) };
  const typedPerFilterConfig = { ...route.typedPerFilterConfig, ...(filters?.cors && corsFilterConfig(filters.cors)) };
  return { ...route, action: { case: "route", value }, typedPerFilterConfig };
}

function hasRetries({ action }: Route): boolean {
  return action.case === "route" && Boolean(action.value.retryPolicy?.numRetries);
}

function routeAction(filters: Filters, { prefixRewrite }: MatchVariant): RouteAction {
  const { hostname, path } = filters.rewrite ?? {};
  const action = create(RouteActionSchema, { prefixRewrite });
  if (hostname) action.hostRewriteSpecifier = { case: "hostRewriteLiteral", value: hostname };
  if (path?.type === "ReplaceFullPath") action.pathRewrite = literalFormat(path.replaceFullPath || "/");
  return action;
}
