import type { Route } from "../../../schemas/generated/proto/envoy/config/route/v3/route_components_pb.js";
import { compareAge } from "../../sdk/collections.js";
import type { Match } from "./model.js";
import type { RouteModel } from "./resolve-route.js";

/** The Envoy routes of one match on one listener, and what decides their place among the others. */
export interface RankedRoutes {
  listenerId: string;
  hostnames: string[];
  routes: Route[];
  /** The filters that they need. */
  filters: string[];
  /** What they take of Envoy's memory, in bytes. */
  size: number;
  specificity: number;
  identity: RouteModel["identity"];
  /** The match's place in its HTTPRoute. */
  position: number;
}

/** Gateway API leaves the place of regular expressions open. After prefixes, `/` would hide them all. */
const PATH_RANK = { Exact: 2, RegularExpression: 1, PathPrefix: 0 };

/** Gateway API's criteria, the weightiest first. At each, the greater number wins. */
export function criteriaOf({ path, method, headers = [], queryParams = [] }: Match) {
  return {
    pathType: PATH_RANK[path.type],
    pathLength: path.type === "RegularExpression" ? 0 : withoutTrailingSlash(path.value).length,
    method: method ? 1 : 0,
    headers: headers.length,
    queryParams: queryParams.length,
  };
}

/** The criteria as the digits of one number. */
export function specificityOf(match: Match): number {
  return Object.values(criteriaOf(match)).reduce((number, digit) => number * 2048 + digit);
}

export function comparePrecedence(a: RankedRoutes, b: RankedRoutes): number {
  return b.specificity - a.specificity || compareAge(a.identity, b.identity) || a.position - b.position;
}

/** To Gateway API the prefixes `/a/` and `/a` are the same. The root becomes empty. */
export function withoutTrailingSlash(path: string): string {
  return path.endsWith("/") ? path.slice(0, -1) : path;
}
