// Passing over a member makes Envoy pick another, as if this member had failed, though it is sent nothing.
import { setTimeout as sleep } from "node:timers/promises";
import type { JsonObject } from "@bufbuild/protobuf";
import type {
  ProcessingRequest,
  ProcessingResponse,
} from "../../../schemas/generated/proto/envoy/service/ext_proc/v3/external_processor_pb.js";
import {
  CONNECTED_ATTRIBUTE,
  CONNECTION_WAITS_MS,
  EXCUSED_HEADER,
  type Excused,
} from "../../../translators/plugins/backend/ai/wire.js";
import { ATTEMPTS_NAMESPACE } from "../../../translators/plugins/llm/wire.js";
import { attributeOf, beginUpstreamReply, type Exchange, proceed, type Refusal, refuse } from "../protocol/exchange.js";

/** Envoy ends the stream when it picks again. If it does not, as at its limit of retries, the request must still end. */
const RETRY_WAIT_MS = 5000;

/**
 * Envoy can pick again only once the attempt has its connection, so several filters in turn look whether it has. This is
 * one such look. Look 0 happens on the attempt's own stream, and each later look has a stream of its own.
 */
export class PassOver implements Exchange {
  finished = false;
  interruption?: Promise<Refusal>;
  #retryTimer?: NodeJS.Timeout;

  constructor(private readonly look = 0) {}

  async handle(message: ProcessingRequest): Promise<ProcessingResponse[]> {
    const refusal = message.metadataContext?.filterMetadata[ATTEMPTS_NAMESPACE]?.refusal;
    if (typeof refusal === "string") return [await this.answer(message, JSON.parse(refusal))];
    this.finished = true;
    return [proceed("requestHeaders")];
  }

  /** `refusal` is the client's answer if Envoy does not pick again, and `record` is what Envoy is to remember. */
  async answer(message: ProcessingRequest, refusal: Refusal, record: JsonObject = {}): Promise<ProcessingResponse> {
    if (attributeOf(message, CONNECTED_ATTRIBUTE)) {
      this.interruption = new Promise((resolve) => {
        this.#retryTimer = setTimeout(resolve, RETRY_WAIT_MS, refusal);
      });
      const reply = beginUpstreamReply(refusal.status, { [EXCUSED_HEADER]: "any" satisfies Excused });
      return this.look === 0 ? { ...reply, dynamicMetadata: { [ATTEMPTS_NAMESPACE]: record } } : reply;
    }
    this.finished = true;
    const waitMs = CONNECTION_WAITS_MS[this.look];
    if (waitMs === undefined) return refuse(refusal);
    // If the connection fails meanwhile, Envoy picks again by itself.
    await sleep(waitMs);
    const metadata = { [ATTEMPTS_NAMESPACE]: { ...record, refusal: JSON.stringify(refusal) } };
    return proceed("requestHeaders", this.look === 0 ? { metadata } : undefined);
  }

  close(): void {
    clearTimeout(this.#retryTimer);
  }
}
