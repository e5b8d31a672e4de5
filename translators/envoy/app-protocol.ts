import { GrpcWebSchema } from "../../schemas/generated/proto/envoy/extensions/filters/http/grpc_web/v3/grpc_web_pb.js";
import type { AppProtocol } from "../sdk/hosts/app-protocol.js";
import type { RouteTarget, StagedFilter } from "../sdk/plugin.js";
import { filterSlot, runPreset } from "./filter-slot.js";
import { httpFilter } from "./typed.js";

const GRPC_WEB_FILTER = "envoy.filters.http.grpc_web";

/** Lets gRPC-Web clients call a backend that speaks only gRPC. */
export function grpcWebFilter(): StagedFilter {
  return {
    stage: "Accepted",
    filter: filterSlot(GRPC_WEB_FILTER, httpFilter(GRPC_WEB_FILTER, GrpcWebSchema)),
    idle: true,
  };
}

/**
 * What a route needs for a backend with this protocol. A gRPC stream may last for ever, so it gets no timeout. For
 * gRPC, the plugin's `filters` must have `grpcWebFilter`.
 */
export function appProtocolTarget(cluster: string, protocol: AppProtocol): RouteTarget {
  switch (protocol) {
    case "grpc":
      return { cluster, timeoutMs: 0, filterConfig: { [GRPC_WEB_FILTER]: runPreset() } };
    case "grpc-web":
      return { cluster, timeoutMs: 0 };
    case "websocket":
      return { cluster, upgrades: ["websocket"] };
    case "http":
    case "http2":
      return { cluster };
  }
}
