import type { MessageInitShape } from "@bufbuild/protobuf";
import { ExtensionWithMatcherSchema } from "../../schemas/generated/proto/envoy/extensions/common/matching/v3/extension_matcher_pb.js";
import { SkipFilterSchema } from "../../schemas/generated/proto/envoy/extensions/filters/common/matcher/action/v3/skip_action_pb.js";
import type { HttpFilter } from "../../schemas/generated/proto/envoy/extensions/filters/network/http_connection_manager/v3/http_connection_manager_pb.js";
import type { Matcher_MatcherList_PredicateSchema } from "../../schemas/generated/proto/xds/type/matcher/v3/matcher_pb.js";
import { httpFilter, pack } from "./typed.js";

type Predicate = MessageInitShape<typeof Matcher_MatcherList_PredicateSchema>;

/** Wraps a filter, which then does not run for a request that meets the predicate. */
export function skipWhere(predicate: Predicate, { name, configType }: HttpFilter): HttpFilter {
  const onMatch = {
    onMatch: { case: "action", value: { name: "skip", typedConfig: pack(SkipFilterSchema) } },
  } as const;
  return httpFilter(name, ExtensionWithMatcherSchema, {
    extensionConfig: { name, typedConfig: configType.case === "typedConfig" ? configType.value : undefined },
    xdsMatcher: { matcherType: { case: "matcherList", value: { matchers: [{ predicate, onMatch }] } } },
  });
}
