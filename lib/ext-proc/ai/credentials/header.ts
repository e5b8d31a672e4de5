import type { HeaderScheme } from "../../../../translators/plugins/backend/ai/providers/credential-schemes.js";
import type { Authorization, Authorizer, FinishedRequest } from "./credential.js";

/** Presents a token as it is, in the header that the scheme names. */
export function tokenInHeader(token: string, { name, prefix, feature }: HeaderScheme): Authorizer {
  return {
    needsBody: false,
    authorize: (request) => ({ ...(feature && withFeature(request, feature)), [name]: prefix + token }),
  };
}

/** The request's list of features with the entry added, unless the list has it. */
function withFeature({ headers }: FinishedRequest, feature: NonNullable<HeaderScheme["feature"]>): Authorization {
  const list = headers[feature.header];
  if (list?.split(",").some((entry) => entry.trim() === feature.entry)) return {};
  return { [feature.header]: list ? `${list},${feature.entry}` : feature.entry };
}
