import { create } from "@bufbuild/protobuf";
import {
  HeaderValueOption_HeaderAppendAction,
  HeaderValueOptionSchema,
} from "../../../schemas/generated/proto/envoy/config/core/v3/base_pb.js";
import {
  DirectResponseActionSchema,
  type Route,
  RouteAction_ClusterNotFoundResponseCode,
  RouteActionSchema,
  type RouteMatch,
} from "../../../schemas/generated/proto/envoy/config/route/v3/route_components_pb.js";

/** One of the gateway's own replies. The body is JSON, as a format string of Envoy's. */
export interface Answer {
  name: string;
  match: RouteMatch;
  status: number;
  body: string;
}

/** A route that answers under the policies of `base`. If those are broken, it answers 500 as `base` does. */
export function answerRoute(base: Route, { name, match, status, body }: Answer): Route {
  const route = { ...base, name: `models/${name}`, match };
  if (base.action.case === "directResponse" && base.action.value.status === 500) return route;
  // A plain body may have only 4 KB, unless the whole route table allows more.
  const format = { case: "textFormatSource", value: { specifier: { case: "inlineString", value: body } } } as const;
  const value = create(DirectResponseActionSchema, { status, bodyFormat: { format } });
  return withReplyHeaders(
    { ...route, action: { case: "directResponse", value } },
    { "content-type": "application/json" },
  );
}

/** A copy of a route that sets further headers on its replies. Their values are format strings. */
export function withReplyHeaders(route: Route, headers: Record<string, string>): Route {
  const appendAction = HeaderValueOption_HeaderAppendAction.OVERWRITE_IF_EXISTS_OR_ADD;
  const added = Object.entries(headers).map(([key, value]) =>
    create(HeaderValueOptionSchema, { header: { key, value }, appendAction }),
  );
  return { ...route, responseHeadersToAdd: [...route.responseHeadersToAdd, ...added] };
}

/**
 * The action of a route that a filter is to answer or leave, and that answers 503 if none does. Envoy applies a buffer
 * limit, upgrades and CORS only on a route that forwards. This one takes its cluster from a header that no request has.
 */
export function forwardNowhere(upgrades: readonly string[] = []): Route["action"] {
  const value = create(RouteActionSchema, {
    clusterSpecifier: { case: "clusterHeader", value: ":status" },
    clusterNotFoundResponseCode: RouteAction_ClusterNotFoundResponseCode.SERVICE_UNAVAILABLE,
    upgradeConfigs: upgrades.map((upgradeType) => ({ upgradeType })),
  });
  return { case: "route", value };
}
