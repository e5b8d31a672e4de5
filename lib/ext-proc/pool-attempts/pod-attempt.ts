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
import { ORIGINAL_NAMESPACE } from "../../../translators/plugins/llm/wire.js";
import {
  LB_NAMESPACE,
  POD_ATTEMPT_METADATA,
  type PodAttempt,
  TARGET_MODEL,
} from "../../../translators/plugins/pool/picker-protocol.js";
import { readClientRequest } from "../ai/client-request.js";
import { Rejection, tooLarge, tooManyUploads } from "../ai/rejection.js";
import { decodeBody } from "../ai/request-body.js";
import { DEFAULT_FORMAT, formatShownBy } from "../formats/registry.js";
import type { BodyBudget } from "../protocol/body-budget.js";
import { type Exchange, type ExchangeService, proceed, refuse } from "../protocol/exchange.js";
import { changeFor, type PodRewrite, type Pods } from "./pod-request.js";

/**
 * The part of the processor that converts a request for a Pod, or renames its model. It does so for one attempt, and
 * not in the picker, so that a fallback gets the client's own request and the picker may be anyone's.
 */
export function createPodAttemptService(
  budget: BodyBudget,
  withoutStreamUsage: readonly string[] = [],
): ExchangeService {
  return {
    open(metadata, signal) {
      const text = metadata.get(POD_ATTEMPT_METADATA);
      if (text === null) return undefined;
      const attempt: PodAttempt = JSON.parse(text);
      const refusesStreamOptions = withoutStreamUsage.includes(attempt.pool);
      return new PodExchange({ ...attempt, refusesStreamOptions }, budget, signal);
    },
  };
}

const SEND_THE_BODY = create(ProcessingModeSchema, {
  requestBodyMode: BodyMode.BUFFERED,
  responseHeaderMode: HeaderMode.SKIP,
});

class PodExchange implements Exchange {
  finished = false;
  #format = DEFAULT_FORMAT;
  /** The headers that attempts change, as the client sent them. */
  #original: Record<string, string> = {};
  #change?: PodRewrite;

  constructor(
    private readonly attempt: PodAttempt & Pods,
    private readonly budget: BodyBudget,
    private readonly signal?: () => AbortSignal,
  ) {}

  get tenant(): string {
    return this.attempt.pool;
  }

  async handle({ request, metadataContext }: ProcessingRequest): Promise<ProcessingResponse[]> {
    this.finished = true;
    try {
      if (request.case === "requestHeaders") return [this.#onHeaders(request.value, metadataContext?.filterMetadata)];
      if (request.case === "requestBody" && this.#change) return [await this.#onBody(request.value.body, this.#change)];
    } catch (error) {
      if (error instanceof Rejection) return [refuse(error.refusal(this.#format))];
      throw error;
    }
    throw new Error(`the filter for an attempt at a Pod sent ${request.case} out of turn`);
  }

  close(): void {
    this.budget.release(this);
  }

  #onHeaders(headers: HttpHeaders, metadata: Record<string, JsonObject> = {}): ProcessingResponse {
    const request = readClientRequest(headers, metadata);
    const model = metadata[LB_NAMESPACE]?.[TARGET_MODEL];
    this.#format = formatShownBy(request) ?? DEFAULT_FORMAT;
    this.#original = request.original;
    this.#change = changeFor(request, this.attempt, typeof model === "string" ? model : undefined);
    if (!this.#change) return proceed("requestHeaders");
    this.finished = false;
    return { ...proceed("requestHeaders"), modeOverride: SEND_THE_BODY };
  }

  async #onBody(sent: Uint8Array, change: PodRewrite): Promise<ProcessingResponse> {
    const { maxBodyBytes } = this.attempt;
    if (sent.length > maxBodyBytes) throw tooLarge(maxBodyBytes);
    const reserve = (decodedBytes: number) => {
      if (!this.budget.hold(this, sent.length + decodedBytes)) throw tooManyUploads();
    };
    reserve(0);
    const decoding = { signal: this.signal, reserve };
    const decoded = await decodeBody(sent, this.#original["content-encoding"], maxBodyBytes, decoding);
    const { body, setHeaders, metadata } = change(decoded);
    return proceed("requestBody", {
      body,
      setHeaders: { ...setHeaders, "content-length": String(body.length) },
      removeHeaders: ["content-encoding"],
      // Attempts share one header map, and the next must start from the client's.
      metadata: { ...metadata, [ORIGINAL_NAMESPACE]: this.#original },
    });
  }
}
