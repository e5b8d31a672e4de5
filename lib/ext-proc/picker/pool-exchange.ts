import { create, type JsonObject } from "@bufbuild/protobuf";
import {
  ProcessingMode_BodySendMode as BodyMode,
  ProcessingMode_HeaderSendMode as HeaderMode,
  ProcessingModeSchema,
} from "../../../schemas/generated/proto/envoy/extensions/filters/http/ext_proc/v3/processing_mode_pb.js";
import type {
  HttpBody,
  HttpHeaders,
  ProcessingRequest,
  ProcessingResponse,
} from "../../../schemas/generated/proto/envoy/service/ext_proc/v3/external_processor_pb.js";
import { LB_NAMESPACE } from "../../../translators/plugins/pool/picker-protocol.js";
import type { FormatName } from "../../../translators/sdk/processor-settings.js";
import { opensObject } from "../json/json-scanner.js";
import {
  type Exchange,
  headerOf,
  type Mutation,
  proceed,
  proceedWithTrailers,
  type Refusal,
  refuse,
  streamBody,
} from "../protocol/exchange.js";
import type { QueueStays } from "../usage/queue-stays.js";
import type { ReplyCounter, TokenCounter } from "../usage/token-counter.js";
import { type Answer, Answers, refusalOf, withoutModel } from "./answers.js";
import { listModels } from "./list-models.js";
import { type Placed, Placement, type PlacementContext, type PlacementRequest } from "./placement.js";
import type { Pool } from "./pool.js";
import { isGrpc, PoolReply } from "./pool-reply.js";
import { objectiveOf, queueConsumerOf, subsetOf } from "./request-hints.js";

/** What all of a picker's exchanges share. */
export interface PickerContext extends PlacementContext {
  /** The mode of a proxy that does not state its own. */
  bodyMode: BodyMode;
  /** Counts the tokens of the replies that a proxy sends us. */
  tokens?: TokenCounter;
  stays: QueueStays;
}

/** What a route tells the picker of its pool. */
interface PoolRoute extends Pick<PlacementRequest, "fallbacks" | "spills" | "queue"> {
  formats?: FormatName[];
}

type Responses = ProcessingResponse[] | Promise<ProcessingResponse[]>;
type Send = (mutation: Mutation) => ProcessingResponse[];

/**
 * The endpoint picker protocol, for one request to a pool: it takes the request in the proxy's mode, and has it placed.
 */
export class PoolExchange implements Exchange {
  readonly #request: PlacementRequest;
  readonly #formats?: FormatName[];
  readonly #placement: Placement;
  readonly #reply: PoolReply;
  #headers?: HttpHeaders;
  #requestMode: BodyMode;
  #responseMode: BodyMode;
  #isMultipart = false;
  /** A gRPC call is routed at its headers, and its body passes through as it comes. */
  #passesBody = false;
  /** In full-duplex mode, the answer to the headers waits for the body, as it has to carry the pick. */
  #holdsHeaders = false;
  #chunks: Uint8Array[] = [];
  #size = 0;
  #isDecided = false;
  evict?: () => void;
  readonly interruption = new Promise<Refusal>((resolve) => {
    this.evict = () => {
      this.#refuse(Answers.outOfRoom);
      resolve(refusalOf(Answers.outOfRoom, this.#headers));
    };
  });

  constructor(
    private readonly pool: Pool,
    { formats, ...route }: PoolRoute,
    private readonly context: PickerContext,
  ) {
    this.#request = route;
    this.#formats = formats;
    this.#placement = new Placement(pool, context);
    this.#reply = new PoolReply(this.#placement);
    this.#requestMode = this.#responseMode = context.bodyMode;
  }

  get tenant(): string {
    return this.pool.settings.id;
  }

  /** A gRPC call, or a reply in full-duplex mode, passes through us, to its last byte. */
  get settled(): boolean {
    const carriesBytes = this.#passesBody || this.#responseMode === BodyMode.FULL_DUPLEX_STREAMED;
    return this.#isDecided && (!this.#placement.inFlight || !carriesBytes);
  }

  handle({ request, protocolConfig, metadataContext }: ProcessingRequest): Responses {
    this.#requestMode = protocolConfig?.requestBodyMode ?? this.#requestMode;
    this.#responseMode = protocolConfig?.responseBodyMode ?? this.#responseMode;
    const metadata = metadataContext?.filterMetadata;
    this.#request.subset ??= subsetOf(metadata);
    switch (request.case) {
      case "requestHeaders":
        return this.#onRequestHeaders(request.value, metadata);
      case "requestBody":
        return this.#passesBody ? this.#onGrpcBody(request.value) : this.#onRequestBody(request.value);
      case "requestTrailers":
        return this.#onRequestTrailers();
      case "responseHeaders":
        return this.#reply.onHeaders(request.value, metadata?.[LB_NAMESPACE], this.#counterFor(request.value));
      case "responseBody":
        return this.#reply.onBody(request.value, this.#responseMode === BodyMode.FULL_DUPLEX_STREAMED);
      case "responseTrailers":
        return this.#reply.onTrailers(request.value);
      case undefined:
        return [];
    }
  }

  close(): void {
    this.#dropBody();
    this.#reply.end();
  }

  #onRequestHeaders(headers: HttpHeaders, metadata?: Record<string, JsonObject>): Responses {
    if (this.#request.queue) {
      this.#request.consumer = queueConsumerOf(headers, metadata);
      this.#request.stay = this.context.stays.find(this.tenant, headerOf(headers, "x-request-id"));
    }
    this.#request.objective = objectiveOf(headers);
    this.#headers = headers;
    const models = listModels(this.pool.settings, headers);
    if (models) return this.#answer(models);
    if (headers.endOfStream || this.#requestMode === BodyMode.NONE) {
      return this.#decide(undefined, (mutation) => [proceed("requestHeaders", mutation)]);
    }
    if (this.pool.http2 && isGrpc(headers)) return this.#onGrpcHeaders();
    this.#isMultipart = /^multipart\//i.test(headerOf(headers, "content-type") ?? "");
    this.#holdsHeaders = this.#requestMode === BodyMode.FULL_DUPLEX_STREAMED;
    const answer = this.#checkHeaders(headers);
    if (answer) return this.#refuse(answer);
    return this.#holdsHeaders ? [] : [proceed("requestHeaders")];
  }

  #onGrpcHeaders(): Responses {
    // No provider takes gRPC.
    this.#request.spills = false;
    // A buffered body would stall a call that waits for a reply before it sends more.
    const streamed = create(ProcessingModeSchema, {
      requestBodyMode: BodyMode.STREAMED,
      responseHeaderMode: HeaderMode.SEND,
      responseBodyMode: this.#responseMode,
      responseTrailerMode: HeaderMode.SEND,
    });
    const modeOverride = this.#requestMode === BodyMode.BUFFERED ? streamed : undefined;
    return this.#decide(undefined, (mutation) => {
      this.#passesBody = true;
      return [{ ...proceed("requestHeaders", mutation), modeOverride }];
    });
  }

  #onGrpcBody({ body, endOfStream }: HttpBody): ProcessingResponse[] {
    // A gRPC message begins with 0 or 1. Without this check, JSON could evade the model's rules by its Content-Type.
    if (this.#size === 0 && (body[0] ?? 0) > 1) {
      this.#passesBody = false;
      return this.#refuse(Answers.badGrpc);
    }
    this.#size += body.length;
    const isDuplex = this.#requestMode === BodyMode.FULL_DUPLEX_STREAMED;
    return isDuplex ? streamBody("requestBody", body, endOfStream) : [proceed("requestBody")];
  }

  #checkHeaders(headers: HttpHeaders): Answer | undefined {
    // In that mode the headers leave before the body is seen, so no model could be checked.
    if (this.#requestMode === BodyMode.STREAMED) return Answers.streamedBody;
    const encoding = headerOf(headers, "content-encoding")?.toLowerCase() || "identity";
    if (encoding !== "identity" && !this.#isMultipart) return Answers.compressed;
    const length = Math.max(0, Number(headerOf(headers, "content-length")) || 0);
    const { maxBodyBytes } = this.pool.settings;
    if (length > maxBodyBytes) return Answers.tooLarge(maxBodyBytes);
    if (this.#holdsHeaders) return undefined;
    if (length === 0) return void this.context.budget.expect(this, maxBodyBytes);
    return this.context.budget.announce(this, length) ? undefined : Answers.outOfRoom;
  }

  #onRequestBody({ body, endOfStream }: HttpBody): Responses {
    // Chunks that were under way when we refused, or a second end, which some proxies send.
    if (this.#isDecided) return [];
    this.#size += body.length;
    const { maxBodyBytes } = this.pool.settings;
    if (this.#size > maxBodyBytes) return this.#refuse(Answers.tooLarge(maxBodyBytes));
    if (!this.context.budget.hold(this, this.#size)) return this.#refuse(Answers.outOfRoom);
    if (!this.#holdsHeaders) return this.#decide(body, (mutation) => [proceed("requestBody", mutation)]);
    this.#chunks.push(body);
    return endOfStream ? this.#releaseHeaders([]) : [];
  }

  #onRequestTrailers(): Responses {
    const trailers = [proceedWithTrailers("requestTrailers")];
    return this.#holdsHeaders && !this.#isDecided ? this.#releaseHeaders(trailers) : trailers;
  }

  #releaseHeaders(trailers: ProcessingResponse[]): Responses {
    const original = Buffer.concat(this.#chunks.splice(0));
    return this.#decide(original, ({ body = original, setHeaders, metadata }) => [
      proceed("requestHeaders", { setHeaders: { ...setHeaders, "content-length": String(body.length) }, metadata }),
      ...streamBody("requestBody", body, trailers.length === 0),
      ...trailers,
    ]);
  }

  #decide(body: Uint8Array | undefined, send: Send): Responses {
    const json = body && this.#namesModel(body) ? body : undefined;
    const placed = this.#placement.place({ ...this.#request, json, bytes: body?.length });
    return placed instanceof Promise ? placed.then((late) => this.#carryOut(late, send)) : this.#carryOut(placed, send);
  }

  /** `undefined` stands for a request whose client left while it waited. */
  #carryOut(placed: Placed | undefined, send: Send): ProcessingResponse[] {
    if (!placed) return [];
    if ("answer" in placed) {
      const answer = placed.answer === Answers.noModel ? withoutModel(this.#headers, this.#formats) : placed.answer;
      const refusal = this.#refuse(answer, placed.model);
      return refusal.map((response) => ({ ...response, dynamicMetadata: placed.metadata }));
    }
    this.#conclude();
    return send(placed);
  }

  /** Some servers read JSON whatever its Content-Type, so calling it multipart must not spare it the model's rules. */
  #namesModel(body: Uint8Array): boolean {
    return this.#isMultipart ? opensObject(body) : body.length > 0;
  }

  #refuse(answer: Answer, model = ""): ProcessingResponse[] {
    const { logger, metrics } = this.context;
    const labels = { pool: this.pool.settings.id, model };
    if (answer.status === 429) metrics.shed.inc(labels);
    else if (!this.pool.isClosed) metrics.errors.inc({ ...labels, code: answer.code });
    logger.debug({ ...labels, status: answer.status, code: answer.code }, "refused a request");
    return this.#answer(refusalOf(answer, this.#headers));
  }

  #answer(reply: Refusal): ProcessingResponse[] {
    this.#conclude();
    return [refuse(reply)];
  }

  #conclude(): void {
    this.#isDecided = true;
    // The token counter reads them when the reply begins.
    if (!this.context.tokens) this.#headers = undefined;
    this.#dropBody();
  }

  #dropBody(): void {
    this.#chunks = [];
    this.context.budget.release(this);
  }

  #counterFor(reply: HttpHeaders): ReplyCounter | undefined {
    const getsBody = !reply.endOfStream && this.#responseMode !== BodyMode.NONE;
    return getsBody ? this.context.tokens?.(this.tenant, reply, this.#headers) : undefined;
  }
}
