import { equals } from "@bufbuild/protobuf";
import {
  type Route,
  RouteMatchSchema,
} from "../../../schemas/generated/proto/envoy/config/route/v3/route_components_pb.js";
import { EVERY_REQUEST, isModelRoute, narrowed } from "../../emit/model-routing/matches.js";
import { keepOwners } from "../../emit/owners.js";
import { groupBy } from "../../sdk/collections.js";
import { coveringHostnames, widerAmong } from "../gateway/hostname.js";
import type { GatewayListener } from "../gateway/resolve-listener.js";
import { headerMatcher } from "./emit-match.js";
import { groupHosts, type HostGroup, type HostRoutes } from "./host-groups.js";
import { comparePrecedence, type RankedRoutes } from "./precedence.js";

/**
 * How much of Envoy's memory a listener may spend on repeating routes. Past it, one author's routes times another's
 * hostnames would have no bound, so hostnames share virtual hosts.
 */
const MAX_REPEATED_BYTES = 16 * 1024 * 1024;

/** The routes that name each hostname, in order of precedence. */
type ByHostname = ReadonlyMap<string, readonly RankedRoutes[]>;

/** What goes into one virtual host. */
export interface HostContents {
  domains: string[];
  routes: Route[];
}

/**
 * Envoy tries only the one virtual host that fits best, where Gateway API goes on to the routes of wider hostnames.
 * So each virtual host repeats those. A host belongs to the most specific listener of the port, routes or no routes.
 */
export function hostContents(
  listener: GatewayListener,
  listenerHostnames: ReadonlySet<string>,
  attached: readonly RankedRoutes[],
): HostContents[] {
  const byHostname = groupBy(attached, ({ hostnames }) => hostnames);
  for (const ranked of byHostname.values()) ranked.sort(comparePrecedence);
  const isListed = (hostname: string) => listenerHostnames.has(hostname);
  const widerThan = widerAmong((hostname) => byHostname.has(hostname) || isListed(hostname));
  const hosts = [
    { domain: listener.hostname, own: byHostname.get(listener.hostname), wider: widerThan(listener.hostname) },
  ];
  for (const [domain, own] of byHostname) {
    const wider = widerThan(domain);
    if (!isListed(domain) && wider.find(isListed) === listener.hostname) hosts.push({ domain, own, wider });
  }
  const sizes = new Map<string, number>();
  let repeated = -sizeOf(attached);
  for (const { own, wider } of hosts) {
    repeated += sizeOf(own);
    for (const hostname of wider) {
      const size = sizes.get(hostname) ?? sizeOf(byHostname.get(hostname));
      sizes.set(hostname, size);
      repeated += size;
    }
  }
  if (repeated > MAX_REPEATED_BYTES) {
    return sharedHosts(
      listener.hostname,
      hosts.slice(1).map(({ domain }) => domain),
      attached,
      byHostname,
    );
  }
  return hosts.map(({ domain, own = [], wider }) => {
    const inherits = wider.some((hostname) => byHostname.has(hostname));
    return { domains: [domain], routes: routesOf(inherits ? rankedOf([domain, ...wider], byHostname) : own) };
  });
}

/** Whether a route takes every request that gets as far as it. */
export function takesAll({ match }: Route): boolean {
  return match?.pathSpecifier.value === "/" && equals(RouteMatchSchema, match, EVERY_REQUEST);
}

function sharedHosts(
  root: string,
  narrower: readonly string[],
  attached: readonly RankedRoutes[],
  byHostname: ByHostname,
): HostContents[] {
  const places = new Map(attached.map((ranked, place) => [ranked, place]));
  const ownOf = (hostname: string) => rankedOf(hostname === root ? coveringHostnames(root) : [hostname], byHostname);
  function describe(hostname: string): HostRoutes {
    const own = ownOf(hostname);
    const routes = routesOf(own);
    const key = own.map((ranked) => `#${places.get(ranked)}`).join();
    return {
      hostname,
      size: sizeOf(own),
      key,
      readsModels: routes.some(isModelRoute),
      takesAll: routes.some(takesAll),
    };
  }

  function hostOf({ members, isUnderLast, wider }: HostGroup): HostContents {
    const checked = isUnderLast ? members.slice(0, -1) : members;
    const [last] = (isUnderLast && members.at(-1)) || [];
    const inherited = rankedOf(wider ? coveringHostnames(wider) : [], byHostname);
    const forAll = new Set([...(last ? ownOf(last) : []), ...inherited]);
    const own = checked.flatMap((alike) => onlyFor(alike, routesOf(ownOf(alike[0] ?? ""))));
    return { domains: members.flat().sort(), routes: own.concat(routesOf([...forAll])) };
  }

  return groupHosts(describe(root), narrower.toSorted().map(describe), MAX_REPEATED_BYTES).map(hostOf);
}

/** The routes of each hostname in turn, each only at its first place. */
function rankedOf(hostnames: readonly string[], byHostname: ByHostname): RankedRoutes[] {
  const found = new Set<RankedRoutes>();
  for (const hostname of hostnames) for (const ranked of byHostname.get(hostname) ?? []) found.add(ranked);
  return [...found];
}

function routesOf(ranked: readonly RankedRoutes[]): Route[] {
  const all: Route[] = [];
  for (const { routes } of ranked) all.push(...routes);
  return all;
}

function sizeOf(ranked: readonly RankedRoutes[] = []): number {
  return ranked.reduce((sum, { size }) => sum + size, 0);
}

/** Copies of routes that check Host themselves. */
function onlyFor(hostnames: readonly string[], routes: readonly Route[]): Route[] {
  const value = `(?i)${hostnames.map(hostPattern).join("|")}`;
  const host = headerMatcher({ type: "RegularExpression", name: "host", value });
  return routes.map((route) => keepOwners(route, { ...route, match: route.match && narrowed(route.match, [host]) }));
}

/**
 * The values of Host for which Envoy would choose this domain. It takes whatever follows the last colon for a port,
 * unless a `]` comes later. If only digits counted here, `a.example.com:x` would get past the routes of its host.
 */
function hostPattern(hostname: string): string {
  const port = ":[^:\\]]*";
  const name = hostname.replaceAll(".", "\\.");
  if (!name.startsWith("*")) return `${name}(?:${port})?`;
  return `(?:[^:]+|.*\\][^:]*)${name.slice(1)}|.+${name.slice(1)}${port}`;
}
