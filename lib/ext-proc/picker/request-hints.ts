// What a client or a proxy asks of the pick, beside the request's body.
import type { JsonObject } from "@bufbuild/protobuf";
import type { HttpHeaders } from "../../../schemas/generated/proto/envoy/service/ext_proc/v3/external_processor_pb.js";
import { CONSUMER_NAMESPACE } from "../../../translators/plugins/llm/wire.js";
import { SUBSET, SUBSET_NAMESPACE } from "../../../translators/plugins/pool/picker-protocol.js";
import { headerOf } from "../protocol/exchange.js";
import { consumerOf } from "../usage/consumer.js";

const OBJECTIVE_HEADERS = ["x-llm-d-inference-objective", "x-gateway-inference-objective"];
const FAIRNESS_HEADERS = ["x-llm-d-inference-fairness-id", "x-gateway-inference-fairness-id"];
const MAX_ID_LENGTH = 256;

/** Whose turn a request takes. Those that nothing names share one. */
export function queueConsumerOf(headers: HttpHeaders, metadata: Record<string, JsonObject> = {}): string {
  // A guard that has named nobody, as for a token without `sub`, must not leave the choice to the client.
  if (CONSUMER_NAMESPACE in metadata) return consumerOf(metadata)?.id ?? "";
  const id = FAIRNESS_HEADERS.map((name) => headerOf(headers, name)).find(Boolean);
  return id ? `header:${id.slice(0, MAX_ID_LENGTH)}` : "";
}

/** The name of the InferenceObjective that a request asks for. */
export function objectiveOf(headers: HttpHeaders): string | undefined {
  return OBJECTIVE_HEADERS.map((name) => headerOf(headers, name)).find(Boolean);
}

/** The endpoints to which the proxy limits the pick. The protocol asks for a list, but some can write only commas. */
export function subsetOf(metadata: Record<string, JsonObject> | undefined): string[] | undefined {
  const value = metadata?.[SUBSET_NAMESPACE]?.[SUBSET];
  const items: unknown = typeof value === "string" ? value.split(",") : value;
  return Array.isArray(items) ? items.map((item) => String(item).trim()) : undefined;
}
