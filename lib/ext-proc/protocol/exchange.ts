import { create, type JsonObject, type JsonValue, type MessageInitShape } from "@bufbuild/protobuf";
import { durationFromMs } from "@bufbuild/protobuf/wkt";
import {
  type HeaderValue,
  HeaderValueOption_HeaderAppendAction,
} from "../../../schemas/generated/proto/envoy/config/core/v3/base_pb.js";
import {
  type CommonResponseSchema,
  type HttpHeaders,
  type ProcessingRequest,
  type ProcessingResponse,
  ProcessingResponseSchema,
} from "../../../schemas/generated/proto/envoy/service/ext_proc/v3/external_processor_pb.js";
import type { ProcessorSettings } from "../../../translators/sdk/processor-settings.js";

/** The conversation about one HTTP request: one ext_proc stream. */
export interface Exchange {
  /** The responses to one message, in order. Messages come one at a time. If it throws, the client gets 500. */
  handle(request: ProcessingRequest): ProcessingResponse[] | Promise<ProcessingResponse[]>;
  /** True once the request would come to no harm if the stream ended. The processor then ends it to drain, or to free memory. */
  readonly settled?: boolean;
  /** True while a budget counts the body that the stream keeps in memory. The stream is then not ended to free it. */
  readonly budgeted?: boolean;
  /** Resolves if the request is to be turned away at once, without waiting for the proxy's next message. */
  readonly interruption?: Promise<Refusal>;
  /** True once it has given its last response. The stream then ends, so that the request no longer depends on us. */
  readonly finished?: boolean;
  /** Called exactly once, however the stream ends. */
  close?(): void;
}

/** A stream's gRPC metadata, by names in lower case. */
export type Metadata = Pick<Headers, "get" | "has">;

/** One job of the processor. */
export interface ExchangeService {
  /**
   * Begins an exchange, unless the stream's gRPC metadata says that it is for another service. The signal aborts when
   * the stream is gone. It is made on demand, as few streams need one and it is slow to make.
   */
  open(metadata: Metadata, signal?: () => AbortSignal): Exchange | undefined;
  update?(settings: ProcessorSettings): void;
  /** Stops all background work. */
  close?(): void;
}

/** What to change in a request or a response. */
export interface Mutation {
  /** Replaces any header of the same name. Removals come first. */
  setHeaders?: Record<string, string>;
  removeHeaders?: string[];
  /** Replaces a buffered body. Set `content-length` to match. */
  body?: Uint8Array;
  /** Dynamic metadata, by namespace. */
  metadata?: JsonObject;
}

/** An answer that goes straight to the client. */
export interface Refusal {
  status: number;
  /** Sent as JSON. */
  body: object;
  headers?: Record<string, string>;
  /** For `%RESPONSE_CODE_DETAILS%` in Envoy's access log. It may hold no white space. */
  details?: string;
}

type HeadersPhase = "requestHeaders" | "responseHeaders";
type BodyPhase = "requestBody" | "responseBody";

/** Some proxies refuse a message of more than 64 KB. */
const MAX_CHUNK_BYTES = 62_000;

const decoder = new TextDecoder();

/** The first value of a header, whose name must be in lower case. */
export function headerOf({ headers }: HttpHeaders, name: string): string | undefined {
  const header = headers?.headers.find(({ key }) => key === name);
  return header && textOf(header);
}

export function textOf({ value, rawValue }: HeaderValue): string {
  return value || decoder.decode(rawValue);
}

/** One of the attributes that the filter's config lists. Only the first message of a direction has them. */
export function attributeOf({ attributes }: ProcessingRequest, name: string): JsonValue | undefined {
  return attributes["envoy.filters.http.ext_proc"]?.[name];
}

const unchanged = (phase: HeadersPhase | BodyPhase): ProcessingResponse =>
  Object.freeze(create(ProcessingResponseSchema, { response: { case: phase, value: {} } }));

/** Most responses are one of these, so they are made, and encoded, only once. */
export const UNCHANGED = {
  requestHeaders: unchanged("requestHeaders"),
  requestBody: unchanged("requestBody"),
  responseHeaders: unchanged("responseHeaders"),
  responseBody: unchanged("responseBody"),
};

/** Lets headers or a body go on, with the changes given. */
export function proceed(phase: HeadersPhase | BodyPhase, mutation?: Mutation): ProcessingResponse {
  if (!mutation) return UNCHANGED[phase];
  return create(ProcessingResponseSchema, {
    response: { case: phase, value: { response: commonResponse(mutation) } },
    dynamicMetadata: mutation.metadata,
  });
}

/**
 * A response that changes nothing, as it sets the filter's message timeout to what it is. Connect keeps a stream's last
 * response in memory, so this follows one that holds a large body.
 */
export function idleResponse(messageTimeoutSeconds: number): ProcessingResponse {
  return create(ProcessingResponseSchema, { overrideMessageTimeout: durationFromMs(messageTimeoutSeconds * 1000) });
}

export function proceedWithTrailers(phase: "requestTrailers" | "responseTrailers"): ProcessingResponse {
  return create(ProcessingResponseSchema, { response: { case: phase, value: {} } });
}

/** Hands a body, or a part of one, back in full-duplex mode. */
export function streamBody(phase: BodyPhase, body: Uint8Array, endOfStream: boolean): ProcessingResponse[] {
  const count = Math.max(1, Math.ceil(body.length / MAX_CHUNK_BYTES));
  return Array.from({ length: count }, (_, index) => {
    const isLast = index === count - 1;
    const chunk = body.subarray(index * MAX_CHUNK_BYTES, (index + 1) * MAX_CHUNK_BYTES);
    // A stream keeps its last message alive, and a view would keep the whole body with it.
    const value = { body: isLast && index > 0 ? new Uint8Array(chunk) : chunk, endOfStream: endOfStream && isLast };
    return create(ProcessingResponseSchema, {
      response: {
        case: phase,
        value: { response: { bodyMutation: { mutation: { case: "streamedResponse", value } } } },
      },
    });
  });
}

export function refuse({ status, body, headers, details }: Refusal): ProcessingResponse {
  return create(ProcessingResponseSchema, {
    response: {
      case: "immediateResponse",
      value: {
        status: { code: status },
        headers: headerMutation({ setHeaders: { "content-type": "application/json", ...headers } }),
        body: Buffer.from(JSON.stringify(body)),
        details,
      },
    },
  });
}

/**
 * Answers request headers with the head of a reply, as if from the upstream server, so that Envoy may retry. Never
 * complete such a reply: Envoy 1.40 would abandon the connection that it took, and crash when that closes. It also
 * crashes if the attempt has no connection yet.
 */
export function beginUpstreamReply(status: number, headers: Record<string, string>): ProcessingResponse {
  const all = Object.entries({ ":status": String(status), ...headers });
  const value = { headers: { headers: all.map(([key, text]) => ({ key, rawValue: Buffer.from(text) })) } };
  return create(ProcessingResponseSchema, {
    response: { case: "streamedImmediateResponse", value: { response: { case: "headersResponse", value } } },
  });
}

function commonResponse(mutation: Mutation): MessageInitShape<typeof CommonResponseSchema> {
  return {
    headerMutation: (mutation.setHeaders ?? mutation.removeHeaders) && headerMutation(mutation),
    bodyMutation: mutation.body && { mutation: { case: "body", value: mutation.body } },
  };
}

function headerMutation({ setHeaders = {}, removeHeaders }: Mutation) {
  return {
    removeHeaders,
    // Envoy reads only `rawValue`.
    setHeaders: Object.entries(setHeaders).map(([key, value]) => ({
      header: { key, rawValue: Buffer.from(value) },
      appendAction: HeaderValueOption_HeaderAppendAction.OVERWRITE_IF_EXISTS_OR_ADD,
    })),
  };
}
