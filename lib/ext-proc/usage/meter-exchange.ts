import { randomUUID } from "node:crypto";
import { create, type JsonObject } from "@bufbuild/protobuf";
import {
  ProcessingMode_BodySendMode as BodyMode,
  ProcessingModeSchema,
} from "../../../schemas/generated/proto/envoy/extensions/filters/http/ext_proc/v3/processing_mode_pb.js";
import type {
  HttpBody,
  HttpHeaders,
  ProcessingRequest,
  ProcessingResponse,
} from "../../../schemas/generated/proto/envoy/service/ext_proc/v3/external_processor_pb.js";
import { VERSION_HEADERS } from "../../../translators/plugins/backend/ai/providers/registry.js";
import {
  BUDGETS_NAMESPACE,
  type BudgetClaim,
  LLM_NAMESPACE,
  METER_NAMESPACE,
  METER_TIMEOUT_SECONDS,
  REQUEST_ID_HEADER,
} from "../../../translators/plugins/llm/wire.js";
import { splitPath } from "../ai/client-request.js";
import { knownCall } from "../ai/known-calls.js";
import { Rejection, tooManyUploads } from "../ai/rejection.js";
import { jsonBodyOf } from "../ai/request-body.js";
import type { Budgets } from "../budgets/budgets.js";
import { DEFAULT_FORMAT, formatShownBy } from "../formats/registry.js";
import { readJsonBody } from "../json/json-body.js";
import { type BodyBudget, LARGE_BODY_BYTES } from "../protocol/body-budget.js";
import {
  type Exchange,
  headerOf,
  idleResponse,
  type Mutation,
  proceed,
  type Refusal,
  refuse,
} from "../protocol/exchange.js";
import { Account, type AccountContext } from "./account.js";
import { estimateInput, tokensInBytes } from "./estimate.js";
import { llmMetadata } from "./llm-request.js";
import { MeteredReply } from "./metered-reply.js";
import type { QueueStays } from "./queue-stays.js";
import { askForUsage, isFree, modelOf, operationOf, outputLimitOf, readableEncodings } from "./request-reader.js";
import { Upload } from "./upload.js";
import { framingOf, isName } from "./usage-reader.js";

/** What all of the meter's exchanges share. */
export interface MeterContext extends AccountContext {
  budgets: Budgets;
  bodies: BodyBudget;
  stays: QueueStays;
  /** Whether the backend's servers may be sent `stream_options`. */
  takesStreamOptions(backend: string): boolean;
}

const WHOLE_REQUEST = create(ProcessingModeSchema, { requestBodyMode: BodyMode.BUFFERED });
/** Envoy answers 413 rather than buffer a whole body past the route's limit, and counting alone must refuse nothing. */
const REQUEST_IF_IT_FITS = create(ProcessingModeSchema, { requestBodyMode: BodyMode.BUFFERED_PARTIAL });
const EACH_CHUNK = create(ProcessingModeSchema, { responseBodyMode: BodyMode.STREAMED });
const NO_BODY = create(ProcessingModeSchema);

const IDLE_RESPONSE = idleResponse(METER_TIMEOUT_SECONDS);

/** These bodies are not JSON, and a gRPC call may wait for a reply before it ends its own. */
const OPAQUE_TYPE = /^(?:application\/grpc|multipart\/)/i;

/** Follows one request: checks its budgets, asks for its usage, reads its reply, and closes its account. */
export class MeterExchange implements Exchange {
  interruption?: Promise<Refusal>;
  finished = false;
  /** The stream is never ended to free a request's body, as the reply would then go uncounted. */
  readonly budgeted = true;
  #account?: Account;
  #claims: BudgetClaim[] = [];
  #format = DEFAULT_FORMAT;
  #upload?: Upload;
  /** Present while the request's body is awaited. */
  #head?: { pathname: string; length: number; encoding?: string; acceptEncoding?: string };
  #hidesUsage = false;
  #reply?: MeteredReply;
  #endStay?: () => void;
  #isClosed = false;

  constructor(
    private readonly context: MeterContext,
    private readonly settings: { logs: boolean; maxBodyBytes: number },
    private readonly signal?: () => AbortSignal,
  ) {}

  /** A draining processor stays with a request that has a budget to be charged, or an event to be hidden. */
  get settled(): boolean {
    return !this.#head && this.#claims.length === 0 && !this.#hidesUsage;
  }

  async handle(message: ProcessingRequest): Promise<ProcessingResponse[]> {
    const { request } = message;
    try {
      if (request.case === "requestHeaders") return [await this.#onHeaders(request.value, message)];
      const account = this.#account;
      if (account && request.case === "requestBody") return await this.#onBody(request.value, account);
      if (account && request.case === "responseHeaders") return [this.#onReplyHead(request.value, message, account)];
      if (account && request.case === "responseBody") return [await this.#onReplyBody(request.value, account)];
    } catch (error) {
      if (error instanceof Rejection) return [this.#refuse(error.refusal(this.#format))];
      throw error;
    }
    throw new Error(`the meter's filter sent ${request.case} out of turn`);
  }

  close(): void {
    this.#isClosed = true;
    this.#endStay?.();
    this.#upload?.release();
    this.#reply?.close();
    this.#account?.close(this.#reply);
  }

  async #onHeaders(headers: HttpHeaders, message: ProcessingRequest): Promise<ProcessingResponse> {
    const header = (name: string) => headerOf(headers, name);
    const { pathname } = splitPath(header(":path") ?? "");
    const claims = Object.values(message.metadataContext?.filterMetadata[BUDGETS_NAMESPACE] ?? {});
    this.#claims = claims.map((text) => JSON.parse(String(text)));
    const isUpgrade = header("upgrade") !== undefined || header(":method") === "CONNECT";
    if (headers.endOfStream && isFree(header(":method") ?? "", pathname, isUpgrade)) {
      this.finished = true;
      return proceed("requestHeaders", { metadata: { [METER_NAMESPACE]: { admitted: claims.length > 0 } } });
    }
    const original = Object.fromEntries(VERSION_HEADERS.map((name) => [name, header(name) ?? ""]));
    this.#format = formatShownBy({ pathname, userAgent: header("user-agent") ?? "", original }) ?? DEFAULT_FORMAT;
    // A host's listener may make no id, or pass on any that a client sends.
    const requestId = header("x-request-id");
    const account = new Account(this.context, message, {
      requestId: isName(requestId) ? requestId : randomUUID(),
      operation: operationOf(pathname),
      logs: this.settings.logs,
    });
    account.requestModel = modelOf(pathname);
    // To an AI Backend, a path that names none of its calls means chat, though it may end as a call of others does.
    if (this.context.isAiBackend(account.backend) && !knownCall(pathname)) account.operation = undefined;
    this.#account = account;

    const acceptEncoding = header("accept-encoding");
    const isOpaque = isUpgrade || (!account.operation && OPAQUE_TYPE.test(header("content-type") ?? ""));
    if (!(headers.endOfStream || isOpaque)) {
      const length = Number(header("content-length") ?? Number.POSITIVE_INFINITY);
      const mustRead = claims.length > 0;
      const terms = { bodies: this.context.bodies, maxBodyBytes: this.settings.maxBodyBytes, signal: this.signal };
      this.#upload = new Upload(account.backend, { ...terms, mustRead });
      this.interruption = this.#upload.evicted.then(() => this.#refused(tooManyUploads().refusal(this.#format)));
      if (this.#upload.announce(length)) {
        this.#head = { pathname, length, acceptEncoding, encoding: header("content-encoding") };
        return { ...proceed("requestHeaders"), modeOverride: mustRead ? WHOLE_REQUEST : REQUEST_IF_IT_FITS };
      }
      account.estimatedInput = tokensInBytes(length);
    }
    return this.#admit("requestHeaders", account, 0, { setHeaders: readableEncodings(acceptEncoding) });
  }

  async #onBody({ body: sent, endOfStream }: HttpBody, account: Account): Promise<ProcessingResponse[]> {
    const { pathname = "", length = 0, encoding, acceptEncoding } = this.#head ?? {};
    const isWhole = endOfStream || sent.length === length || this.#claims.length > 0;
    const decoded = isWhole ? await this.#upload?.decode(sent, encoding) : undefined;
    // A server may take a body that we cannot read, and its stream would then state no usage.
    const mustRead = this.#claims.length > 0 && pathname.endsWith("/completions");
    const json = decoded && (mustRead ? jsonBodyOf(decoded) : readJsonBody(decoded));
    account.estimatedInput = decoded
      ? estimateInput(decoded)
      : tokensInBytes(Number.isFinite(length) ? length : sent.length);
    account.requestModel = modelOf(pathname, json);
    const asked = json && this.#mayAskForUsage(pathname, account) ? askForUsage(json) : undefined;
    const isChat = Boolean(json?.raw("messages") ?? json?.raw("contents"));
    if (isChat) account.operation ??= "chat";

    const body = asked && decoded && Buffer.compare(asked.body, decoded) !== 0 ? asked.body : undefined;
    this.#hidesUsage = asked?.clientAsked === false;
    const setHeaders = {
      ...(this.#hidesUsage ? { "accept-encoding": "identity" } : readableEncodings(acceptEncoding)),
      ...(body && { "content-length": String(body.length) }),
    };
    const mutation = { body, setHeaders, removeHeaders: body && ["content-encoding"] };
    // The path alone cannot spare a request its reservation, as a route or a backend may send it to another.
    const generates = json && (isChat || account.operation !== "embeddings");
    const response = await this.#admit("requestBody", account, generates ? outputLimitOf(json) : 0, mutation);
    this.#head = undefined;
    return body && body.length > LARGE_BODY_BYTES && !this.finished ? [response, IDLE_RESPONSE] : [response];
  }

  #mayAskForUsage(pathname: string, { backend, operation }: Account): boolean {
    if (!this.context.takesStreamOptions(backend)) return false;
    // An AI Backend's attempt at another call than chat completions takes the field out again.
    return pathname.endsWith("/completions") || (!operation && this.context.isAiBackend(backend));
  }

  async #admit(phase: "requestHeaders" | "requestBody", account: Account, outputLimit: number, mutation: Mutation) {
    const claims = this.#claims;
    if (claims.length > 0) {
      account.estimatedTotal = account.estimatedInput + outputLimit;
      const estimate = account.estimatedTotal;
      const admission = await this.context.budgets.admit({ claims, consumer: account.consumer?.id, estimate });
      if ("refusal" in admission) {
        const { status, code, headers } = admission.refusal;
        return this.#refuse({ status, body: this.#format.errorBody(admission.refusal), headers, details: code });
      }
      if (this.#isClosed) admission.charge(0);
      else account.charge = admission.charge;
    }
    account.wasSent = true;
    if (!this.#isClosed) {
      ({ stay: account.stay, end: this.#endStay } = this.context.stays.follow(account.backend, account.requestId));
    }
    const meter: JsonObject = { admitted: claims.length > 0, askedForUsage: this.#hidesUsage };
    const metadata = { [METER_NAMESPACE]: meter, [LLM_NAMESPACE]: llmMetadata(account.request) };
    return proceed(phase, { ...mutation, metadata });
  }

  /** The metadata tells the request's span and the access log whose request it was. */
  #refuse(refusal: Refusal): ProcessingResponse {
    const dynamicMetadata = this.#account && { [LLM_NAMESPACE]: llmMetadata(this.#account.request) };
    return { ...refuse(this.#refused(refusal)), dynamicMetadata };
  }

  #refused(refusal: Refusal): Refusal {
    this.finished = true;
    if (!this.#account) return refusal;
    this.#account.refused(refusal);
    return { ...refusal, headers: { ...refusal.headers, [REQUEST_ID_HEADER]: this.#account.requestId } };
  }

  #onReplyHead(headers: HttpHeaders, message: ProcessingRequest, account: Account): ProcessingResponse {
    this.#upload?.release();
    this.#head = undefined;
    account.answered(headers, message);
    const framing = framingOf(headerOf(headers, "content-type"));
    if (framing && account.isSuccess && !headers.endOfStream) {
      this.#reply = new MeteredReply(framing, headerOf(headers, "content-encoding"), this.#hidesUsage);
    }
    this.#hidesUsage = this.#reply?.isRewritten ?? false;
    this.finished = !this.#reply;
    const response = proceed("responseHeaders", {
      setHeaders: { [REQUEST_ID_HEADER]: account.requestId },
      removeHeaders: this.#hidesUsage ? ["content-length", "content-encoding"] : [],
      metadata: { [LLM_NAMESPACE]: llmMetadata(account.request) },
    });
    return { ...response, modeOverride: this.#reply ? EACH_CHUNK : NO_BODY };
  }

  async #onReplyBody({ body: chunk, endOfStream }: HttpBody, account: Account): Promise<ProcessingResponse> {
    const reply = this.#reply;
    const body = await reply?.read(chunk, endOfStream);
    // The budget is charged before the client has the last byte, and so before its next request.
    if (endOfStream) account.close(reply);
    this.finished = endOfStream;
    const metadata = reply?.mayBeOver ? { [LLM_NAMESPACE]: llmMetadata(account.summary(reply).request) } : undefined;
    return proceed("responseBody", body || metadata ? { body, metadata } : undefined);
  }
}
