import type { JsonObject } from "@bufbuild/protobuf";
import type { HttpHeaders } from "../../../../schemas/generated/proto/envoy/service/ext_proc/v3/external_processor_pb.js";
import { CONSUMER_NAMESPACE } from "../../../../translators/plugins/llm/wire.js";
import { headerOf } from "../../protocol/exchange.js";
import { consumerOf } from "../../usage/consumer.js";

const FAIRNESS_HEADERS = ["x-llm-d-inference-fairness-id", "x-gateway-inference-fairness-id"];
const MAX_ID_LENGTH = 256;

/** Whose turn a request takes. Those that nothing names share one. */
export function queueConsumerOf(headers: HttpHeaders, metadata: Record<string, JsonObject> = {}): string {
  // A guard that has named nobody, as for a token without `sub`, must not leave the choice to the client.
  if (CONSUMER_NAMESPACE in metadata) return consumerOf(metadata)?.id ?? "";
  const id = FAIRNESS_HEADERS.map((name) => headerOf(headers, name)).find(Boolean);
  return id ? `header:${id.slice(0, MAX_ID_LENGTH)}` : "";
}
