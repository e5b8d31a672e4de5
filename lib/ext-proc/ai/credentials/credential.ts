import type { HeaderScheme } from "../../../../translators/plugins/backend/ai/providers/credential-schemes.js";

/** A credential, ready to authorize one attempt. */
export interface Authorizer {
  /** Whether `authorize` must see the body, which the processor otherwise takes only to read or change it. */
  needsBody: boolean;
  /** The headers to add to the request, or to replace in it. */
  authorize(request: FinishedRequest): Authorization | Promise<Authorization>;
}

/** A request as the provider will get it, but for its authorization. */
export interface FinishedRequest {
  method: string;
  /** With its query. */
  path: string;
  /** The headers that the attempt decides, `:authority` among them. One without a value is not sent. */
  headers: Readonly<Record<string, string | undefined>>;
  /** The bytes that are sent. Absent if there are none, or if nothing needed the processor to take them. */
  body?: Uint8Array;
}

/** Header values, by name in lower case. */
export type Authorization = Record<string, string>;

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
