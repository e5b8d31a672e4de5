import type { JsonObject, JsonValue } from "@bufbuild/protobuf";
import type { HttpHeaders } from "../../../schemas/generated/proto/envoy/service/ext_proc/v3/external_processor_pb.js";
import {
  CREDENTIALS_NAMESPACE,
  RESTORED_HEADERS,
  SCREENED_NAMESPACE,
} from "../../../translators/plugins/backend/ai/wire.js";
import { CONVERSION_NAMESPACE, METER_NAMESPACE, ORIGINAL_NAMESPACE } from "../../../translators/plugins/llm/wire.js";
import { headerOf, textOf } from "../protocol/exchange.js";
import { knownCall } from "./known-calls.js";

const SAVED_HEADERS = new Set([":path", ...RESTORED_HEADERS]);

/** A request as the client sent it, whatever earlier attempts have done to its headers. */
export interface ClientRequest {
  method: string;
  /** The path without its query or a final slash. */
  pathname: string;
  query: URLSearchParams;
  /** The call that the path names, as `knownCall` gives it. */
  call: string | undefined;
  hasBody: boolean;
  contentType: string;
  accept: string;
  userAgent: string;
  /** The headers that attempts change, as they were before the first. A line break parts the values of one header. */
  original: Record<string, string>;
  /** The names of those headers that the request has now. */
  present: string[];
  /** Whether the listener has marked the client's values of the screened headers. */
  isScreened: boolean;
  /** Whether an earlier attempt converted the request, or the pool that it spilled from would have. */
  wasConverted: boolean;
  /** Whether the meter, and not the client, has asked for the usage of a stream. */
  meterAskedForUsage?: boolean;
  /** What the listener's filter saved for `Passthrough`, by header name. */
  credentials: Partial<Record<string, string>>;
}

/**
 * Attempts share one header map. The answer that first changes it also stores `original` in the request's dynamic
 * metadata, so if that is absent, the headers are still the client's, with the route's own rewrites applied.
 */
export function readClientRequest(headers: HttpHeaders, metadata: Record<string, JsonObject> = {}): ClientRequest {
  const current = savedHeadersOf(headers);
  const saved = metadata[ORIGINAL_NAMESPACE];
  const original = saved ? strings(saved) : current;
  const { pathname, query } = splitPath(original[":path"] ?? "");
  const userAgent = headerOf(headers, "user-agent") ?? "";
  return {
    method: headerOf(headers, ":method") ?? "",
    pathname,
    query,
    call: knownCall(pathname, userAgent),
    hasBody: !headers.endOfStream,
    accept: headerOf(headers, "accept") ?? "",
    contentType: headerOf(headers, "content-type") ?? "",
    userAgent,
    original,
    present: Object.keys(current),
    isScreened: SCREENED_NAMESPACE in metadata,
    wasConverted: CONVERSION_NAMESPACE in metadata,
    meterAskedForUsage: metadata[METER_NAMESPACE]?.askedForUsage === true,
    credentials: strings(metadata[CREDENTIALS_NAMESPACE] ?? {}),
  };
}

function savedHeadersOf({ headers }: HttpHeaders): Record<string, string> {
  const saved: Record<string, string> = {};
  for (const header of headers?.headers ?? []) {
    const { key } = header;
    if (SAVED_HEADERS.has(key)) saved[key] = key in saved ? `${saved[key]}\n${textOf(header)}` : textOf(header);
  }
  return saved;
}

export function splitPath(path: string): { pathname: string; query: URLSearchParams } {
  const mark = path.includes("?") ? path.indexOf("?") : path.length;
  return { pathname: path.slice(0, mark).replace(/\/$/, ""), query: new URLSearchParams(path.slice(mark)) };
}

function strings(fields: Record<string, JsonValue>): Record<string, string> {
  return Object.fromEntries(
    Object.entries(fields).filter((entry): entry is [string, string] => typeof entry[1] === "string"),
  );
}
