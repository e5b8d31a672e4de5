// A request is converted by an upstream filter, once for each attempt. Its reply is converted by a listener filter, as
// no upstream filter may make a reply wait: Envoy 1.40 crashes if the reply completes meanwhile for a congested client.
import type { Any } from "@bufbuild/protobuf/wkt";
import { HeaderValueOption_HeaderAppendAction } from "../../../schemas/generated/proto/envoy/config/core/v3/base_pb.js";
import {
  ExternalProcessor_RouteCacheAction,
  ExternalProcessorSchema,
} from "../../../schemas/generated/proto/envoy/extensions/filters/http/ext_proc/v3/ext_proc_pb.js";
import {
  ProcessingMode_BodySendMode as BodyMode,
  ProcessingMode_HeaderSendMode as HeaderMode,
} from "../../../schemas/generated/proto/envoy/extensions/filters/http/ext_proc/v3/processing_mode_pb.js";
import {
  filterSlot,
  httpFilter,
  PROCESSOR_CLUSTER,
  processorService,
  runPreset,
  seconds,
  withoutProcessorSpans,
} from "../../envoy/index.js";
import type { ResolvedOptions, StagedFilter } from "../../sdk/index.js";
import { onlyWithHeader } from "./only-with-header.js";
import {
  ATTEMPTS_NAMESPACE,
  CONVERSION_HEADER,
  CONVERSION_NAMESPACE,
  MEMBER_HEADER,
  MESSAGE_TIMEOUT_SECONDS,
  PLAN_ATTRIBUTE,
} from "./wire.js";

const FILTER = "envoy-backends.convert-reply";

/** The listener filter that converts a marked reply. No other reply meets the processor. Tokens are counted after it. */
export function replyConversionFilter(options: ResolvedOptions): StagedFilter {
  const convert = httpFilter(FILTER, ExternalProcessorSchema, {
    grpcService: processorService(PROCESSOR_CLUSTER, { [CONVERSION_HEADER]: "true" }),
    statPrefix: "convert",
    ...withoutProcessorSpans(options),
    processingMode: { requestHeaderMode: HeaderMode.SKIP, responseBodyMode: BodyMode.STREAMED },
    allowModeOverride: true,
    mutationRules: { allowEnvoy: true },
    messageTimeout: seconds(MESSAGE_TIMEOUT_SECONDS),
    routeCacheAction: ExternalProcessor_RouteCacheAction.RETAIN,
    responseAttributes: [PLAN_ATTRIBUTE],
  });
  const filter = onlyWithHeader({ of: "Response", header: CONVERSION_HEADER, value: "true" }, convert);
  return { stage: "Route", weight: 20, idle: true, filter: filterSlot(FILTER, filter) };
}

/** The per-route config that switches `replyConversionFilter` on. */
export function replyConversionConfig(): Record<string, Any> {
  return { [FILTER]: runPreset() };
}

/** What an upstream header filter does to each reply: it names the member, and marks the reply if it is to be converted. */
export function replyMarks() {
  const { ADD_IF_ABSENT: appendAction } = HeaderValueOption_HeaderAppendAction;
  const sources = {
    [MEMBER_HEADER]: `${ATTEMPTS_NAMESPACE}:member`,
    [CONVERSION_HEADER]: `${CONVERSION_NAMESPACE}:marker`,
  };
  return Object.entries(sources).flatMap(([key, source]) => [
    // The server may be another such gateway.
    { action: { case: "remove", value: key } } as const,
    {
      action: { case: "append", value: { header: { key, value: `%DYNAMIC_METADATA(${source})%` }, appendAction } },
    } as const,
  ]);
}
