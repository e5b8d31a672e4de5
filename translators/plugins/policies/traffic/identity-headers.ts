// The request headers in which a guard tells the backend who the client is.
import type { HttpFilter } from "../../../../schemas/generated/proto/envoy/extensions/filters/network/http_connection_manager/v3/http_connection_manager_pb.js";
import { Code, checkHeaderName, type ResolveContext, whyUnchangeable } from "../../../sdk/index.js";
import { CONSUMER_NAMESPACE } from "../../llm/wire.js";
import type { Envoy } from "./field.js";
import { jsonFilter } from "./json-filter.js";

/** Far above real use, and far below the length at which Envoy rejects the route table. */
export const MAX_NAME_LENGTH = 256;

/** Checks the name of a header that a guard sets or removes, and gives it in lower case. */
export function resolveGuardHeader(name: string, field: string, context: ResolveContext): string {
  checkHeaderName(name, field, context);
  if (name.length > MAX_NAME_LENGTH)
    context.error(Code.TooLarge, field, `the name is longer than ${MAX_NAME_LENGTH} characters; shorten it`);
  const header = name.toLowerCase();
  const reason = header === "host" ? "Envoy routes by it" : whyUnchangeable(header, "request", "write");
  if (reason) context.error(Code.InvalidValue, field, `a guard cannot use this header, as ${reason}; choose another`);
  return header;
}

/** A `header_to_metadata` rule that notes who names the client, so that the namesakes of two guards stay apart. */
export function realmRule(key: "keys" | "jwt", value: string) {
  return { header: ":method", onHeaderPresent: { metadataNamespace: CONSUMER_NAMESPACE, key, value } };
}

/**
 * The filters that remove the client's own values of these headers. Where routes may match on them, the request is then
 * matched again, since such a value could otherwise still choose its route.
 */
export function discardClientValues(headers: readonly string[], envoy: Envoy, choosesRoute = true): HttpFilter[] {
  if (headers.length === 0) return [];
  const requestMutations = [...new Set(headers)].map((value) => ({ action: { case: "remove", value } }) as const);
  const discard = envoy.httpFilter("discard", envoy.headerMutation.HeaderMutationSchema, {
    mutations: { requestMutations },
  });
  if (!choosesRoute) return [discard];
  const setFilterState = "envoy.extensions.filters.http.set_filter_state.v3.Config";
  return [discard, jsonFilter("match-again", setFilterState, { clearRouteCache: true }, envoy)];
}
