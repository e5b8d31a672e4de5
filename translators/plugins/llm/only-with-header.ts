import type { HttpFilter } from "../../../schemas/generated/proto/envoy/extensions/filters/network/http_connection_manager/v3/http_connection_manager_pb.js";
import { skipWhere, typedStruct } from "../../envoy/index.js";

/** A filter that runs only where a header of the request, or of the reply, has this value. */
export function onlyWithHeader(
  mark: { of: "Request" | "Response"; header: string; value: string },
  filter: HttpFilter,
): HttpFilter {
  const input = typedStruct(`envoy.type.matcher.v3.Http${mark.of}HeaderMatchInput`, { header_name: mark.header });
  const isMarked = {
    input: { name: "marker", typedConfig: input },
    matcher: { case: "valueMatch", value: { matchPattern: { case: "exact", value: mark.value } } },
  } as const;
  const marked = { matchType: { case: "singlePredicate", value: isMarked } } as const;
  return skipWhere({ matchType: { case: "notMatcher", value: marked } }, filter);
}
