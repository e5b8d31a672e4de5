import type { Any } from "@bufbuild/protobuf/wkt";
import {
  ExternalProcessor_RouteCacheAction,
  ExternalProcessorSchema,
  ExtProcPerRouteSchema,
} from "../../../schemas/generated/proto/envoy/extensions/filters/http/ext_proc/v3/ext_proc_pb.js";
import { ProcessingMode_HeaderSendMode as HeaderMode } from "../../../schemas/generated/proto/envoy/extensions/filters/http/ext_proc/v3/processing_mode_pb.js";
import { StatusCode } from "../../../schemas/generated/proto/envoy/type/v3/http_status_pb.js";
import { intern } from "../../envoy/intern.js";
import {
  IDLE_PROCESSING_MODE,
  PROCESSOR_CLUSTER,
  processorService,
  withoutProcessorSpans,
} from "../../envoy/processor.js";
import { httpFilter, pack, seconds } from "../../envoy/typed.js";
import type { ResolvedOptions } from "../../sdk/options.js";
import type { StagedFilter } from "../../sdk/plugin.js";
import { MODEL_NAMESPACE, MODEL_STREAM_HEADER } from "./wire.js";

export const READER_FILTER = "envoy-backends.model";

/**
 * The listener filter that `routeByModel` needs. It is idle on all other routes, and comes before every policy's
 * filters, so that those see only the final route.
 */
export function modelRoutingFilter(options: Pick<ResolvedOptions, "otlpEndpoint"> = {}): StagedFilter {
  const filter = httpFilter(READER_FILTER, ExternalProcessorSchema, {
    grpcService: processorService(PROCESSOR_CLUSTER),
    statPrefix: "model",
    ...withoutProcessorSpans(options),
    processingMode: IDLE_PROCESSING_MODE,
    allowModeOverride: true,
    messageTimeout: seconds(30),
    statusOnError: { code: StatusCode.ServiceUnavailable },
    routeCacheAction: ExternalProcessor_RouteCacheAction.CLEAR,
    metadataOptions: { receivingNamespaces: { untyped: [MODEL_NAMESPACE] } },
  });
  return { stage: "Cors", weight: -1000, idle: true, filter };
}

/** The per-route config that sends a request's headers to the processor, which asks for the body if it needs that. */
export function readerConfig(maxBodyBytes: number): Any {
  return intern([READER_FILTER, maxBodyBytes], () => {
    const grpcService = processorService(PROCESSOR_CLUSTER, { [MODEL_STREAM_HEADER]: String(maxBodyBytes) });
    const processingMode = { requestHeaderMode: HeaderMode.SEND, responseHeaderMode: HeaderMode.SKIP };
    return pack(ExtProcPerRouteSchema, { override: { case: "overrides", value: { grpcService, processingMode } } });
  });
}
