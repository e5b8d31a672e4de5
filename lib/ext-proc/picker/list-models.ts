import type { HttpHeaders } from "../../../schemas/generated/proto/envoy/service/ext_proc/v3/external_processor_pb.js";
import { MODEL_LIST } from "../../../translators/plugins/llm/calls.js";
import { modelList } from "../../../translators/sdk/model-list.js";
import type { ModelSettings, PoolSettings } from "../../../translators/sdk/processor-settings.js";
import { splitPath } from "../ai/client-request.js";
import { headerOf, type Refusal } from "../protocol/exchange.js";

/**
 * The answer to a request for the model list. A Pod would list names that the pool refuses, so only a pool that declares
 * no model and passes on any leaves the answer to one.
 */
export function listModels({ models, otherModels }: PoolSettings, request: HttpHeaders): Refusal | undefined {
  if (headerOf(request, ":method") !== "GET" || (otherModels && models.length === 0)) return undefined;
  if (!splitPath(headerOf(request, ":path") ?? "").pathname.endsWith(MODEL_LIST)) return undefined;
  const names = models.filter(hasTarget).map(({ name }) => name);
  return { status: 200, body: modelList(names), details: "model_list" };
}

function hasTarget({ targets }: ModelSettings): boolean {
  return targets.length === 0 || targets.some(({ weight }) => weight > 0);
}
