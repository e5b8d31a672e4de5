import { create } from "@bufbuild/protobuf";
import {
  type VirtualHost,
  VirtualHostSchema,
} from "../../schemas/generated/proto/envoy/config/route/v3/route_components_pb.js";
import {
  type RouteConfiguration,
  RouteConfigurationSchema,
} from "../../schemas/generated/proto/envoy/config/route/v3/route_pb.js";
import { groupBy } from "../group-by.js";
import { compareText } from "../order.js";
import { directResponse } from "../route/direct-response.js";
import { comparePrecedence, type RankedRoutes } from "../route/precedence.js";
import { coveringHostnames } from "./hostname.js";
import { type Port, routeTableName } from "./ports.js";
import type { GatewayListener } from "./resolve-listener.js";

type RoutesOf = (listener: GatewayListener) => readonly RankedRoutes[];

export function emitRouteTables({ port, isTls, listeners }: Port, routesOf: RoutesOf): RouteConfiguration[] {
  const hostnames = new Set(listeners.map(({ hostname }) => hostname));
  const hostsOf = (listener: GatewayListener) => virtualHosts(listener, hostnames, routesOf(listener));
  if (!isTls) return [routeTable(routeTableName(port), listeners.flatMap(hostsOf))];
  return listeners.map((listener) => {
    const siblings = [...hostnames].filter((hostname) => hostname !== listener.hostname);
    return routeTable(routeTableName(port, listener), [...hostsOf(listener), ...misdirected(siblings)]);
  });
}

function routeTable(name: string, virtualHosts: VirtualHost[]): RouteConfiguration {
  return create(RouteConfigurationSchema, {
    name,
    virtualHosts: virtualHosts.sort((a, b) => compareText(a.name, b.name)),
    // The port stays in the Host header, where the forward proxy needs it.
    ignorePortInHostMatching: true,
  });
}

/**
 * Envoy tries only the one virtual host that fits best, where Gateway API goes on to the routes of wider hostnames.
 * So each virtual host repeats those. A host belongs to the most specific listener of the port, routes or no routes.
 */
function virtualHosts(
  listener: GatewayListener,
  listenerHostnames: ReadonlySet<string>,
  attached: readonly RankedRoutes[],
): VirtualHost[] {
  const byHostname = groupBy(attached.toSorted(comparePrecedence), ({ hostnames }) => hostnames);
  return [...new Set([listener.hostname, ...byHostname.keys()])].flatMap((domain) => {
    const covering = coveringHostnames(domain);
    if (covering.find((hostname) => listenerHostnames.has(hostname)) !== listener.hostname) return [];
    const ranked = new Set(covering.flatMap((hostname) => byHostname.get(hostname) ?? []));
    const routes = [...ranked].flatMap(({ routes }) => routes);
    return create(VirtualHostSchema, { name: domain, domains: [domain], routes });
  });
}

/** An HTTP/2 client may reuse a connection for any host in the certificate. 421 makes it open the right one. */
function misdirected(domains: string[]): VirtualHost[] {
  if (domains.length === 0) return [];
  const match = { pathSpecifier: { case: "prefix", value: "/" } } as const;
  return [
    create(VirtualHostSchema, { name: "~misdirected", domains, routes: [{ match, action: directResponse(421) }] }),
  ];
}
