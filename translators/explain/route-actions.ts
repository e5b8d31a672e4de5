// What the action of an Envoy route does with a request.
import { valueAt } from "../../schemas/admission/json.js";
import type {
  DirectResponseAction,
  RedirectAction,
  Route,
  RouteAction,
} from "../../schemas/generated/proto/envoy/config/route/v3/route_components_pb.js";
import { RESPONSE_CODES } from "../gateway-api/route/emit-redirect.js";
import type { OwnAnswer } from "./explanation.js";
import { replaceAll } from "./regex.js";
import type { Request } from "./request.js";

/** The request as the route forwards it. */
export function forwarded(route: Route, action: RouteAction, request: Request): Request {
  const { hostRewriteSpecifier: host, prefixRewrite, pathRewrite, regexRewrite } = action;
  let { path } = request;
  if (prefixRewrite) path = withPrefix(prefixRewrite, route, path);
  else if (pathRewrite) path = literalOf(pathRewrite);
  else if (regexRewrite?.pattern) path = replaceAll(regexRewrite.pattern.regex, path, regexRewrite.substitution);
  return { ...request, path, host: host.case === "hostRewriteLiteral" ? host.value : request.host };
}

export function redirectAnswer(route: Route, redirect: RedirectAction, request: Request): OwnAnswer {
  const { schemeRewriteSpecifier: scheme, pathRewriteSpecifier: rewrite, hostRedirect, portRedirect } = redirect;
  const ownScheme = request.protocol.toLowerCase();
  const newScheme = scheme.case === "schemeRedirect" ? scheme.value : ownScheme;
  const usualPort = newScheme === ownScheme ? undefined : ownScheme === "https" ? ":443" : ":80";
  const dropsPort = portRedirect > 0 || (usualPort && request.host.endsWith(usualPort));
  const host = hostRedirect || (dropsPort ? request.host.replace(/:[^:\]]*$/, "") : request.host);
  let { path } = request;
  if (rewrite.case === "prefixRewrite") path = withPrefix(rewrite.value, route, path);
  if (rewrite.case === "pathRedirect") path = rewrite.value;
  const [status] = Object.entries(RESPONSE_CODES).find(([, code]) => code === redirect.responseCode) ?? [];
  const location = `${newScheme}://${host}${portRedirect ? `:${portRedirect}` : ""}${path}`;
  return { status: Number(status), reason: "the rule redirects", location };
}

/** The answer of a route that the gateway has added, and that belongs to no rule. */
export function gatewayAnswer({ status, bodyFormat }: DirectResponseAction, request: Request): OwnAnswer | undefined {
  if (bodyFormat?.format.case !== "textFormatSource") return undefined;
  const format = String(bodyFormat.format.value.specifier.value);
  // The processor's answers are a command that reads its metadata, and the others are JSON as it stands.
  const body = format.startsWith("%") ? String(request.modelMetadata?.body) : literalOf(format);
  const message = valueAt(JSON.parse(body), "error", "message");
  return { status, reason: typeof message === "string" ? message : "the gateway lists the models of its routes", body };
}

function withPrefix(replacement: string, { match }: Route, path: string): string {
  const matched = match?.pathSpecifier.value;
  return replacement + (typeof matched === "string" ? path.slice(matched.length) : "");
}

/** The reverse of `literalFormat`. */
function literalOf(format: string): string {
  return format.replaceAll("%%", "%");
}
