import { create } from "@bufbuild/protobuf";
import { type Any, anyIs, anyUnpack } from "@bufbuild/protobuf/wkt";
import {
  type HeaderMatcher,
  type Route,
  type RouteMatch,
  RouteSchema,
} from "../../../schemas/generated/proto/envoy/config/route/v3/route_components_pb.js";
import { CorsPolicySchema } from "../../../schemas/generated/proto/envoy/extensions/filters/http/cors/v3/cors_pb.js";
import { literalFormat } from "../../sdk/hosts/header.js";
import { forwardNowhere, withReplyHeaders } from "./answers.js";
import { exactly, headerPresence, headerValue, narrowed } from "./matches.js";
import { MODEL_HEADER } from "./wire.js";

/** A route's CORS policy, and the name of the filter that applies it. */
export function corsOf({ typedPerFilterConfig }: Route): [string, Any] | undefined {
  return Object.entries(typedPerFilterConfig).find(([, config]) => anyIs(config, CorsPolicySchema));
}

/** A browser's preflight names no model. This route takes those from the origins that the policy allows. */
export function preflightRoute(match: RouteMatch, [filter, config]: [string, Any]): Route {
  const preflight = [
    headerValue(":method", exactly("OPTIONS")),
    headerValue("access-control-request-method", { matchPattern: { case: "safeRegex", value: { regex: ".+" } } }),
    headerPresence(MODEL_HEADER, false),
    allowedOrigin(config),
  ];
  return create(RouteSchema, {
    name: "models/preflight",
    match: narrowed(match, preflight),
    action: forwardNowhere(),
    typedPerFilterConfig: { [filter]: config },
  });
}

/** Envoy's CORS filter ignores a route that answers by itself, so a copy for the allowed origins adds the headers. */
export function withCors(answer: Route): Route[] {
  const [, config] = corsOf(answer) ?? [];
  if (!config || !answer.match) return [answer];
  const { allowCredentials, exposeHeaders } = anyUnpack(config, CorsPolicySchema) ?? {};
  const allowing = withReplyHeaders(answer, {
    "access-control-allow-origin": "%REQ(origin)%",
    ...(allowCredentials && { "access-control-allow-credentials": "true" }),
    ...(exposeHeaders && { "access-control-expose-headers": literalFormat(exposeHeaders) }),
  });
  return [{ ...allowing, match: narrowed(answer.match, [allowedOrigin(config)]) }, answer];
}

function allowedOrigin(config: Any): HeaderMatcher {
  const choices = (anyUnpack(config, CorsPolicySchema)?.allowOriginStringMatch ?? []).flatMap(({ matchPattern }) => {
    if (matchPattern.case === "safeRegex") return `(?:${matchPattern.value.regex})`;
    if (matchPattern.case !== "exact") return [];
    return matchPattern.value === "*" ? ".+" : matchPattern.value.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  });
  // No header holds a line break, so a policy with no origins matches none.
  return headerValue("origin", { matchPattern: { case: "safeRegex", value: { regex: choices.join("|") || "\\n" } } });
}
