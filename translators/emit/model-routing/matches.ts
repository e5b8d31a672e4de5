import { create, type MessageInitShape } from "@bufbuild/protobuf";
import {
  type HeaderMatcher,
  HeaderMatcherSchema,
  type Route,
  type RouteMatch,
  RouteMatchSchema,
} from "../../../schemas/generated/proto/envoy/config/route/v3/route_components_pb.js";
import {
  type MetadataMatcher,
  MetadataMatcherSchema,
} from "../../../schemas/generated/proto/envoy/type/matcher/v3/metadata_pb.js";
import type { StringMatcherSchema } from "../../../schemas/generated/proto/envoy/type/matcher/v3/string_pb.js";
import type { ValueMatcherSchema } from "../../../schemas/generated/proto/envoy/type/matcher/v3/value_pb.js";
import { MODEL_HEADER, MODEL_NAMESPACE } from "./wire.js";

export type ModelRoute = Route & { match: RouteMatch };

export function isModelRoute(route: Route): route is ModelRoute {
  return route.match?.headers.some(isOnModel) ?? false;
}

export function isOnModel({ name }: HeaderMatcher): boolean {
  return name.length === MODEL_HEADER.length && name.toLowerCase() === MODEL_HEADER;
}

export function headerPresence(name: string, isPresent: boolean): HeaderMatcher {
  return create(HeaderMatcherSchema, { name, headerMatchSpecifier: { case: "presentMatch", value: isPresent } });
}

export function headerValue(name: string, value: MessageInitShape<typeof StringMatcherSchema>): HeaderMatcher {
  return create(HeaderMatcherSchema, { name, headerMatchSpecifier: { case: "stringMatch", value } });
}

export function exactly(value: string) {
  return { matchPattern: { case: "exact", value } } as const;
}

/** The condition that the processor has read the request and left an answer: any, or the one with this status. */
export function wasRead(status?: number): MetadataMatcher {
  const matchPattern = status
    ? ({ case: "stringMatch", value: exactly(String(status)) } as const)
    : ({ case: "presentMatch", value: true } as const);
  return metadataMatch("status", matchPattern);
}

/** The condition that the processor has read a body of more than `limit` bytes. */
export function isLargerThan(size: "bytes" | "decodedBytes", limit: number): MetadataMatcher {
  const range = { start: limit + 1, end: Number.MAX_SAFE_INTEGER };
  return metadataMatch(size, { case: "doubleMatch", value: { matchPattern: { case: "range", value: range } } });
}

function metadataMatch(
  key: string,
  matchPattern: MessageInitShape<typeof ValueMatcherSchema>["matchPattern"],
): MetadataMatcher {
  const path = [{ segment: { case: "key", value: key } } as const];
  return create(MetadataMatcherSchema, { filter: MODEL_NAMESPACE, path, value: { matchPattern } });
}

export const EVERY_REQUEST = create(RouteMatchSchema, { pathSpecifier: { case: "prefix", value: "/" } });

/** A copy of a match with further conditions. */
export function narrowed(match: RouteMatch, headers: HeaderMatcher[], ...metadata: MetadataMatcher[]): RouteMatch {
  return {
    ...match,
    headers: [...match.headers, ...headers],
    dynamicMetadata: [...match.dynamicMetadata, ...metadata],
  };
}
