import type { JsonObject } from "@bufbuild/protobuf";
import { TRANSPORT_UPGRADES } from "../gateway-api/gateway/emit-listener.js";
import { canonicalIp } from "../sdk/hosts/address.js";
import { FORBIDDEN_IN_VALUE, HEADER_NAME, whyNeverMatched } from "../sdk/hosts/header.js";
import type { ExplainRequest } from "./explanation.js";
import { matchesWhole } from "./regex.js";

/** Envoy's default limit, past which it answers 431. */
const MAX_HEAD_BYTES = 60 * 1024;

const URL_PARTS = /^(?:([a-z][a-z\d+.-]*):\/\/)?([^/?#\\]+)(\/[^?#]*)?(\?[^#]*)?(?:#.*)?$/i;

/** A request inside Envoy. Filters change it as they would there. */
export interface Request {
  protocol: "HTTP" | "HTTPS";
  port: number;
  /** The URL's hostname, unless that is an IP address. */
  serverName?: string;
  method: string;
  host: string;
  path: string;
  /** With its question mark, or empty. */
  query: string;
  /** By name in lower case, without `Host`. */
  headers: Map<string, string[]>;
  body?: Uint8Array;
  /** What the processor has left for the routes, once it has read the model. */
  modelMetadata?: JsonObject;
}

/** Throws a RangeError for a request that could not be sent. No message repeats a value, which may be a secret. */
export function readRequest({ url, method, headers: given = {}, body: content }: ExplainRequest): Request {
  const { origin, path, query } = readUrl(url);
  const protocol = origin.protocol === "https:" ? "HTTPS" : "HTTP";
  if (content !== undefined && typeof content !== "string" && !(content instanceof Uint8Array))
    throw new RangeError("the body is neither text nor bytes; pass JSON through JSON.stringify");
  const body = typeof content === "string" ? Buffer.from(content) : content;
  const headers = readHeaders(given);
  const [host = origin.host, ...moreHosts] = headers.get("host") ?? [];
  if (moreHosts.length > 0 || !/^[\w.~:[\]-]+$/.test(host))
    throw new RangeError("the header Host is not valid; give it once, as a hostname with or without a port");
  if (Buffer.byteLength([path, query, ...headers].flat(2).join("")) > MAX_HEAD_BYTES)
    throw new RangeError("the URL and headers are larger than the 60 KiB that Envoy takes; shorten them");
  if ((origin.username || origin.password) && !headers.has("authorization"))
    headers.set("authorization", [basicCredentials(origin)]);
  headers.delete("host");
  if (!asksToUpgrade(headers)) headers.delete("upgrade");
  headers.set("x-forwarded-proto", [protocol.toLowerCase()]);
  if (body) headers.set("content-length", [String(body.length)]);
  return {
    protocol,
    port: Number(origin.port || (protocol === "HTTPS" ? 443 : 80)),
    serverName: canonicalIp(origin.hostname.replace(/^\[|\]$/g, "")) ? undefined : origin.hostname.replace(/\.$/, ""),
    method: checkedMethod(method ?? (body ? "POST" : "GET")),
    host,
    path,
    query,
    headers,
    body,
  };
}

/** `URL` reads only the origin, since it would normalise the rest in other ways than Envoy does. */
function readUrl(url: string): { origin: URL; path: string; query: string } {
  if (/[\s\p{Cc}\p{Surrogate}]/u.test(url))
    throw new RangeError("the URL holds a space or a control character; percent-encode it");
  const [, scheme = "http", authority = "", path = "/", query = ""] = (url && URL_PARTS.exec(url)) || [];
  if (!/^https?$/i.test(scheme)) throw new RangeError("the URL's scheme is not served; use http:// or https://");
  if (!URL.canParse(`${scheme}://${authority}`) || /^https?:$/i.test(authority))
    throw new RangeError("the URL has no valid host and port; write one such as https://example.com/path");
  if (path.includes("%00")) throw new RangeError("the URL's path holds %00, which Envoy refuses with 400; remove it");
  const encoded = (text: string) => text.replace(/[^!-~]+/gu, encodeURIComponent);
  return { origin: new URL(`${scheme}://${authority}`), path: encoded(path), query: encoded(query) };
}

/** As curl sends a URL's user and password, which `URL` keeps percent-encoded. */
function basicCredentials({ username, password }: URL): string {
  const byteOf = (_: string, hex: string) => String.fromCharCode(Number.parseInt(hex, 16));
  return `Basic ${btoa(`${username}:${password}`.replace(/%([\da-f]{2})/gi, byteOf))}`;
}

function checkedMethod(method: string): string {
  if (method === "CONNECT") throw new RangeError("CONNECT requests are not served; use another method");
  if (/^[A-Z][A-Z-]{0,31}$/.test(method)) return method;
  throw new RangeError("the method is not valid; write one in capitals, such as POST");
}

/** It leaves out those that Envoy removes before it matches. */
function readHeaders(given: NonNullable<ExplainRequest["headers"]>): Request["headers"] {
  if (Symbol.iterator in given) throw new RangeError("the headers are not a plain object; use Object.fromEntries");
  const headers: Request["headers"] = new Map();
  for (const [written, values] of Object.entries(given)) {
    if (!HEADER_NAME.test(written))
      throw new RangeError("a header's name is not valid; use letters, digits and hyphens");
    const name = written.toLowerCase();
    for (const value of [values].flat()) {
      if (typeof value !== "string" || FORBIDDEN_IN_VALUE.test(value))
        throw new RangeError(`the value of the header ${written} is not valid; give text with no control character`);
      if (whyNeverMatched({ name, value })) continue;
      const earlier = headers.get(name) ?? [];
      earlier.push(value.replace(/^[ \t]+|(?<![ \t])[ \t]+$/g, ""));
      headers.set(name, earlier);
    }
  }
  return headers;
}

function asksToUpgrade(headers: Request["headers"]): boolean {
  return headers.has("connection") && !matchesWhole(TRANSPORT_UPGRADES, headers.get("upgrade")?.join() ?? "");
}

export function valuesOf({ method, host, headers }: Request, name: string): readonly string[] {
  if (name === ":method") return [method];
  return name === ":authority" ? [host] : (headers.get(name.toLowerCase()) ?? []);
}

/** A header's values, joined by commas. */
export function headerOf(request: Request, name: string): string | undefined {
  const values = valuesOf(request, name);
  return values.length > 0 ? values.join() : undefined;
}

/** The first value of a query parameter. As in Envoy, neither its name nor its value is decoded. */
export function parameterOf({ query }: Request, name: string): string | undefined {
  const parameters = query.slice(1).split("&");
  return parameters.find((one) => one.split("=", 1)[0] === name)?.slice(name.length + 1);
}

/** The request's host as Envoy looks it up: in lower case, and without whatever follows its last colon. */
export function hostnameOf({ host }: Request): string {
  return host.toLowerCase().replace(/:[^:\]]*$/, "");
}
