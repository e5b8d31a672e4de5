import { ExternalProcessorSchema } from "../../../../schemas/generated/proto/envoy/extensions/filters/http/ext_proc/v3/ext_proc_pb.js";
import { ProcessingMode_HeaderSendMode as HeaderMode } from "../../../../schemas/generated/proto/envoy/extensions/filters/http/ext_proc/v3/processing_mode_pb.js";
import type { HttpFilter } from "../../../../schemas/generated/proto/envoy/extensions/filters/network/http_connection_manager/v3/http_connection_manager_pb.js";
import {
  httpFilter,
  PROCESSOR_CLUSTER,
  processorService,
  seconds,
  withoutProcessorSpans,
} from "../../../envoy/index.js";
import type { ResolvedOptions } from "../../../sdk/index.js";
import { onlyWithHeader } from "../../llm/only-with-header.js";
import { ATTEMPTS_NAMESPACE, MESSAGE_TIMEOUT_SECONDS } from "../../llm/wire.js";
import {
  AI_CONNECTION_STREAM_HEADER,
  CONNECTED_ATTRIBUTE,
  CONNECTION_WAITS_MS,
  UNADDRESSED_HEADER,
  UNADDRESSED_VALUE,
} from "./wire.js";

/**
 * The processor passes a member over by answering in its place, and Envoy 1.40 crashes if that comes before the attempt
 * has its connection. A filter can report on the connection only once, so each further look takes a filter. They run
 * only for an attempt that the processor has not addressed.
 */
export function awaitConnectionFilters(options: ResolvedOptions): HttpFilter[] {
  return CONNECTION_WAITS_MS.map((_, index) => {
    const look = String(index + 1);
    const filter = httpFilter(`envoy-backends.ai.connection-${look}`, ExternalProcessorSchema, {
      grpcService: processorService(PROCESSOR_CLUSTER, { [AI_CONNECTION_STREAM_HEADER]: look }),
      statPrefix: "connection",
      ...withoutProcessorSpans(options),
      processingMode: { responseHeaderMode: HeaderMode.SKIP },
      messageTimeout: seconds(MESSAGE_TIMEOUT_SECONDS),
      requestAttributes: [CONNECTED_ATTRIBUTE],
      mutationRules: { allowEnvoy: true, disallowIsError: true },
      metadataOptions: { forwardingNamespaces: { untyped: [ATTEMPTS_NAMESPACE] } },
    });
    return onlyWithHeader({ of: "Request", header: UNADDRESSED_HEADER, value: UNADDRESSED_VALUE }, filter);
  });
}
