import { create } from "@bufbuild/protobuf";
import type { Cluster } from "../../schemas/generated/proto/envoy/config/cluster/v3/cluster_pb.js";
import {
  type GrpcService,
  GrpcServiceSchema,
} from "../../schemas/generated/proto/envoy/config/core/v3/grpc_service_pb.js";
import { ProcessingMode_HeaderSendMode as HeaderMode } from "../../schemas/generated/proto/envoy/extensions/filters/http/ext_proc/v3/processing_mode_pb.js";
import type { UpstreamTls } from "../sdk/hosts/host.js";
import { DEFAULT_OPTIONS, type ResolvedOptions } from "../sdk/options.js";
import type { RouteTarget } from "../sdk/plugin.js";
import { circuitBreakers } from "./connections.js";
import { edsCluster } from "./eds-cluster.js";
import { grpcCluster } from "./grpc-cluster.js";
import type { HttpSettings } from "./http-options.js";
import { intern } from "./intern.js";

/** The name of `processorCluster`. */
export const PROCESSOR_CLUSTER = "envoy_backends_processor";

/**
 * Envoy resets every ext_proc stream, and Node drops a connection after about 1,000 quick resets. Node 20 cannot
 * raise that limit, so Envoy moves to a new connection first.
 */
const PROCESSOR_HTTP: HttpSettings = {
  http2: true,
  more: { commonHttpProtocolOptions: { maxRequestsPerConnection: 900 } },
};

/**
 * A copy of an ext_proc service's cluster whose connections never count as congested. Envoy 1.40 crashes if a stream
 * opens while more than the buffer limit, by default 1 MiB, waits on its connection. The limit is only a watermark:
 * the HTTP/2 window that the service grants still bounds what the connection holds.
 */
function withoutWriteWatermark(cluster: Cluster): Cluster {
  return { ...cluster, perConnectionBufferLimitBytes: 2 ** 32 - 1 };
}

/** With this mode an ext_proc filter sends nothing, until a route gives it another. */
export const IDLE_PROCESSING_MODE = { requestHeaderMode: HeaderMode.SKIP, responseHeaderMode: HeaderMode.SKIP };

/**
 * For an ext_proc filter that calls the host's processor. Under tracing, Envoy would add a span for each of its streams,
 * and send most of those twice. They would far outnumber the attempts, and each lasts as long as its stream stays open.
 */
export function withoutProcessorSpans({ otlpEndpoint }: Pick<ResolvedOptions, "otlpEndpoint">) {
  return { emitClientSpan: otlpEndpoint ? false : undefined };
}

/** The limits of a route to a language model, whose reply may stream for any time and may take long to start. */
export function llmRouteLimits({ maxBodyBytes }: ResolvedOptions): Omit<RouteTarget, "cluster"> {
  return { timeoutMs: 0, idleTimeoutMs: 60 * 60 * 1000, maxBodyBytes };
}

/**
 * The buffer limit for a route whose bodies the processor reads. Envoy's own 413 is plain text, and with this much more
 * room than `maxBodyBytes`, the processor refuses a large body first.
 */
export function bufferLimitFor(maxBodyBytes: number): number {
  return maxBodyBytes + 1024 * 1024;
}

/** The cluster of the host's ext_proc service. */
export function processorCluster(options: ResolvedOptions): Cluster {
  return intern([PROCESSOR_CLUSTER, options.processorAddress, options.dnsLookupFamily], () => ({
    ...withoutWriteWatermark(grpcCluster(PROCESSOR_CLUSTER, options.processorAddress, PROCESSOR_HTTP, options)),
    circuitBreakers: circuitBreakers(DEFAULT_OPTIONS),
  }));
}

/** An `edsCluster` for another ext_proc service than the host's, such as a pool's picker. */
export function extProcEdsCluster(
  { name, tls }: { name: string; tls?: UpstreamTls },
  options: ResolvedOptions,
): Cluster {
  return withoutWriteWatermark(edsCluster({ name, http: PROCESSOR_HTTP, tls }, options));
}

/** An ext_proc service at a cluster. The metadata arrives as headers of the gRPC call, which no client can set. */
export function processorService(clusterName: string, metadata: Record<string, string> = {}): GrpcService {
  return create(GrpcServiceSchema, {
    // The default authority is the cluster's name, which need not be a legal host.
    targetSpecifier: { case: "envoyGrpc", value: { clusterName, authority: "processor" } },
    initialMetadata: Object.entries(metadata).map(([key, value]) => ({ key, value })),
  });
}
