import type { HttpHeaders } from "../../../schemas/generated/proto/envoy/service/ext_proc/v3/external_processor_pb.js";
import { headerOf } from "../protocol/exchange.js";
import type { Outcome } from "./failing-endpoints.js";

/** Unknown, ResourceExhausted, Internal, Unavailable and DataLoss. */
const GRPC_FAILURES = ["2", "8", "13", "14", "15"];

export function isGrpc(headers: HttpHeaders): boolean {
  return /^application\/grpc(?:$|[+;])/i.test(headerOf(headers, "content-type") ?? "");
}

/**
 * What the headers or trailers of a reply say about its server. A fault of the request says nothing either way. A
 * refused or reset connection arrives here as Envoy's own 503.
 */
export function outcomeOf(headers: HttpHeaders): Outcome | undefined {
  const code = headerOf(headers, "grpc-status");
  if (code === "0") return { ok: true };
  if (code !== undefined) return GRPC_FAILURES.includes(code) ? { ok: false, cause: `gRPC status ${code}` } : undefined;
  const outcome = outcomeOfStatus(Number(headerOf(headers, ":status")));
  return outcome?.ok && isGrpc(headers) ? undefined : outcome;
}

export function outcomeOfStatus(status: number): Outcome | undefined {
  // 501 is how a sound server says that it lacks a feature.
  if (status === 429 || (status >= 500 && status !== 501)) return { ok: false, cause: `status ${status}` };
  return status < 400 ? { ok: true } : undefined;
}
