// Envoy's own OpenTelemetry tracer makes the spans: one for a request, and under it one for each attempt.
import { create, type Message, type MessageInitShape } from "@bufbuild/protobuf";
import type { Cluster } from "../../../schemas/generated/proto/envoy/config/cluster/v3/cluster_pb.js";
import { OpenTelemetryConfigSchema } from "../../../schemas/generated/proto/envoy/config/trace/v3/opentelemetry_pb.js";
import {
  type HttpConnectionManager_Tracing,
  HttpConnectionManager_TracingSchema,
} from "../../../schemas/generated/proto/envoy/extensions/filters/network/http_connection_manager/v3/http_connection_manager_pb.js";
import { CustomTag_ValueType as ValueType } from "../../../schemas/generated/proto/envoy/type/tracing/v3/custom_tag_pb.js";
import { circuitBreakers } from "../../envoy/connections.js";
import { hostCluster } from "../../envoy/host-cluster.js";
import { seconds, typedConfig, typedStruct } from "../../envoy/typed.js";
import { authority } from "../../sdk/hosts/address.js";
import { type OtlpEndpoint, parseOtlpEndpoint } from "../../sdk/hosts/otlp-endpoint.js";
import type { ResolvedOptions } from "../../sdk/options.js";
import { TELEMETRY_NAMESPACES } from "../../sdk/plugin.js";
import { firstOf, REQUEST_LINE } from "./access-log.js";

type TracerConfig = Exclude<MessageInitShape<typeof OpenTelemetryConfigSchema>, Message>;

const COLLECTOR_CLUSTER = "envoy_backends_collector";

/** Together these bound what Envoy holds for a collector that does not answer. It drops further spans. */
const EXPORT_TIMEOUT_SECONDS = 10;
const MAX_OPEN_EXPORTS = 1024;

const MEMBER = `${TELEMETRY_NAMESPACES.trace}:member`;

/**
 * Envoy puts every tag on an attempt's span too, where tokens would be counted twice. A request has a duration only once
 * it is over, so this tag is empty, and left out, for an attempt that ends before that. So is one whose expression fails.
 */
const ofRequest = (expression: string) => `%CEL(has(request.duration) ? ${expression} : '')%`;
const metered = (key: string) => ofRequest(`metadata.filter_metadata['${TELEMETRY_NAMESPACES.llm}'].${key}`);

const TEXT_TAGS = {
  // These replace Envoy's own two, which hold the query and so may hold a client's key.
  "http.url": `%REQ(:SCHEME)%://${REQUEST_LINE.host}${REQUEST_LINE.path}`,
  "grpc.path": "%CEL(request.headers['content-type'].startsWith('application/grpc') ? request.url_path : '')%",
  "error.type": ofRequest("(response.code >= 400 ? response.code : '')"),
  "gen_ai.operation.name": metered("operation"),
  "gen_ai.provider.name": metered("provider"),
  "gen_ai.request.model": metered("request_model"),
  "gen_ai.response.model": metered("response_model"),
  "gen_ai.response.finish_reasons": metered("finish_reason"),
  "envoy_backends.consumer": metered("consumer"),
  "envoy_backends.route": "%ROUTE_NAME%",
  "envoy_backends.details": ofRequest("response.code_details"),
  // The processor's record would name the member before, if this one refused the connection before it was addressed.
  "envoy_backends.member": `%UPSTREAM_METADATA(${MEMBER})%`,
};

const INTEGER_TAGS = {
  "gen_ai.usage.input_tokens": metered("input_tokens"),
  "gen_ai.usage.output_tokens": metered("output_tokens"),
  "gen_ai.usage.cache_read.input_tokens": metered("cache_read_tokens"),
  "gen_ai.usage.cache_write.input_tokens": metered("cache_write_tokens"),
  "gen_ai.usage.reasoning.output_tokens": metered("reasoning_tokens"),
  "envoy_backends.queue.wait_ms": ofRequest(`metadata.filter_metadata['${TELEMETRY_NAMESPACES.queue}'].wait_ms`),
};

const meteredOr = (key: string, command: string, param?: string) =>
  firstOf({ command: "DYNAMIC_METADATA", param: `${TELEMETRY_NAMESPACES.llm}:${key}` }, { command, param });

/** `chat gpt-4o`, as the conventions for generative AI have it, or else the method and the route. */
const REQUEST_NAME = `${meteredOr("operation", "REQ", ":METHOD")} ${meteredOr("request_model", "ROUTE_NAME")}`;
const ATTEMPT_NAME = `attempt ${firstOf({ command: "UPSTREAM_METADATA", param: MEMBER }, { command: "UPSTREAM_HOST" })}`;

/** Under `otlpEndpoint`, the `tracing` of a connection manager. It needs `collectorClusters`. */
export function listenerTracing(options: ResolvedOptions): HttpConnectionManager_Tracing | undefined {
  const { otlpEndpoint, traceSampleRatio = 1, traceServiceName: serviceName } = options;
  if (!otlpEndpoint) return undefined;
  const tags = (formats: Record<string, string>, valueType?: ValueType) =>
    Object.entries(formats).map(([tag, value]) => ({ tag, valueType, type: { case: "value", value } as const }));
  return create(HttpConnectionManager_TracingSchema, {
    provider: {
      name: "envoy.tracers.opentelemetry",
      configType: typedConfig(OpenTelemetryConfigSchema, {
        serviceName,
        sampler: sampler(traceSampleRatio),
        ...exporter(parseOtlpEndpoint(otlpEndpoint)),
      }),
    },
    spawnUpstreamSpan: true,
    operation: REQUEST_NAME,
    upstreamOperation: ATTEMPT_NAME,
    customTags: [...tags(TEXT_TAGS), ...tags(INTEGER_TAGS, ValueType.INT)],
  });
}

/** Under `otlpEndpoint`, the collector's cluster. The operator chose its address, so it has no address guard. */
export function collectorClusters(options: ResolvedOptions): Cluster[] {
  if (!options.otlpEndpoint) return [];
  const endpoint = parseOtlpEndpoint(options.otlpEndpoint);
  const http = { http2: endpoint.protocol === "grpc" };
  const cluster = hostCluster({ name: COLLECTOR_CLUSTER, groups: [{ hosts: [endpoint] }], http }, options);
  return [{ ...cluster, circuitBreakers: circuitBreakers({ maxBackendRequests: MAX_OPEN_EXPORTS }) }];
}

/** OpenTelemetry's usual sampler. Envoy's own sampling would also drop its share of the traces that clients have begun. */
function sampler(ratio: number) {
  const [names, types] = ["envoy.tracers.opentelemetry.samplers", "envoy.extensions.tracers.opentelemetry.samplers.v3"];
  const byRatio = {
    "@type": `type.googleapis.com/${types}.TraceIdRatioBasedSamplerConfig`,
    sampling_percentage: { numerator: Math.round(ratio * 1e6), denominator: "MILLION" },
  };
  const wrapped = { name: `${names}.trace_id_ratio_based`, typed_config: byRatio };
  return {
    name: `${names}.parent_based`,
    typedConfig: typedStruct(`${types}.ParentBasedSamplerConfig`, { wrapped_sampler: wrapped }),
  };
}

function exporter(endpoint: OtlpEndpoint): Pick<TracerConfig, "grpcService" | "httpService"> {
  const { host, port, tls } = endpoint;
  const server = authority(host, port, tls ? 443 : 80);
  const timeout = seconds(EXPORT_TIMEOUT_SECONDS);
  if (endpoint.protocol === "grpc") {
    const value = { clusterName: COLLECTOR_CLUSTER, authority: server };
    return { grpcService: { targetSpecifier: { case: "envoyGrpc", value }, timeout } };
  }
  const uri = `${tls ? "https" : "http"}://${server}${endpoint.path}`;
  return {
    httpService: { httpUri: { uri, httpUpstreamType: { case: "cluster", value: COLLECTOR_CLUSTER }, timeout } },
  };
}
