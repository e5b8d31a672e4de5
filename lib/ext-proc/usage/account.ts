import type { JsonValue } from "@bufbuild/protobuf";
import type {
  HttpHeaders,
  ProcessingRequest,
} from "../../../schemas/generated/proto/envoy/service/ext_proc/v3/external_processor_pb.js";
import {
  ATTEMPTS_NAMESPACE,
  Attribute,
  METER_NAMESPACE,
  QUEUE_NAMESPACE,
  SPILL_CLUSTER_PREFIX,
} from "../../../translators/plugins/llm/wire.js";
import { attributeOf, headerOf, type Refusal } from "../protocol/exchange.js";
import { type Consumer, consumerOf } from "./consumer.js";
import { type Charge, chargeFor } from "./estimate.js";
import type { LlmRequest } from "./llm-request.js";
import type { MeteredReply } from "./metered-reply.js";
import type { QueueStay } from "./queue-stays.js";
import type { UsageMetrics } from "./usage-metrics.js";

/** Where accounts go, and what they need to know of the settings. */
export interface AccountContext {
  metrics: UsageMetrics;
  report(request: LlmRequest, logs: boolean): void;
  isAiBackend(backend: string): boolean;
  /** Whether the backend is an AI Backend or a pool of the current settings. */
  isListed(backend: string): boolean;
  /** OpenTelemetry's name for the provider of an AI Backend's member. */
  providerOf(member: string): string | undefined;
}

type Answer = Pick<LlmRequest, "status" | "details" | "member" | "provider" | "upstream" | "attempts" | "queueMs">;

/** Gathers what is known of one request, and in the end charges, counts and reports it, once. */
export class Account {
  readonly requestId: string;
  readonly backend: string;
  readonly consumer?: Consumer;
  /** Absent unless the path or the body shows an LLM call. */
  operation?: string;
  requestModel?: string;
  estimatedInput = 0;
  /** Whether the meter has let the request go on to its backend. */
  wasSent = false;
  stay: QueueStay = {};
  charge?: (tokens: number) => void;
  /** The most that its budgets expect the request to take. */
  estimatedTotal = 0;
  readonly #startedAt = performance.now();
  readonly #route?: string;
  readonly #logs: boolean;
  readonly #wasListed: boolean;
  #answer: Answer = {};
  #isClosed = false;

  constructor(
    private readonly context: AccountContext,
    message: ProcessingRequest,
    { requestId, operation, logs }: { requestId: string; operation?: string; logs: boolean },
  ) {
    const metadata = message.metadataContext?.filterMetadata;
    this.requestId = requestId;
    this.backend = backendOf(message);
    this.#wasListed = context.isListed(this.backend);
    this.consumer = consumerOf(metadata);
    this.operation = operation;
    this.#route = nonEmptyText(attributeOf(message, Attribute.route));
    this.#logs = logs;
  }

  get isSuccess(): boolean {
    const { status = 0 } = this.#answer;
    return status >= 200 && status < 300;
  }

  /** What is known before the reply's body. */
  get request() {
    const { requestId, backend, operation = "other", requestModel, consumer } = this;
    const who = { consumer: consumer?.name, consumerRealm: consumer?.realm };
    const where = { route: this.#route, backend: nonEmptyText(backend) };
    return { requestId, ...who, ...where, operation, requestModel, ...this.#answer };
  }

  refused({ status, details }: Refusal): void {
    this.#answer = { status, details, attempts: 0 };
  }

  answered(headers: HttpHeaders, message: ProcessingRequest): void {
    const metadata = message.metadataContext?.filterMetadata;
    const { member, tried } = metadata?.[ATTEMPTS_NAMESPACE] ?? {};
    const waitMs = metadata?.[QUEUE_NAMESPACE]?.wait_ms;
    const picks = Number(attributeOf(message, Attribute.attempts) ?? 0);
    const provider = this.context.providerOf(String(member));
    this.#answer = {
      status: Number(headerOf(headers, ":status")),
      details: nonEmptyText(attributeOf(message, Attribute.details)),
      member: nonEmptyText(member),
      provider,
      upstream: nonEmptyText(attributeOf(message, Attribute.upstream)),
      // Envoy also counts the members of a multipool that the processor passed over.
      attempts: Array.isArray(tried) && this.context.isAiBackend(this.backend) ? tried.length : picks,
      queueMs: waitMs === undefined ? undefined : Math.round(Number(waitMs)),
    };
  }

  /** The account as it would be if the request ended now. */
  summary(reply?: MeteredReply): { request: LlmRequest; charge?: Charge } {
    const reading = reply?.reading;
    const { status } = this.#answer;
    const isOver = reply ? reply.mayBeOver : status !== undefined;
    const charge = reading?.usage || this.#isEstimated(reply) ? chargeFor(reading, this.estimatedInput) : undefined;
    const since = (time: number) => Math.round((time - this.#startedAt) * 10) / 10;
    const request: LlmRequest = {
      ...this.request,
      responseModel: reading?.model,
      outcome: status !== undefined && status >= 300 ? "error" : isOver ? "complete" : "incomplete",
      finishReason: reading?.finishReason,
      inputTokens: charge?.input ?? 0,
      outputTokens: charge?.output ?? 0,
      cacheReadTokens: charge?.cacheRead,
      cacheWriteTokens: charge?.cacheWrite,
      reasoningTokens: charge?.reasoning,
      estimated: charge?.estimated && true,
      queueMs: this.#answer.queueMs ?? queueMsOf(this.stay),
      timeToFirstTokenMs: reply?.firstTokenAt && since(reply.firstTokenAt),
      durationMs: since(performance.now()),
    };
    return { request, charge };
  }

  /** Only the first call counts. */
  close(reply?: MeteredReply): void {
    if (this.#isClosed) return;
    this.#isClosed = true;
    const { request, charge } = this.summary(reply);
    this.charge?.(this.#isUnread(reply) ? this.estimatedTotal : request.inputTokens + request.outputTokens);
    // A reply that outlasts its backend must not bring the series back.
    if (!this.#wasListed || this.context.isListed(this.backend)) this.#count(request, charge, reply);
    this.context.report(request, this.#logs);
  }

  #count(request: LlmRequest, charge: Charge | undefined, reply: MeteredReply | undefined): void {
    const { metrics } = this.context;
    const { backend = "", consumer, responseModel } = request;
    if (charge) metrics.countTokens({ backend, consumer, model: responseModel }, charge);
    if (charge && reply && !reply.reading.usage) metrics.countUnstated(backend);
    if (this.operation !== "count_tokens") metrics.observe(request);
  }

  /** A route can change a reply's Content-Type before the meter sees it, and must not get free tokens by that. */
  #isUnread(reply: MeteredReply | undefined): boolean {
    if (!(this.isSuccess && (this.operation ?? this.requestModel))) return false;
    return (
      !reply || (reply.hasEnded && reply.framing !== "document" && !reply.reading.usage && !reply.reading.textBytes)
    );
  }

  /** Errors are free, and so are counts of tokens and the calls of a backend that have nothing to do with a model. */
  #isEstimated(reply: MeteredReply | undefined): boolean {
    // The path alone cannot make a stream free, as the route may rewrite it.
    const generates = this.operation ? this.operation !== "count_tokens" : this.requestModel !== undefined;
    if (reply) return generates || (reply.framing !== "document" && this.estimatedInput > 0);
    const isQueued = this.stay.arrivedAt !== undefined && this.stay.waitedMs === undefined;
    return generates && this.wasSent && !isQueued && this.#answer.status === undefined;
  }
}

/** The route names its backend only where all requests are counted, and only once they have passed its guards. */
function backendOf(message: ProcessingRequest): string {
  const named = message.metadataContext?.filterMetadata[METER_NAMESPACE]?.backend;
  const cluster = nonEmptyText(named ?? attributeOf(message, Attribute.cluster)) ?? "";
  return cluster.startsWith(SPILL_CLUSTER_PREFIX) ? cluster.slice(SPILL_CLUSTER_PREFIX.length) : cluster;
}

function queueMsOf({ arrivedAt, waitedMs }: QueueStay): number | undefined {
  return arrivedAt === undefined ? undefined : Math.round(waitedMs ?? performance.now() - arrivedAt);
}

function nonEmptyText(value: JsonValue | undefined): string | undefined {
  return typeof value === "string" && value !== "" ? value : undefined;
}
