import { create } from "@bufbuild/protobuf";
import { anyUnpack } from "@bufbuild/protobuf/wkt";
import {
  type RetryPolicy,
  RetryPolicySchema,
} from "../../../../schemas/generated/proto/envoy/config/route/v3/route_components_pb.js";
import { HttpProtocolOptionsSchema } from "../../../../schemas/generated/proto/envoy/extensions/upstreams/http/v3/http_protocol_options_pb.js";
import type { ResolvedOptions } from "../../../sdk/index.js";
import { retryElsewhere } from "../priorities.js";
import { ATTEMPT_TIMEOUT_FILTER, SCREEN_FILTER } from "./ai-filters.js";
import { aiRoute, emitAi } from "./emit-ai.js";
import { picksPerPriority } from "./failover.js";
import type { AiModel } from "./resolve-ai.js";
import { ENDPOINT_NAMESPACE, EXCUSED_HEADER, FINAL_HEADER } from "./wire.js";

/**
 * These act on the whole request, and so would act on a Pod's attempt too. Without the first, every screened header
 * counts as the client's. The pool's own timeout takes the place of the second.
 */
const UNSHARED_FILTERS = [SCREEN_FILTER, ATTEMPT_TIMEOUT_FILTER];

/** What a pool needs to spill over to an AI Backend, given the Backend's model. */
export function aiAsFallback(backend: unknown, options: ResolvedOptions) {
  const { name: cluster, ai } = backend as { name: string; ai: AiModel };
  const emitted = emitAi(cluster, ai, options).clusters.find(({ name }) => name === cluster);
  const packed = emitted?.typedExtensionProtocolOptions[HttpProtocolOptionsSchema.typeName];
  const http = packed && anyUnpack(packed, HttpProtocolOptionsSchema);
  if (!http) throw new Error("an AI Backend's cluster has no upstream filters");
  const { filterConfig = {}, failsOver, credentials } = aiRoute(cluster, ai, options);
  return {
    name: ai.backend,
    cluster,
    memberFormat: `%UPSTREAM_METADATA(${ENDPOINT_NAMESPACE}:provider)%`,
    filters: http.httpFilters.slice(0, -1),
    ...(failsOver && http.retryPolicy ? withSparePicks(http.retryPolicy, ai) : { sparePicks: 0 }),
    outlierDetection: http.outlierDetection,
    filterConfig: Object.fromEntries(Object.entries(filterConfig).filter(([name]) => !UNSHARED_FILTERS.includes(name))),
    credentials,
    internalHeaders: [FINAL_HEADER, EXCUSED_HEADER],
  };
}

/**
 * Envoy counts an attempt at a Pod as one at the first priority, which would cost a member its turn. So each priority
 * gets one more pick, and the processor passes over those that are not needed.
 */
function withSparePicks(policy: RetryPolicy, { pools }: AiModel) {
  const picks = picksPerPriority(pools.map((pool) => pool.map(({ upstream }) => upstream)));
  const { retryPriority } = create(RetryPolicySchema, retryElsewhere(picks + 1, 0));
  const sparePicks = pools.length;
  return { sparePicks, retryPolicy: { ...policy, retryPriority, numRetries: (policy.numRetries ?? 0) + sparePicks } };
}
