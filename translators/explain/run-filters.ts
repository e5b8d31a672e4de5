import { equals } from "@bufbuild/protobuf";
import { type Any, AnySchema, anyIs } from "@bufbuild/protobuf/wkt";
import type { Route, VirtualHost } from "../../schemas/generated/proto/envoy/config/route/v3/route_components_pb.js";
import { CorsPolicySchema } from "../../schemas/generated/proto/envoy/extensions/filters/http/cors/v3/cors_pb.js";
import { isStamp, NO_STAMP } from "../emit/guard-stamps.js";
import { readSlot } from "../emit/model-routing/read-slot.js";
import { READER_FILTER } from "../emit/model-routing/reader-filter.js";
import { upgradesOf } from "../emit/model-routing/route-limits.js";
import { orderFilters } from "../emit/order-filters.js";
import { filtersInSlot } from "../envoy/filter-slot.js";
import { authenticate } from "./authenticate.js";
import type { OwnAnswer } from "./explanation.js";
import type { Inspection } from "./inspection.js";
import { matchesRoute } from "./match-route.js";
import type { Processor } from "./processor.js";
import { headerOf, type Request } from "./request.js";

/** How far a request has come through a listener's filters. */
export interface Passage {
  /** The last route that it has matched. */
  route?: Route;
  /** Set if a filter answers it. */
  answer?: OwnAnswer;
  /** Its credentials that a guard has taken on trust, such as `JWT`. */
  trusted: string[];
}

/** Takes a request through the filters in their order, each with the config of the route that holds at its turn. */
export async function runFilters(
  { graphs }: Inspection,
  host: VirtualHost | undefined,
  request: Request,
  processor: Processor,
): Promise<Passage> {
  const match = () => host?.routes.find((route) => route.match && matchesRoute(route.match, request));
  /** The stamp of each guard that the request has met, by the stamp's filter. */
  const stamps = new Map<string, Any>();
  const trusted: string[] = [];
  let route = match();
  const configs = () => ({ ...host?.typedPerFilterConfig, ...route?.typedPerFilterConfig });
  const answering = (status: number, reason: string) => ({ route, trusted, answer: { status, reason } });
  if (!route) return { trusted };

  const upgrade = headerOf(request, "upgrade")?.toLowerCase();
  if (upgrade && !upgradesOf(route).includes(upgrade)) return answering(403, "the route does not take this upgrade");
  for (const { name } of orderFilters(graphs.gateways.filters)) {
    const config = configs()[name];
    if (!config) continue;
    if (leavesStamp(name, config)) stamps.set(name, config);
    if (name === READER_FILTER) {
      const answer = await processor.readModel(request, graphs.backends.store.options.maxBodyBytes);
      if (answer) return { trusted, answer };
      route = match();
    }
    if (anyIs(config, CorsPolicySchema) && route?.action.case === "route" && isPreflight(request))
      return answering(200, "the gateway answers a CORS preflight itself");
    const { maxBytes, discardedHeaders } = readSlot(config);
    // Envoy's buffer counts nothing of a body that was read for its model. A route stands in for it then.
    if (!request.modelMetadata && (request.body?.length ?? 0) > maxBytes)
      return answering(413, `the body is larger than the ${maxBytes} bytes that a policy's buffer allows`);
    for (const header of discardedHeaders) request.headers.delete(header);
    if (discardedHeaders.length > 0) route = match();
    for (const filter of filtersInSlot(config)) {
      const verdict = authenticate(filter, request);
      if (verdict.lacks) return answering(401, `a policy demands ${verdict.lacks}`);
      if (verdict.trusted) trusted.push(verdict.trusted);
      if (verdict.matchesAgain) route = match();
    }
  }
  return differInGuards(stamps, configs(), graphs)
    ? answering(403, "a guard had the request matched again, and this route has other guards than those that it met")
    : { route, trusted };
}

/** The verdict of the last filter, which compares the stamps that a request has with those of its final route. */
function differInGuards(met: ReadonlyMap<string, Any>, final: Record<string, Any>, graphs: Inspection["graphs"]) {
  const wanted = new Map(Object.entries(final).filter(([name, config]) => leavesStamp(name, config)));
  const isUnmet = ([name, stamp]: [string, Any]) => !equals(AnySchema, stamp, met.get(name) ?? NO_STAMP);
  if ([...wanted].some(isUnmet)) return true;
  if (!graphs.backends.store.options.untrustedBackends) return false;
  const stages = new Map(graphs.gateways.filters.map(({ filter, stage }) => [filter.name, stage]));
  const admitsNoOthers = [...wanted.keys()].some((name) => ["AuthN", "AuthZ"].includes(stages.get(name) ?? ""));
  return admitsNoOthers && [...met.keys()].some((name) => !wanted.has(name) && stages.get(name) !== "Waf");
}

function leavesStamp(filterName: string, config: Any): boolean {
  return isStamp(filterName) && !equals(AnySchema, config, NO_STAMP);
}

function isPreflight(request: Request): boolean {
  const names = ["origin", "access-control-request-method"];
  return request.method === "OPTIONS" && names.every((name) => headerOf(request, name));
}
