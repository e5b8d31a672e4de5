import { create } from "@bufbuild/protobuf";
import {
  ProcessingMode_BodySendMode,
  ProcessingMode_HeaderSendMode,
  ProcessingModeSchema,
} from "../../schemas/generated/proto/envoy/extensions/filters/http/ext_proc/v3/processing_mode_pb.js";
import type {
  HttpHeaders,
  ProcessingRequest,
  ProcessingResponse,
} from "../../schemas/generated/proto/envoy/service/ext_proc/v3/external_processor_pb.js";
import type { ProviderSettings } from "../../translators/backend/ai/provider-settings.js";
import { PROVIDER_ATTRIBUTE } from "../../translators/backend/ai/wire.js";
import { type Exchange, proceed, refuse } from "../ext-proc/exchange.js";
import { type Attempt, planAttempt } from "./attempt.js";
import { clientApiOf, readClientRequest } from "./client-request.js";
import { type ClientApi, Rejection } from "./rejection.js";

const SEND_THE_BODY = create(ProcessingModeSchema, {
  requestBodyMode: ProcessingMode_BodySendMode.BUFFERED,
  responseHeaderMode: ProcessingMode_HeaderSendMode.SKIP,
});

const NATIVE_APIS = {
  openai: "openai",
  azureopenai: "openai",
  anthropic: "anthropic",
  gemini: "google",
  vertexai: "google",
} as const;

/**
 * Addresses one attempt. The credential goes in the last answer, so a stream that ends early sends none.
 * `findMember` throws a Rejection for an id that is not to be served.
 */
export function createAiExchange(findMember: (id: string) => ProviderSettings): Exchange {
  let attempt: Attempt | undefined;
  let api: ClientApi = "openai";
  let finished = false;

  async function onHeaders(headers: HttpHeaders, { attributes, metadataContext }: ProcessingRequest) {
    const request = readClientRequest(headers, metadataContext?.filterMetadata);
    const shownApi = clientApiOf(request);
    api = shownApi ?? api;
    const member = findMember(String(attributes["envoy.filters.http.ext_proc"]?.[PROVIDER_ATTRIBUTE] ?? ""));
    if (!shownApi && !member.mixed) api = NATIVE_APIS[member.api.provider];
    attempt = planAttempt(member, request);
    if (!attempt.needsBody) return proceed("requestHeaders", await attempt.address());
    // A request with trailers and no body brings no further message, and must not keep the client's path.
    return { ...proceed("requestHeaders", attempt.aim()), modeOverride: SEND_THE_BODY };
  }

  async function respond(message: ProcessingRequest): Promise<ProcessingResponse> {
    const { request } = message;
    if (request.case === "requestHeaders") return onHeaders(request.value, message);
    if (request.case === "requestBody" && attempt)
      return proceed(request.case, await attempt.address(request.value.body));
    throw new Error(`an AI Backend's filter sent ${request.case} out of turn`);
  }

  return {
    async handle(message) {
      const response = await respond(message).catch((error) => {
        if (error instanceof Rejection) return refuse(error.refusal(api));
        throw error;
      });
      finished = response.modeOverride === undefined;
      return [response];
    },
    get finished() {
      return finished;
    },
  };
}
