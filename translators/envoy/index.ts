// The builders of `envoy-backends/envoy`: all that a plugin may use to emit config, beside the bindings themselves.

export { adsSource, socketAddress } from "./address.js";
export { addressGuardFilters } from "./address-guard.js";
export { appProtocolTarget, grpcWebFilter } from "./app-protocol.js";
export { closeIdleFirst, clusterLimits, tcpKeepalive } from "./connections.js";
export { type CorsRules, corsFilter, corsFilterConfig } from "./cors.js";
export { edsCluster, ipLoadAssignment } from "./eds-cluster.js";
export { filterSlot, runInSlot, runPreset } from "./filter-slot.js";
export { type ClusterHost, type HostClusterSettings, hostCluster } from "./host-cluster.js";
export { type HttpSettings, httpOptions } from "./http-options.js";
export { intern } from "./intern.js";
export {
  bufferLimitFor,
  extProcEdsCluster,
  IDLE_PROCESSING_MODE,
  llmRouteLimits,
  PROCESSOR_CLUSTER,
  processorCluster,
  processorService,
  withoutProcessorSpans,
} from "./processor.js";
export { removeParametersFilter } from "./query-filter.js";
export { routeRetryPolicy } from "./retry-policy.js";
export { skipWhere } from "./skip-filter.js";
export { enableFilter, httpFilter, pack, seconds, typedConfig, typedStruct } from "./typed.js";
export { upstreamTlsSocket } from "./upstream-tls.js";
