import { ExtensionWithMatcherSchema } from "../../../schemas/generated/proto/envoy/extensions/common/matching/v3/extension_matcher_pb.js";
import { SkipFilterSchema } from "../../../schemas/generated/proto/envoy/extensions/filters/common/matcher/action/v3/skip_action_pb.js";
import type { HttpFilter } from "../../../schemas/generated/proto/envoy/extensions/filters/network/http_connection_manager/v3/http_connection_manager_pb.js";
import { httpFilter, pack, typedStruct } from "../../envoy/index.js";

/** A filter that runs only where a header of the request, or of the reply, has this value. */
export function skipUnless(
  mark: { of: "Request" | "Response"; header: string; value: string },
  { name, configType }: HttpFilter,
): HttpFilter {
  const input = typedStruct(`envoy.type.matcher.v3.Http${mark.of}HeaderMatchInput`, { header_name: mark.header });
  const isMarked = {
    input: { name: "marker", typedConfig: input },
    matcher: { case: "valueMatch", value: { matchPattern: { case: "exact", value: mark.value } } },
  } as const;
  const skipUnmarked = {
    predicate: {
      matchType: { case: "notMatcher", value: { matchType: { case: "singlePredicate", value: isMarked } } },
    },
    onMatch: { onMatch: { case: "action", value: { name: "skip", typedConfig: pack(SkipFilterSchema) } } },
  } as const;
  return httpFilter(name, ExtensionWithMatcherSchema, {
    extensionConfig: { name, typedConfig: configType.case === "typedConfig" ? configType.value : undefined },
    xdsMatcher: { matcherType: { case: "matcherList", value: { matchers: [skipUnmarked] } } },
  });
}
