import { create } from "@bufbuild/protobuf";
import {
  RedirectActionSchema,
  RedirectAction_RedirectResponseCode as ResponseCode,
  type Route,
} from "../../../schemas/generated/proto/envoy/config/route/v3/route_components_pb.js";
import type { Attachment } from "./attach.js";
import { headerMatcher, type MatchVariant } from "./emit-match.js";
import type { Redirect } from "./model.js";

export const RESPONSE_CODES = {
  301: ResponseCode.MOVED_PERMANENTLY,
  302: ResponseCode.FOUND,
  303: ResponseCode.SEE_OTHER,
  307: ResponseCode.TEMPORARY_REDIRECT,
  308: ResponseCode.PERMANENT_REDIRECT,
};

/**
 * The port of a redirect is the one given, else that of a given scheme, else the listener's; a scheme's own port is
 * left out. Envoy cannot drop a port from the client's Host, so a request that has one gets the port written out.
 */
export function redirectRoutes(base: Route, variant: MatchVariant, redirect: Redirect, listener: Attachment): Route[] {
  const { scheme, hostname } = redirect;
  const withPort = (port?: number): Route => ({ ...base, action: redirectAction(redirect, variant, port) });
  // The client's Host already says at which port it reaches the listener.
  if (!scheme && !hostname && redirect.port === undefined) return [withPort()];

  const usualPort = (scheme ?? listener.protocol.toLowerCase()) === "https" ? 443 : 80;
  const port = redirect.port ?? (scheme ? usualPort : listener.port);
  if (port !== usualPort) return [withPort(port)];
  if (hostname) return [withPort()];
  const hostHasPort = headerMatcher({ type: "RegularExpression", name: "host", value: ".*:[0-9]+" });
  const match = { ...variant.match, headers: [...variant.match.headers, hostHasPort] };
  return [{ ...withPort(port), match }, withPort()];
}

function redirectAction(redirect: Redirect, { prefixRewrite }: MatchVariant, port?: number): Route["action"] {
  const { scheme, hostname, statusCode, path } = redirect;
  const value = create(RedirectActionSchema, {
    hostRedirect: hostname,
    portRedirect: port,
    responseCode: RESPONSE_CODES[statusCode],
  });
  if (scheme) value.schemeRewriteSpecifier = { case: "schemeRedirect", value: scheme };
  if (prefixRewrite) value.pathRewriteSpecifier = { case: "prefixRewrite", value: prefixRewrite };
  if (path?.type === "ReplaceFullPath") {
    value.pathRewriteSpecifier = { case: "pathRedirect", value: path.replaceFullPath || "/" };
  }
  return { case: "redirect", value };
}
