import { create, type MessageInitShape } from "@bufbuild/protobuf";
import {
  type Cluster,
  Cluster_DiscoveryType,
  ClusterSchema,
} from "../../schemas/generated/proto/envoy/config/cluster/v3/cluster_pb.js";
import type { Address } from "../../schemas/generated/proto/envoy/config/core/v3/address_pb.js";
import type { EndpointSchema } from "../../schemas/generated/proto/envoy/config/endpoint/v3/endpoint_components_pb.js";
import {
  type ClusterLoadAssignment,
  ClusterLoadAssignmentSchema,
} from "../../schemas/generated/proto/envoy/config/endpoint/v3/endpoint_pb.js";
import type { UpstreamTls } from "../sdk/hosts/host.js";
import type { ResolvedOptions } from "../sdk/options.js";
import type { ServiceEndpoint } from "../sdk/service-port.js";
import { adsSource, socketAddress } from "./address.js";
import { clusterLimits } from "./connections.js";
import { type HttpSettings, httpOptions } from "./http-options.js";
import { upstreamTlsSocket } from "./upstream-tls.js";

/** A cluster whose endpoints come over ADS, so that they change without draining it. */
export function edsCluster(
  { name, http, tls }: { name: string; http: HttpSettings; tls?: UpstreamTls },
  options: ResolvedOptions,
): Cluster {
  return create(ClusterSchema, {
    name,
    ...clusterLimits(options),
    clusterDiscoveryType: { case: "type", value: Cluster_DiscoveryType.EDS },
    edsClusterConfig: { edsConfig: adsSource() },
    typedExtensionProtocolOptions: httpOptions(http),
    transportSocket: tls && upstreamTlsSocket(tls, http, options),
  });
}

/** The endpoints of an `edsCluster`, for `Emitted.endpoints`. */
export function ipLoadAssignment(clusterName: string, endpoints: readonly ServiceEndpoint[]): ClusterLoadAssignment {
  return assignmentOf(
    clusterName,
    endpoints.map(({ ip, port, isRefused }) => ({
      address: socketAddress(ip, port),
      healthCheckConfig: isRefused ? { disableActiveHealthCheck: true } : undefined,
    })),
  );
}

export function loadAssignment(clusterName: string, addresses: readonly Address[]): ClusterLoadAssignment {
  return assignmentOf(
    clusterName,
    addresses.map((address) => ({ address })),
  );
}

function assignmentOf(
  clusterName: string,
  endpoints: MessageInitShape<typeof EndpointSchema>[],
): ClusterLoadAssignment {
  const lbEndpoints = endpoints.map((value) => ({ hostIdentifier: { case: "endpoint", value } }) as const);
  return create(ClusterLoadAssignmentSchema, {
    clusterName,
    endpoints: lbEndpoints.length > 0 ? [{ lbEndpoints }] : [],
  });
}
