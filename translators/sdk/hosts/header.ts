import { Code } from "../codes.js";
import type { Reporter } from "../reporter.js";

export const HEADER_NAME = /^[\w!#$%&'*+.^`|~-]+$/;
// biome-ignore lint/suspicious/noControlCharactersInRegex: these are the characters that HTTP forbids.
export const FORBIDDEN_IN_VALUE = /[\x00-\x08\x0a-\x1f\x7f]|\p{Surrogate}/u;

/** Reports an error at `field` unless HTTP allows this name for a header. */
export function checkHeaderName(name: string, field: string, context: Reporter): void {
  if (HEADER_NAME.test(name)) return;
  context.error(Code.InvalidValue, field, "this is not a header name; use letters, digits and hyphens");
}

/**
 * Reports an error at `field` unless a header can carry the value. As that may be a secret, the message calls it
 * `what`.
 */
export function checkHeaderValue(value: string, field: string, context: Reporter, what = "the value"): void {
  if (!FORBIDDEN_IN_VALUE.test(value)) return;
  const message = `${what} holds a line break or another control character, which a header cannot carry; remove it`;
  context.error(Code.InvalidValue, field, message);
}

/**
 * Escapes text for one of Envoy's format strings, such as a header's value. Envoy reads `%NAME%` as a command, which
 * could hand a route's author Envoy's environment variables.
 */
export function literalFormat(text: string): string {
  return text.replaceAll("%", "%%");
}

// Envoy treats the headers below as its own, so that a route's match or filter on one would do nothing.

const FRAMING = "Envoy frames each message itself";
const CONNECTION = "it describes one connection, and Envoy keeps its own";
const ROUTER_ORDERS = /^x-envoy-(?:retry|retriable|max-retries|hedge|upstream-(?:rq|stream|alt))/;

/** A header's name and value, in lower case and joined by a colon, and why it never arrives so. */
const NEVER_MATCHED: [RegExp, string][] = [
  [/^(?:keep-alive:|proxy-connection:|connection:(?!.*upgrade)|te:(?!.*trailers))/, CONNECTION],
  [/^(?:transfer-encoding|expect):/, FRAMING],
  [/^x-request-id:/, "Envoy gives each request an id of its own"],
  [
    /^(?:x-forwarded-client-cert|x-envoy-(?:internal|original-path|decorator-operation)):/,
    "Envoy removes the client's",
  ],
  [ROUTER_ORDERS, "Envoy removes the client's"],
];

/** Why no request has this header when routes are matched, if that is so. */
export function whyNeverMatched({ name, value }: { name: string; value: string }): string | undefined {
  const text = `${name}:${value}`.toLowerCase();
  return NEVER_MATCHED.find(([pattern]) => pattern.test(text))?.[1];
}

/** Why a filter cannot make a change, if that is so. A wrong length would also garble the connection's next message. */
export function whyUnchangeable(
  header: string,
  side: "request" | "response",
  change: "write" | "remove",
): string | undefined {
  const name = header.toLowerCase();
  if (change === "remove") return side === "response" && name === "date" ? "Envoy dates every response" : undefined;
  if (name === "content-length" || name === "transfer-encoding") return FRAMING;
  if (side === "request") return ROUTER_ORDERS.test(name) ? "Envoy takes it for an order to itself" : undefined;
  return ["connection", "proxy-connection", "upgrade"].includes(name) ? CONNECTION : undefined;
}
