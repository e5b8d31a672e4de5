import type { MessageInitShape } from "@bufbuild/protobuf";
import type { Any } from "@bufbuild/protobuf/wkt";
import {
  ExternalProcessor_RouteCacheAction,
  ExternalProcessorSchema,
  ExtProcPerRouteSchema,
} from "../../../schemas/generated/proto/envoy/extensions/filters/http/ext_proc/v3/ext_proc_pb.js";
import {
  ProcessingMode_BodySendMode as BodyMode,
  ProcessingMode_HeaderSendMode as HeaderMode,
  type ProcessingModeSchema,
} from "../../../schemas/generated/proto/envoy/extensions/filters/http/ext_proc/v3/processing_mode_pb.js";
import { HeaderMutationSchema } from "../../../schemas/generated/proto/envoy/extensions/filters/http/header_mutation/v3/header_mutation_pb.js";
import type { HttpFilter } from "../../../schemas/generated/proto/envoy/extensions/filters/network/http_connection_manager/v3/http_connection_manager_pb.js";
import { StatusCode } from "../../../schemas/generated/proto/envoy/type/v3/http_status_pb.js";
import {
  bufferLimitFor,
  filterSlot,
  httpFilter,
  IDLE_PROCESSING_MODE,
  llmRouteLimits,
  PROCESSOR_CLUSTER,
  pack,
  processorService,
  runInSlot,
  runPreset,
  seconds,
  withoutProcessorSpans,
} from "../../envoy/index.js";
import type { ResolvedOptions, RouteTarget, StagedFilter } from "../../sdk/index.js";
import { replyConversionConfig, replyConversionFilter } from "../llm/reply-conversion.js";
import { tokenFilterConfig, tokenFilters } from "../llm/token-counting.js";
import { CONSUMER_NAMESPACES, MESSAGE_TIMEOUT_SECONDS, QUEUE_NAMESPACE } from "../llm/wire.js";
import { REPLY_HEADER, removeHeader, removePick, setHeader } from "./attempt-filters.js";
import { POOL_RETRIES, pickerClusterName } from "./emit-pool.js";
import type { FallbackConfig } from "./fallback-config.js";
import {
  FALLBACKS_METADATA,
  FORMATS_METADATA,
  LB_NAMESPACE,
  POOL_METADATA,
  QUEUE_METADATA,
  SPILLS_METADATA,
  SUBSET_NAMESPACE,
} from "./picker-protocol.js";
import type { PoolModel } from "./resolve-pool.js";
import { spillClusterName } from "./spill-cluster.js";

const STRIP_FILTER = "envoy-backends.picker-headers";
const PICKER_FILTER = "envoy-backends.picker";
const QUEUED_PICKER_FILTER = "envoy-backends.picker.queued";
/** Where clients put the key that a model server asks for. A fallback's headers include these. */
const SERVER_KEY_HEADERS = ["authorization", "x-api-key"];

const PICKER_SETTINGS = {
  statPrefix: "picker",
  statusOnError: { code: StatusCode.ServiceUnavailable },
  // Pickers ask for a new match out of habit, which could lead to a route that is not this pool's.
  routeCacheAction: ExternalProcessor_RouteCacheAction.RETAIN,
  // A gRPC call may wait for a reply before it ends its body, so the picker has that body streamed.
  allowModeOverride: true,
  allowedOverrideModes: [
    { requestBodyMode: BodyMode.STREAMED, responseHeaderMode: HeaderMode.SEND, responseTrailerMode: HeaderMode.SEND },
  ],
} satisfies MessageInitShape<typeof ExternalProcessorSchema>;

export function poolFilters(options: ResolvedOptions): StagedFilter[] {
  // Envoy ignores these headers, but a sidecar beyond it may not, and a pool that fails open would pass them on.
  const strip = httpFilter(STRIP_FILTER, HeaderMutationSchema, {
    mutations: { requestMutations: removePick(options) },
  });
  const picker = httpFilter(PICKER_FILTER, ExternalProcessorSchema, {
    ...PICKER_SETTINGS,
    // Envoy demands a service here, though every route names its own.
    grpcService: processorService(PROCESSOR_CLUSTER),
    processingMode: IDLE_PROCESSING_MODE,
    messageTimeout: seconds(MESSAGE_TIMEOUT_SECONDS),
    metadataOptions: metadataOptions([], []),
  });
  return [
    { stage: "Route", weight: 1, idle: true, filter: filterSlot(STRIP_FILTER, strip) },
    { stage: "Route", weight: 2, idle: true, filter: picker },
    { stage: "Route", weight: 3, idle: true, filter: filterSlot(QUEUED_PICKER_FILTER) },
    ...tokenFilters(options),
    replyConversionFilter(options),
  ];
}

export function poolRoute(model: PoolModel, options: ResolvedOptions, fallback?: FallbackConfig): RouteTarget {
  const { id, skipsPicker } = model;
  return {
    cluster: fallback ? spillClusterName(id) : id,
    ...(fallback && { failsOver: true }),
    filterConfig: {
      ...fallback?.filterConfig,
      [STRIP_FILTER]: fallback ? runInSlot(spillHeadersFilter(model, fallback, options)) : runPreset(),
      ...(!skipsPicker && pickerConfig(model, options)),
      ...(model.policy?.formats && replyConversionConfig()),
      ...tokenFilterConfig(id, options),
    },
    ...llmRouteLimits(options),
    maxBodyBytes: bufferLimitFor(options.maxBodyBytes),
    credentials: fallback?.credentials ?? { headers: SERVER_KEY_HEADERS },
  };
}

function pickerConfig(model: PoolModel, options: ResolvedOptions): Record<string, Any> {
  const { fallback, queue, formats } = model.policy ?? {};
  const spills = fallback !== undefined;
  const metadata = {
    [POOL_METADATA]: model.id,
    [FALLBACKS_METADATA]: String(model.endpoints && !spills ? POOL_RETRIES : 0),
    ...(spills && { [SPILLS_METADATA]: "true" }),
    ...(queue && { [QUEUE_METADATA]: JSON.stringify(queue) }),
    ...(formats && { [FORMATS_METADATA]: JSON.stringify(formats) }),
  };
  const overrides = {
    grpcService: processorService(pickerClusterName(model), metadata),
    processingMode: processingMode(model),
    failureModeAllow: model.failOpen || spills,
    // Another's picker may report spans of its own, whose parent this is.
    ...(model.picker.type !== "named" && withoutProcessorSpans(options)),
  };
  if (!queue)
    return { [PICKER_FILTER]: pack(ExtProcPerRouteSchema, { override: { case: "overrides", value: overrides } }) };
  // A route cannot override the message timeout, so a picker that may hold requests gets a whole filter of its own.
  const picker = httpFilter(PICKER_FILTER, ExternalProcessorSchema, {
    ...PICKER_SETTINGS,
    ...overrides,
    messageTimeout: seconds(MESSAGE_TIMEOUT_SECONDS + Math.ceil(queue.maxWaitMs / 1000)),
    metadataOptions: metadataOptions(CONSUMER_NAMESPACES, [QUEUE_NAMESPACE]),
  });
  return { [QUEUED_PICKER_FILTER]: runInSlot(picker) };
}

function metadataOptions(alsoSent: string[], alsoReceived: string[]) {
  return {
    forwardingNamespaces: { untyped: [LB_NAMESPACE, SUBSET_NAMESPACE, ...alsoSent] },
    receivingNamespaces: { untyped: [LB_NAMESPACE, ...alsoReceived] },
  };
}

/** The timeout goes in a header, as Envoy ignores a cluster's, and a route's would bind the other backends of its rule. */
function spillHeadersFilter({ policy }: PoolModel, fallback: FallbackConfig, options: ResolvedOptions): HttpFilter {
  const timeoutMs = policy?.fallback?.attemptTimeoutMs;
  const timeout = timeoutMs ? [setHeader("x-envoy-upstream-rq-per-try-timeout-ms", String(timeoutMs))] : [];
  return httpFilter(STRIP_FILTER, HeaderMutationSchema, {
    mutations: {
      requestMutations: [...removePick(options), ...timeout],
      responseMutations: [REPLY_HEADER, ...fallback.internalHeaders].map(removeHeader),
    },
  });
}

function processingMode({ picker }: PoolModel): MessageInitShape<typeof ProcessingModeSchema> {
  if (picker.type === "named" && picker.fullDuplex) {
    return {
      requestHeaderMode: HeaderMode.SEND,
      requestBodyMode: BodyMode.FULL_DUPLEX_STREAMED,
      requestTrailerMode: HeaderMode.SEND,
      responseHeaderMode: HeaderMode.SEND,
      responseBodyMode: BodyMode.FULL_DUPLEX_STREAMED,
      responseTrailerMode: HeaderMode.SEND,
    };
  }
  return {
    requestHeaderMode: HeaderMode.SEND,
    requestBodyMode: BodyMode.BUFFERED,
    // They tell the picker which endpoint answered, and whether it failed.
    responseHeaderMode: HeaderMode.SEND,
    // Replies have no trailers, but to wait for them Envoy keeps the stream open, so its end marks the reply's.
    responseTrailerMode: HeaderMode.SEND,
  };
}
