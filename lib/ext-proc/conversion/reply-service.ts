import { create, type JsonObject } from "@bufbuild/protobuf";
import {
  ProcessingMode_BodySendMode as BodyMode,
  ProcessingModeSchema,
} from "../../../schemas/generated/proto/envoy/extensions/filters/http/ext_proc/v3/processing_mode_pb.js";
import {
  CommonResponse_ResponseStatus,
  type HttpBody,
  type HttpHeaders,
  type ProcessingRequest,
  type ProcessingResponse,
} from "../../../schemas/generated/proto/envoy/service/ext_proc/v3/external_processor_pb.js";
import { CONVERSION_HEADER, CONVERSION_NAMESPACE, PLAN_ATTRIBUTE } from "../../../translators/plugins/llm/wire.js";
import { FormatError } from "../formats/neutral/fields.js";
import { MAX_KEPT_BYTES } from "../formats/neutral/limits.js";
import { EVENT_STREAM } from "../formats/neutral/server-sent-events.js";
import {
  attributeOf,
  type Exchange,
  type ExchangeService,
  headerOf,
  type Mutation,
  proceed,
} from "../protocol/exchange.js";
import { type ConvertedReply, convertReply, convertStream, isStream, type ReplyHead } from "./convert-reply.js";
import type { ReplyPlan } from "./convert-request.js";
import { createReplyDecoder, type ReplyDecoder, replyTooLarge } from "./reply-decoder.js";

/** The request headers of a converted attempt, beside its length. */
export const CONVERTED_REQUEST_HEADERS = { "content-type": "application/json", "accept-encoding": "identity" };

/** The dynamic metadata with which an attempt has its reply converted. Without a plan, it undoes an earlier attempt's. */
export function planMetadata(plan: ReplyPlan | undefined): JsonObject {
  return { [CONVERSION_NAMESPACE]: plan ? { plan: JSON.stringify(plan), marker: "true" } : { plan: "", marker: "" } };
}

/** The part of the processor that converts replies. It keeps nothing between streams, so any replica can serve one. */
export function createReplyService(): ExchangeService {
  return { open: (metadata) => (metadata.has(CONVERSION_HEADER) ? new ReplyExchange() : undefined) };
}

const WHOLE_BODY = create(ProcessingModeSchema, { responseBodyMode: BodyMode.BUFFERED });
const NO_BODY = create(ProcessingModeSchema);
const OF_THE_SERVERS_BODY = ["content-length", "content-encoding", "etag", "content-md5"];

class ReplyExchange implements Exchange {
  finished = false;
  #decoder?: ReplyDecoder;
  #onBody?: (decoded: Uint8Array | FormatError, isLast: boolean) => ProcessingResponse;

  async handle(message: ProcessingRequest): Promise<ProcessingResponse[]> {
    const { request } = message;
    if (request.case === "responseHeaders")
      return [this.#onHeaders(request.value, attributeOf(message, PLAN_ATTRIBUTE))];
    if (request.case === "responseBody") return [await this.#convert(request.value)];
    throw new Error(`the filter that converts replies sent ${request.case}`);
  }

  close(): void {
    this.#decoder?.close?.();
  }

  #onHeaders(headers: HttpHeaders, text: unknown): ProcessingResponse {
    const head = { status: Number(headerOf(headers, ":status")), contentType: headerOf(headers, "content-type") ?? "" };
    const plan: ReplyPlan | undefined = text ? JSON.parse(String(text)) : undefined;
    if (!plan) {
      this.finished = true;
      return { ...proceed("responseHeaders", { removeHeaders: [CONVERSION_HEADER] }), modeOverride: NO_BODY };
    }
    if (headers.endOfStream) {
      this.finished = true;
      return withNewBody(replacement(convertReply(plan, head, new FormatError("the body", "is empty"))));
    }
    this.#decoder = createReplyDecoder(headerOf(headers, "content-encoding")?.toLowerCase() || "identity");
    return isStream(plan, head) ? this.#beginStream(plan) : this.#awaitWhole(plan, head, headers);
  }

  #beginStream(plan: ReplyPlan): ProcessingResponse {
    const converter = convertStream(plan);
    this.#onBody = (decoded, isLast) => {
      const text = decoded instanceof FormatError ? converter.end(decoded) : converter.write(decoded);
      // An empty body too must replace the chunk, or the server's own bytes would go on.
      return proceed("responseBody", { body: Buffer.from(isLast ? text + converter.end() : text) });
    };
    const removeHeaders = [CONVERSION_HEADER, ...OF_THE_SERVERS_BODY];
    return proceed("responseHeaders", { removeHeaders, setHeaders: { "content-type": EVENT_STREAM } });
  }

  /** Envoy holds the head meanwhile, so a reply that turns out to be no reply can still get another status. */
  #awaitWhole(plan: ReplyPlan, head: ReplyHead, headers: HttpHeaders): ProcessingResponse {
    const statesRetry = headerOf(headers, "retry-after") !== undefined;
    this.#onBody = (decoded) => {
      const isTooLarge = decoded instanceof Uint8Array && decoded.length > MAX_KEPT_BYTES;
      const reply = convertReply(plan, head, isTooLarge ? replyTooLarge() : decoded);
      return proceed("responseBody", replacement(statesRetry ? { ...reply, retryAfterSeconds: undefined } : reply));
    };
    return { ...proceed("responseHeaders", { removeHeaders: [CONVERSION_HEADER] }), modeOverride: WHOLE_BODY };
  }

  async #convert({ body, endOfStream }: HttpBody): Promise<ProcessingResponse> {
    if (!this.#decoder || !this.#onBody) throw new Error("a reply's body came before its head");
    const response = this.#onBody(await this.#decoder.decode(body), endOfStream);
    this.finished = endOfStream;
    return response;
  }
}

function replacement({ status, contentType, body: text, retryAfterSeconds }: ConvertedReply): Mutation {
  const body = Buffer.from(text);
  const setHeaders = {
    ":status": String(status),
    "content-type": contentType,
    "content-length": String(body.length),
    ...(retryAfterSeconds && { "retry-after": String(Math.ceil(retryAfterSeconds)) }),
  };
  return { removeHeaders: [CONVERSION_HEADER, ...OF_THE_SERVERS_BODY], setHeaders, body };
}

/** Gives a body to a reply that has none. An answer of our own would lose its headers, such as `Retry-After`. */
function withNewBody(mutation: Mutation): ProcessingResponse {
  const answer = proceed("responseHeaders", mutation);
  const common = answer.response.case === "responseHeaders" && answer.response.value.response;
  if (common) common.status = CommonResponse_ResponseStatus.CONTINUE_AND_REPLACE;
  return answer;
}
