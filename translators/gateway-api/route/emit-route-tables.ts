import { create } from "@bufbuild/protobuf";
import type { Any } from "@bufbuild/protobuf/wkt";
import {
  type Route,
  RouteSchema,
  type VirtualHost,
  VirtualHostSchema,
} from "../../../schemas/generated/proto/envoy/config/route/v3/route_components_pb.js";
import {
  type RouteConfiguration,
  RouteConfigurationSchema,
} from "../../../schemas/generated/proto/envoy/config/route/v3/route_pb.js";
import { directResponse, ENVOY_DEFAULTS } from "../../emit/apply-backends.js";
import { applyEffect, inheritableConfig, type RouteEffect } from "../../emit/apply-policies.js";
import { type RouteByModelOptions, routeByModel } from "../../emit/model-routing/route-by-model.js";
import { enableFilter } from "../../envoy/typed.js";
import { compareText } from "../../sdk/collections.js";
import { ANY_HOST } from "../gateway/hostname.js";
import { type Port, routeTableName } from "../gateway/ports.js";
import type { GatewayListener } from "../gateway/resolve-listener.js";
import type { RankedRoutes } from "./precedence.js";
import { type HostContents, hostContents, takesAll } from "./virtual-hosts.js";

/** What a port's route tables are made from. */
export interface TableInputs {
  routesOf(listener: GatewayListener): readonly RankedRoutes[];
  /** What the listener's own policies do. `undefined` if they cannot be applied. */
  effectOf(listener: GatewayListener): RouteEffect | undefined;
  /** The names of the listener filters that do nothing without a route's config. */
  idleFilters: ReadonlySet<string>;
  modelRouting: Pick<RouteByModelOptions, "filters" | "maxBodyBytes">;
  /** The per-route config that logs the requests which are refused for their model. */
  requestLog: Route["typedPerFilterConfig"];
  /** Gives a function that makes a virtual host, unless the listener's last one of that name had the very same sources. */
  reuseFor(listener: GatewayListener): (name: string, sources: unknown[], make: () => VirtualHost) => VirtualHost;
}

const EVERY_PATH = { pathSpecifier: { case: "prefix", value: "/" } } as const;

export function emitRouteTables({ port, isTls, listeners }: Port, inputs: TableInputs): RouteConfiguration[] {
  const hostnames = new Set(listeners.map(({ hostname }) => hostname));
  if (!isTls) return [routeTable(routeTableName(port), listeners, hostnames, inputs)];
  return listeners.map((listener) => routeTable(routeTableName(port, listener), [listener], hostnames, inputs));
}

/**
 * Envoy chooses a stream's filters by its first route, and a filter may then have the request matched again. So the
 * table switches on every idle filter that any of its routes uses, and leaves no request without a first route.
 */
function routeTable(
  name: string,
  listeners: readonly GatewayListener[],
  portHostnames: ReadonlySet<string>,
  inputs: TableInputs,
): RouteConfiguration {
  const used = new Set<string>();
  for (const listener of listeners) {
    for (const filter of Object.keys(inputs.effectOf(listener)?.filterConfig ?? {})) used.add(filter);
    for (const { filters } of inputs.routesOf(listener)) for (const filter of filters) used.add(filter);
  }
  const switchedOn = [...used].filter((filter) => inputs.idleFilters.has(filter)).sort();
  const needsLastRoute = switchedOn.length > 0;
  const hosts = listeners.flatMap((listener) => {
    const effect = inputs.effectOf(listener);
    const underPolicies = listenerPolicies(effect, needsLastRoute, inputs);
    const reuse = inputs.reuseFor(listener);
    return hostContents(listener, portHostnames, inputs.routesOf(listener)).map((contents) => {
      const { domains, routes } = contents;
      return reuse(domains[0] ?? "", [effect, needsLastRoute, ...domains, ...routes], () => underPolicies(contents));
    });
  });
  const others = [...portHostnames].filter((hostname) => !listeners.some((own) => own.hostname === hostname));
  // An HTTP/2 client may reuse a connection for any host in the certificate. 421 makes it open the right one.
  if (others.length > 0) hosts.push(answering("~misdirected", others, 421));
  if (needsLastRoute && !portHostnames.has(ANY_HOST)) hosts.push(answering("~unknown", [ANY_HOST], 404));
  return create(RouteConfigurationSchema, {
    name,
    virtualHosts: hosts.sort((a, b) => compareText(a.name, b.name)),
    // The port stays in the Host header, where the forward proxy needs it.
    ignorePortInHostMatching: true,
    typedPerFilterConfig: Object.fromEntries(switchedOn.map((filter) => [filter, enableFilter()])),
  });
}

/** A listener's guards also cover the requests that no route takes, and its broken policy makes those answer 500 too. */
function listenerPolicies(
  effect: RouteEffect | undefined,
  needsLastRoute: boolean,
  { modelRouting, requestLog }: TableInputs,
): (contents: HostContents) => VirtualHost {
  const last = create(RouteSchema, { match: EVERY_PATH, action: directResponse(effect ? 404 : 500) });
  if (!effect) return ({ domains }) => virtualHost(domains, [last]);
  if (!needsLastRoute) return ({ domains, routes }) => virtualHost(domains, routes);
  const inherited = inheritableConfig(effect);
  const answersUnder = applyEffect(last, { ...effect, edits: [] }, inherited);
  const logged = { ...answersUnder, typedPerFilterConfig: { ...requestLog, ...answersUnder.typedPerFilterConfig } };
  const options = { ...modelRouting, answersUnder: logged, inherited };
  return ({ domains, routes: given }) => {
    const widest = given.at(-1);
    const routes = routeByModel(given, options);
    return virtualHost(domains, widest && takesAll(widest) ? routes : [...routes, answersUnder], inherited);
  };
}

function virtualHost(domains: string[], routes: Route[], inherited: Record<string, Any> = {}): VirtualHost {
  // Otherwise the listener's small buffer would also be the limit for a filter that reads the body.
  const requestBodyBufferLimit = BigInt(ENVOY_DEFAULTS.maxBodyBytes);
  const host = create(VirtualHostSchema, { name: domains[0], domains, requestBodyBufferLimit });
  return Object.assign(host, { routes, typedPerFilterConfig: inherited });
}

function answering(name: string, domains: string[], status: number): VirtualHost {
  return create(VirtualHostSchema, { name, domains, routes: [{ match: EVERY_PATH, action: directResponse(status) }] });
}
