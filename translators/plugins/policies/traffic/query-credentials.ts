// Envoy's guards garble the rest of a query as they remove a credential from it. So the credential is first moved into
// a header, where the guard reads and removes it.
import type { HttpFilter } from "../../../../schemas/generated/proto/envoy/extensions/filters/network/http_connection_manager/v3/http_connection_manager_pb.js";
import type { Envoy } from "./field.js";

const HEADER_PREFIX = "x-envoy-backends-query-";

/** The header to which `moveToHeaders` takes a query parameter. */
export function headerForParameter(name: string): string {
  return HEADER_PREFIX + Buffer.from(name).toString("hex");
}

/** The reverse of `headerForParameter`. Any other header gives `undefined`. */
export function parameterBehind(header: string): string | undefined {
  return header.startsWith(HEADER_PREFIX)
    ? Buffer.from(header.slice(HEADER_PREFIX.length), "hex").toString()
    : undefined;
}

/** The filter that removes these parameters, and puts the first value of each in its header. With none, there is none. */
export function moveToHeaders(parameters: readonly string[], envoy: Envoy): HttpFilter[] {
  return parameters.length > 0
    ? [envoy.removeParametersFilter("query-credentials", parameters, headerForParameter)]
    : [];
}
