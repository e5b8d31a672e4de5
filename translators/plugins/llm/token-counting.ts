// The meter is an ext_proc filter that follows one LLM request from its headers to the end of its reply.

import type { Any } from "@bufbuild/protobuf/wkt";
import { HeaderValueOption_HeaderAppendAction } from "../../../schemas/generated/proto/envoy/config/core/v3/base_pb.js";
import {
  ExternalProcessor_RouteCacheAction,
  ExternalProcessorSchema,
  ExtProcPerRouteSchema,
} from "../../../schemas/generated/proto/envoy/extensions/filters/http/ext_proc/v3/ext_proc_pb.js";
import { ProcessingMode_HeaderSendMode as HeaderMode } from "../../../schemas/generated/proto/envoy/extensions/filters/http/ext_proc/v3/processing_mode_pb.js";
import {
  HeaderMutationPerRouteSchema,
  HeaderMutationSchema,
} from "../../../schemas/generated/proto/envoy/extensions/filters/http/header_mutation/v3/header_mutation_pb.js";
import { ConfigSchema as HeaderToMetadataSchema } from "../../../schemas/generated/proto/envoy/extensions/filters/http/header_to_metadata/v3/header_to_metadata_pb.js";
import type { HttpFilter } from "../../../schemas/generated/proto/envoy/extensions/filters/network/http_connection_manager/v3/http_connection_manager_pb.js";
import {
  filterSlot,
  httpFilter,
  IDLE_PROCESSING_MODE,
  intern,
  PROCESSOR_CLUSTER,
  pack,
  processorService,
  runInSlot,
  runPreset,
  seconds,
  skipWhere,
  typedStruct,
  withoutProcessorSpans,
} from "../../envoy/index.js";
import type { ResolvedOptions, StagedFilter } from "../../sdk/index.js";
import {
  Attribute,
  LLM_NAMESPACE,
  METER_BODY_LIMIT_METADATA,
  METER_INPUT_NAMESPACES,
  METER_METADATA,
  METER_NAMESPACE,
  METER_TIMEOUT_SECONDS,
  type MeterStream,
  REQUEST_ID_HEADER,
} from "./wire.js";

const REQUEST_ID_FILTER = "envoy-backends.request-id";
const REFUSALS_FILTER = "envoy-backends.log-refusals";
const BACKEND_FILTER = "envoy-backends.tokens.backend";
const METER_FILTER = "envoy-backends.tokens";

const METER_WEIGHT = -10;

/** Whether every LLM request is to meet the meter, and not only those with a budget. */
export function metersRequests({ countTokens, requestLog, otlpEndpoint }: ResolvedOptions): boolean {
  return Boolean(countTokens || requestLog || otlpEndpoint);
}

/**
 * The listener filters that show LLM requests to the host's processor, which counts their tokens. They fail open. There
 * are none unless `countTokens`, `requestLog` or `otlpEndpoint` is set.
 */
export function tokenFilters(options: ResolvedOptions): StagedFilter[] {
  if (!metersRequests(options)) return [];
  return [nearMeter(-1, httpFilter(BACKEND_FILTER, HeaderToMetadataSchema)), ...meterChain(options)];
}

/** The per-route config that switches `tokenFilters` on for the requests to a cluster. It needs `processorCluster`. */
export function tokenFilterConfig(cluster: string, options: ResolvedOptions): Record<string, Any> {
  if (!metersRequests(options)) return {};
  return { [BACKEND_FILTER]: metadataConfig(METER_NAMESPACE, { backend: cluster }), ...meterConfig(options) };
}

/**
 * The meter and its companions. Where only a budget can call for the meter, a listener has just an empty slot, and the
 * routes with a budget fill it.
 */
export function meterChain(options: ResolvedOptions): StagedFilter[] {
  // Envoy hides its own replies, such as a picker's refusal, from ext_proc, but not from one in a slot. Without them the
  // processor could not tell a request that failed, which is free, from one that was abandoned.
  if (!metersRequests(options)) return [nearMeter(0, filterSlot(METER_FILTER))];
  const { requestLog } = options;
  return [
    ...(requestLog
      ? [nearMeter(-3, httpFilter(REQUEST_ID_FILTER, HeaderMutationSchema)), nearMeter(-2, refusalsFilter(options))]
      : []),
    nearMeter(0, filterSlot(METER_FILTER, meterFilter(requestLog ? "log" : "count", options))),
  ];
}

/** Switches `meterChain` on. A backend and a policy give the same config, so a request that has both is metered once. */
export function meterConfig(options: ResolvedOptions): Record<string, Any> {
  const { requestLog } = options;
  if (!metersRequests(options)) {
    return {
      [METER_FILTER]: intern([METER_FILTER, options.maxBodyBytes], () => runInSlot(meterFilter("count", options))),
    };
  }
  return {
    [METER_FILTER]: runPreset(),
    ...(requestLog && intern(["request log"], refusalsConfig)),
  };
}

/** An idle filter at some distance from the meter, which sees a request before a picker does, and a reply once it is converted. */
export function nearMeter(distance: number, filter: HttpFilter): StagedFilter {
  return { stage: "Route", weight: METER_WEIGHT + distance, idle: true, filter };
}

/** The per-route config of a `header_to_metadata` filter that gives every request these values. */
export function metadataConfig(metadataNamespace: string, values: Record<string, string>): Any {
  const requestRules = Object.entries(values).map(([key, value]) => ({
    header: ":method",
    onHeaderPresent: { metadataNamespace, key, value },
  }));
  return pack(HeaderToMetadataSchema, { requestRules });
}

function meterFilter(stream: MeterStream, options: ResolvedOptions) {
  const metadata = { [METER_METADATA]: stream, [METER_BODY_LIMIT_METADATA]: String(options.maxBodyBytes) };
  return httpFilter(METER_FILTER, ExternalProcessorSchema, {
    grpcService: processorService(PROCESSOR_CLUSTER, metadata),
    statPrefix: "tokens",
    ...withoutProcessorSpans(options),
    failureModeAllow: true,
    allowModeOverride: true,
    allowContentLengthHeader: true,
    messageTimeout: seconds(METER_TIMEOUT_SECONDS),
    maxMessageTimeout: seconds(METER_TIMEOUT_SECONDS),
    routeCacheAction: ExternalProcessor_RouteCacheAction.RETAIN,
    mutationRules: { allowEnvoy: true },
    requestAttributes: [Attribute.route, Attribute.cluster],
    responseAttributes: [Attribute.details, Attribute.upstream, Attribute.attempts],
    metadataOptions: {
      forwardingNamespaces: { untyped: METER_INPUT_NAMESPACES },
      receivingNamespaces: { untyped: [METER_NAMESPACE, LLM_NAMESPACE] },
    },
  });
}

/** Copies the head of each reply that the meter has not marked. No reply waits for it. */
function refusalsFilter(options: ResolvedOptions) {
  const { route, cluster, details, requestId, path, method } = Attribute;
  const filter = httpFilter(REFUSALS_FILTER, ExternalProcessorSchema, {
    grpcService: processorService(PROCESSOR_CLUSTER, { [METER_METADATA]: "refusal" satisfies MeterStream }),
    statPrefix: "refusals",
    ...withoutProcessorSpans(options),
    observabilityMode: true,
    failureModeAllow: true,
    deferredCloseTimeout: seconds(1),
    processingMode: IDLE_PROCESSING_MODE,
    forwardRules: { allowedHeaders: { patterns: [{ matchPattern: { case: "exact", value: ":status" } }] } },
    responseAttributes: [route, cluster, details, requestId, path, method],
    metadataOptions: { forwardingNamespaces: { untyped: METER_INPUT_NAMESPACES } },
  });
  const input = typedStruct("envoy.type.matcher.v3.HttpResponseHeaderMatchInput", { header_name: REQUEST_ID_HEADER });
  const isMarked = {
    input: { name: "marker", typedConfig: input },
    matcher: {
      case: "valueMatch",
      value: {
        matchPattern: { case: "safeRegex", value: { regex: ".+", engineType: { case: "googleRe2", value: {} } } },
      },
    },
  } as const;
  return skipWhere({ matchType: { case: "singlePredicate", value: isMarked } }, filter);
}

function refusalsConfig(): Record<string, Any> {
  const header = { key: REQUEST_ID_HEADER, value: "%REQ(x-request-id)%" };
  const { ADD_IF_ABSENT: appendAction } = HeaderValueOption_HeaderAppendAction;
  const processingMode = { requestHeaderMode: HeaderMode.SKIP, responseHeaderMode: HeaderMode.SEND };
  return {
    [REQUEST_ID_FILTER]: pack(HeaderMutationPerRouteSchema, {
      mutations: { responseMutations: [{ action: { case: "append", value: { header, appendAction } } }] },
    }),
    [REFUSALS_FILTER]: pack(ExtProcPerRouteSchema, { override: { case: "overrides", value: { processingMode } } }),
  };
}
