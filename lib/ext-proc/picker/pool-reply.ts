import { create, type JsonObject, type JsonValue } from "@bufbuild/protobuf";
import type { HttpHeaders } from "../../../schemas/generated/proto/envoy/service/ext_proc/v3/external_processor_pb.js";
import {
  type HttpBody,
  HttpHeadersSchema,
  type HttpTrailers,
  type ProcessingResponse,
} from "../../../schemas/generated/proto/envoy/service/ext_proc/v3/external_processor_pb.js";
import { NO_REPLY, POD_STATUS, SERVED, SPILLED } from "../../../translators/plugins/pool/picker-protocol.js";
import { headerOf, proceed, proceedWithTrailers, streamBody } from "../protocol/exchange.js";
import type { ReplyCounter } from "../usage/token-counter.js";
import type { ServerOutcome } from "./failing-endpoints.js";
import type { Placement } from "./placement.js";

/** Unknown, ResourceExhausted, Internal, Unavailable and DataLoss. */
const GRPC_FAILURES = ["2", "8", "13", "14", "15"];

/** Follows the reply to one request to a pool. It notes how the Pod has fared, and frees the request's place at the end. */
export class PoolReply {
  #counter?: ReplyCounter;

  constructor(private readonly placement: Placement) {}

  /** `lb` is the dynamic metadata `LB_NAMESPACE`, and `counter` gets the body. */
  onHeaders(headers: HttpHeaders, lb: JsonObject = {}, counter?: ReplyCounter): ProcessingResponse[] {
    const { [SERVED]: served, [SPILLED]: spilled, [POD_STATUS]: podStatus } = lb;
    if (typeof served === "string") this.placement.inFlight?.servedBy(served);
    if (spilled) this.#leavePod(podStatus);
    else this.placement.inFlight?.answered(outcomeOf(headers));
    this.#counter = counter;
    if (headers.endOfStream) this.end();
    return [proceed("responseHeaders")];
  }

  onBody({ body, endOfStream }: HttpBody, isDuplex: boolean): ProcessingResponse[] {
    this.#counter?.write(body);
    if (endOfStream) this.end();
    return isDuplex ? streamBody("responseBody", body, endOfStream) : [proceed("responseBody")];
  }

  onTrailers({ trailers }: HttpTrailers): ProcessingResponse[] {
    this.placement.inFlight?.answered(outcomeOf(create(HttpHeadersSchema, { headers: trailers })));
    this.end();
    return [proceedWithTrailers("responseTrailers")];
  }

  /** It may be called more than once. */
  end(): void {
    this.placement.end();
    this.#counter?.end();
    this.#counter = undefined;
  }

  /** The reply is the fallback's, so it says nothing of the Pod, and is no load on it. */
  #leavePod(status: JsonValue | undefined): void {
    const hasReplied = status !== undefined && status !== NO_REPLY;
    this.placement.inFlight?.answered(hasReplied ? outcomeOfStatus(Number(status)) : { ok: false, cause: "no reply" });
    this.placement.end();
  }
}

export function isGrpc(headers: HttpHeaders): boolean {
  return /^application\/grpc(?:$|[+;])/i.test(headerOf(headers, "content-type") ?? "");
}

/**
 * What the headers or trailers of a reply say about its server. A fault of the request says nothing either way. A
 * refused or reset connection arrives here as Envoy's own 503.
 */
function outcomeOf(headers: HttpHeaders): ServerOutcome | undefined {
  const code = headerOf(headers, "grpc-status");
  if (code === "0") return { ok: true };
  if (code !== undefined) return GRPC_FAILURES.includes(code) ? { ok: false, cause: `gRPC status ${code}` } : undefined;
  const outcome = outcomeOfStatus(Number(headerOf(headers, ":status")));
  return outcome?.ok && isGrpc(headers) ? undefined : outcome;
}

function outcomeOfStatus(status: number): ServerOutcome | undefined {
  // 501 is how a sound server says that it lacks a feature.
  if (status === 429 || (status >= 500 && status !== 501)) return { ok: false, cause: `status ${status}` };
  return status < 400 ? { ok: true } : undefined;
}
