import { create } from "@bufbuild/protobuf";
import type { Cluster } from "../../../../../schemas/generated/proto/envoy/config/cluster/v3/cluster_pb.js";
import { OutlierDetectionSchema } from "../../../../../schemas/generated/proto/envoy/config/cluster/v3/outlier_detection_pb.js";
import { RequestMethod } from "../../../../../schemas/generated/proto/envoy/config/core/v3/base_pb.js";
import { HealthCheckSchema } from "../../../../../schemas/generated/proto/envoy/config/core/v3/health_check_pb.js";
import { Endpoint_HealthCheckConfigSchema } from "../../../../../schemas/generated/proto/envoy/config/endpoint/v3/endpoint_components_pb.js";
import { CodecClientType } from "../../../../../schemas/generated/proto/envoy/type/v3/http_pb.js";
import { addressGuardOf, authority, type ResolvedOptions } from "../../../../sdk/index.js";
import type { BackendTraits } from "../misfits.js";
import type { Setting } from "../settings.js";
import { duration, listedEndpoints, overlay } from "./cluster.js";

export function applyHealthCheck(
  cluster: Cluster,
  { http, grpc, timeout, interval, ...thresholds }: Setting<"healthCheck">,
  { http2 }: BackendTraits,
  options: ResolvedOptions,
): void {
  const codecClientType = http2 ? CodecClientType.HTTP2 : CodecClientType.HTTP1;
  cluster.healthChecks = [
    create(HealthCheckSchema, {
      ...thresholds,
      timeout: duration(timeout),
      interval: duration(interval),
      // Until a cluster has had a request, Envoy would check it once a minute, and so keep a mended host out that long.
      noTrafficInterval: duration(interval),
      tlsOptions: grpc && { alpnProtocols: ["h2"] },
      healthChecker: http
        ? {
            case: "httpHealthCheck",
            value: { ...http, method: http.method && RequestMethod[http.method], codecClientType },
          }
        : { case: "grpcHealthCheck", value: { ...grpc } },
    }),
  ];
  // Envoy would keep sending to a Pod that has left its Service, for as long as it passed the check.
  if (cluster.edsClusterConfig) cluster.ignoreHealthOnHostRemoval = true;

  const refuses = addressGuardOf(options);
  for (const { endpoint, host, port } of listedEndpoints(cluster)) {
    endpoint.healthCheckConfig = overlay(Endpoint_HealthCheckConfigSchema, endpoint.healthCheckConfig, {
      // Envoy's default is the cluster's name, which no server knows.
      hostname: http?.host || grpc?.authority ? "" : authority(host, port, port),
      // A health check passes no upstream filter, and so no address guard. `resolveServicePort` sees to a Service.
      disableActiveHealthCheck: refuses?.(host),
    });
  }
}

export function applyOutlierDetection(cluster: Cluster, settings: Setting<"outlierDetection">): void {
  cluster.outlierDetection = overlay(OutlierDetectionSchema, cluster.outlierDetection, {
    ...settings,
    interval: duration(settings.interval),
    baseEjectionTime: duration(settings.baseEjectionTime),
    // The CRD says that 0 switches ejection off, and Envoy would still eject by success rate.
    ...(settings.consecutive5xx === 0 && { enforcingSuccessRate: 0 }),
  });
}
