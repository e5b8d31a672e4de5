import { FEATURE_HEADERS, PROVIDERS, providerOf } from "../../../translators/plugins/backend/ai/providers/registry.js";
import { CLIENT_MARK, SCREENED_HEADERS } from "../../../translators/plugins/backend/ai/wire.js";
import { formatOfCall } from "../../../translators/plugins/llm/calls.js";
import type { ProviderSettings } from "../../../translators/sdk/processor-settings.js";
import type { ClientRequest } from "./client-request.js";

type HeaderValues = Record<string, string | undefined>;

/** What one member gets of the request's headers that have a meaning to providers. The attempt removes the others. */
export function forwardedHeaders(member: ProviderSettings, call: string, request: ClientRequest): HeaderValues {
  const headers = { ...screenedHeaders(member, request), ...versionHeader(member, call, request) };
  for (const name of FEATURE_HEADERS) headers[name] = request.original[name]?.replaceAll("\n", ",");
  return headers;
}

/** A server that speaks another provider's format gets that provider's version header. */
export function versionHeader({ api }: ProviderSettings, call: string, { original }: ClientRequest): HeaderValues {
  const own = providerOf(api).versionHeader;
  const header = own ?? PROVIDERS.find(({ format }) => format === formatOfCall(call))?.versionHeader;
  if (!header) return {};
  return { [header.name]: (own && api.apiVersion) ?? original[header.name]?.split("\n")[0] ?? header.fallback(call) };
}

/** The screened headers that a member gets: all that the route set, and the client's choice of account with its token. */
function screenedHeaders({ api, token }: ProviderSettings, { original, isScreened }: ClientRequest): HeaderValues {
  const headers: HeaderValues = {};
  for (const name of SCREENED_HEADERS) {
    const clientMayChoose = token.source === "client" && providerOf(api).accountHeaders.includes(name);
    const values = original[name]?.split("\n").flatMap((value) => {
      const isMarked = isScreened && value.startsWith(CLIENT_MARK);
      if (isScreened && !isMarked) return value;
      return clientMayChoose ? value.slice(isMarked ? CLIENT_MARK.length : 0) : [];
    });
    if (values?.length) headers[name] = values.join(name === "cookie" ? "; " : ",");
  }
  return headers;
}
