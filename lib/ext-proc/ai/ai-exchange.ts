import { create, type JsonObject } from "@bufbuild/protobuf";
import {
  ProcessingMode_BodySendMode as BodyMode,
  ProcessingMode_HeaderSendMode as HeaderMode,
  ProcessingModeSchema,
} from "../../../schemas/generated/proto/envoy/extensions/filters/http/ext_proc/v3/processing_mode_pb.js";
import type {
  HttpHeaders,
  ProcessingRequest,
  ProcessingResponse,
} from "../../../schemas/generated/proto/envoy/service/ext_proc/v3/external_processor_pb.js";
import { providerOf } from "../../../translators/plugins/backend/ai/providers/registry.js";
import type { Excused } from "../../../translators/plugins/backend/ai/wire.js";
import { ATTEMPTS_NAMESPACE, MESSAGE_TIMEOUT_SECONDS } from "../../../translators/plugins/llm/wire.js";
import type { ProviderSettings } from "../../../translators/sdk/processor-settings.js";
import { DEFAULT_FORMAT, formatNamed, formatShownBy } from "../formats/registry.js";
import { type BodyBudget, LARGE_BODY_BYTES, shareFor } from "../protocol/body-budget.js";
import {
  type Exchange,
  idleResponse,
  type Mutation,
  proceed,
  proceedWithTrailers,
  type Refusal,
  refuse,
} from "../protocol/exchange.js";
import { type Attempt, planAttempt } from "./attempt.js";
import type { AttemptLog, AttemptOutcome } from "./attempt-log.js";
import type { Authorizers } from "./authorizer.js";
import { type ClientRequest, readClientRequest } from "./client-request.js";
import { type Attempts, attemptsOf, type Failover } from "./failover.js";
import { CLOSED_CALL } from "./known-calls.js";
import { memberIdOf, requestIdOf } from "./member-directory.js";
import { PassOver } from "./pass-over.js";
import { Rejection, tooManyUploads } from "./rejection.js";
import { selectCall } from "./select-call.js";

/** What all exchanges for AI Backends share. */
export interface AiContext {
  /** Throws a Rejection for an id that is not to be served. */
  findMember(id: string): ProviderSettings;
  failover: Failover;
  log: AttemptLog;
  authorizers: Authorizers;
  budget: BodyBudget;
}

/**
 * Envoy keeps the stream open while trailers may come, so its end marks the reply's. To ask for the reply's head would
 * make the reply wait in an upstream filter, which can crash Envoy 1.40.
 */
const [SEND_THE_BODY, SEND_BODY_AND_STAY] = [HeaderMode.SKIP, HeaderMode.SEND].map((responseTrailerMode) =>
  create(ProcessingModeSchema, {
    requestBodyMode: BodyMode.BUFFERED,
    responseHeaderMode: HeaderMode.SKIP,
    responseTrailerMode,
  }),
);

const IDLE_RESPONSE = idleResponse(MESSAGE_TIMEOUT_SECONDS);

/** Addresses one attempt, and keeps its body's share of the budget. */
export class AiExchange implements Exchange {
  tenant?: string;
  interruption?: Promise<Refusal>;
  evict?: () => void;
  #awaits: "headers" | "body" | "reply" | "retry" | "nothing" = "headers";
  /** The client's format, as far as it is known. */
  #format = DEFAULT_FORMAT;
  #attempt?: Attempt;
  /** What Envoy is to remember once this attempt goes out. */
  #record: JsonObject = {};
  /** Tells the log that the gateway itself has ended this attempt. Only a multipool has it. */
  #settle?: (outcome?: AttemptOutcome) => void;
  #passing?: PassOver;

  constructor(
    private readonly context: AiContext,
    private readonly signal?: () => AbortSignal,
  ) {}

  get finished(): boolean {
    return this.#awaits === "nothing";
  }

  get settled(): boolean {
    return this.#awaits === "reply";
  }

  get budgeted(): boolean {
    return this.settled;
  }

  async handle(message: ProcessingRequest): Promise<ProcessingResponse[]> {
    const { request } = message;
    this.#awaits = "nothing";
    try {
      if (request.case === "requestHeaders") return await this.#onHeaders(request.value, message);
      if (request.case === "requestBody" && this.#attempt) return await this.#onBody(request.value.body, this.#attempt);
    } catch (error) {
      this.#settle?.();
      if (error instanceof Rejection) return [refuse(error.refusal(this.#format))];
      throw error;
    }
    if (request.case === "responseTrailers") return [proceedWithTrailers(request.case)];
    throw new Error(`an AI Backend's filter sent ${request.case} out of turn`);
  }

  close(): void {
    this.#passing?.close();
    this.context.budget.release(this);
  }

  async #onHeaders(headers: HttpHeaders, message: ProcessingRequest): Promise<ProcessingResponse[]> {
    const request = readClientRequest(headers, message.metadataContext?.filterMetadata);
    // The path of a closed call may end as another format's does.
    const shownFormat = formatShownBy(request.call === CLOSED_CALL ? { ...request, pathname: "" } : request);
    this.#format = shownFormat ?? this.#format;
    const member = this.context.findMember(memberIdOf(message));
    if (!shownFormat && !member.mixed) this.#format = formatNamed(providerOf(member.api).format);
    this.#record = { member: member.name ?? "" };
    const planned = member.failover
      ? await this.#planInMultipool(member, request, message)
      : await planAttempt(member, request, this.context.authorizers);
    if (Array.isArray(planned)) return planned;
    this.#attempt = planned;
    if (!this.#attempt.needsBody) return [proceed("requestHeaders", this.#recorded(await this.#attempt.address()))];

    const length = Number(request.original["content-length"] ?? Number.POSITIVE_INFINITY);
    this.#announce(member, length);
    this.#awaits = "body";
    const modeOverride = length > LARGE_BODY_BYTES ? SEND_BODY_AND_STAY : SEND_THE_BODY;
    return [{ ...proceed("requestHeaders", this.#attempt.aim()), modeOverride }];
  }

  /** The attempt, or else the responses that pass the member over. */
  async #planInMultipool(
    member: ProviderSettings,
    request: ClientRequest,
    message: ProcessingRequest,
  ): Promise<Attempt | ProcessingResponse[]> {
    const { failover, log, authorizers } = this.context;
    const beside = failover.membersBeside(member);
    const calls = new Map(beside.map((each) => [each, selectCall(each, request)]));
    // If no member has the call, the attempt is the one to say so.
    const fits = [...calls.values()].some(Boolean) ? (each: ProviderSettings) => Boolean(calls.get(each)) : undefined;
    const attempts = { ...attemptsOf(message), fits };
    const requestId = requestIdOf(message);
    this.#settle = (outcome) => log.settle(member, requestId, outcome);
    log.picked(member, beside, attempts.tried);
    if (!failover.mayTry(member, attempts)) {
      this.#settle("skipped");
      return this.#passOver(message, member, attempts, failover.giveUp(member, attempts));
    }

    const after = { ...attempts, tried: [...attempts.tried, member.id] };
    const excused: Excused = member.token.source === "client" ? "429" : "rest";
    Object.assign(this.#record, { tried: after.tried, excused, final: failover.anyLeft(member, after) ? "" : "true" });
    try {
      return await planAttempt(
        member,
        request,
        authorizers,
        beside.some((each) => calls.get(each)?.converts),
      );
    } catch (error) {
      if (!(error instanceof Rejection && error.reason === "credential_unavailable")) throw error;
      this.#settle("no_credential");
      return this.#passOver(message, member, after, error);
    }
  }

  async #passOver(
    message: ProcessingRequest,
    member: ProviderSettings,
    attempts: Attempts,
    rejection: Rejection,
  ): Promise<ProcessingResponse[]> {
    // After the final attempt every reply is marked as final, so Envoy would not pick again.
    const picksAgain = !attempts.final && attempts.picks < (member.failover?.maxPicks ?? 0);
    if (!(picksAgain && this.context.failover.anyLeft(member, attempts))) throw rejection;
    this.#passing = new PassOver();
    const response = await this.#passing.answer(message, rejection.refusal(this.#format), { tried: attempts.tried });
    this.interruption = this.#passing.interruption;
    if (this.interruption) this.#awaits = "retry";
    return [response];
  }

  #announce({ backend, maxBodyBytes }: ProviderSettings, length: number): void {
    const { budget } = this.context;
    this.tenant = backend;
    this.interruption = new Promise((resolve) => {
      this.evict = () => {
        this.#settle?.();
        resolve(tooManyUploads().refusal(this.#format));
      };
    });
    if (!Number.isFinite(length)) budget.expect(this, shareFor(this.context.budget, maxBodyBytes));
    else if (!budget.announce(this, shareFor(this.context.budget, length))) throw tooManyUploads();
  }

  async #onBody(body: Uint8Array, attempt: Attempt): Promise<ProcessingResponse[]> {
    const reserve = (decodedBytes: number) => {
      if (!this.context.budget.hold(this, shareFor(this.context.budget, body.length + decodedBytes)))
        throw tooManyUploads();
    };
    reserve(0);
    const mutation = await attempt.address(body, { signal: this.signal, reserve });
    const response = proceed("requestBody", this.#recorded(mutation));
    if (body.length <= LARGE_BODY_BYTES) return [response];
    // Envoy may hold the body until the reply has ended, so a large one keeps its share.
    this.#awaits = "reply";
    return [response, IDLE_RESPONSE];
  }

  #recorded(mutation: Mutation): Mutation {
    return { ...mutation, metadata: { ...mutation.metadata, [ATTEMPTS_NAMESPACE]: this.#record } };
  }
}
