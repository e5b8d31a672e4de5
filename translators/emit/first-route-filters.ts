// A backend's filter that is not idle runs if, and only if, a request's first route switches it on. After a second match
// it could be missing on its own route, or have worked on a request for another. So a mark runs together with it, and a
// last filter answers 403 unless the mark is there exactly where the final route asks for the filter.
import type { Any } from "@bufbuild/protobuf/wkt";
import { RBAC_Action } from "../../schemas/generated/proto/envoy/config/rbac/v3/rbac_pb.js";
import { ConfigSchema as HeaderToMetadataSchema } from "../../schemas/generated/proto/envoy/extensions/filters/http/header_to_metadata/v3/header_to_metadata_pb.js";
import {
  RBACPerRouteSchema,
  RBACSchema,
} from "../../schemas/generated/proto/envoy/extensions/filters/http/rbac/v3/rbac_pb.js";
import { intern } from "../envoy/intern.js";
import { enableFilter, httpFilter, pack } from "../envoy/typed.js";
import type { RouteTarget, StagedFilter } from "../sdk/plugin.js";
import { stampRules } from "./guard-stamps.js";

const NAMESPACE = "envoy_backends.first_route";
const [MARK_SUFFIX, CHECK_SUFFIX] = [".mark", ".mark.check"];

/** It is not idle, but its cluster does the same work where it does not run, and it does nothing for another cluster. */
const FORWARD_PROXY_FILTER = "envoy.filters.http.dynamic_forward_proxy";

/** The names of the filters that a request can miss by being matched again. */
export function firstRouteFilters(filters: readonly StagedFilter[]): Set<string> {
  return new Set(filters.flatMap(({ idle, filter: { name } }) => (idle || name === FORWARD_PROXY_FILTER ? [] : name)));
}

/** The mark and the check for one of those filters. */
export function markFilters(name: string): StagedFilter[] {
  const requestRules = [{ header: ":method", onHeaderPresent: markOf(name) }];
  const mark = httpFilter(name + MARK_SUFFIX, HeaderToMetadataSchema, { requestRules });
  const check = httpFilter(name + CHECK_SUFFIX, RBACSchema, { rules: stampRules(RBAC_Action.DENY, [markOf(name)]) });
  return [
    { stage: "Route", filter: { ...mark, disabled: true } },
    { stage: "Route", weight: Number.MAX_SAFE_INTEGER, idle: true, filter: check },
  ];
}

/** A target that asks for the mark of each of those filters that it uses. */
export function withMarks(target: RouteTarget, names: ReadonlySet<string>): RouteTarget {
  const used = Object.keys(target.filterConfig ?? {}).filter((name) => names.has(name));
  if (used.length === 0) return target;
  return { ...target, filterConfig: Object.assign({}, target.filterConfig, ...used.map(markConfig)) };
}

function markConfig(name: string): Record<string, Any> {
  return intern([NAMESPACE, name], () => ({
    [name + MARK_SUFFIX]: enableFilter(),
    [name + CHECK_SUFFIX]: pack(RBACPerRouteSchema, { rbac: { rules: stampRules(RBAC_Action.ALLOW, [markOf(name)]) } }),
  }));
}

function markOf(key: string) {
  return { metadataNamespace: NAMESPACE, key, value: "ran" };
}
