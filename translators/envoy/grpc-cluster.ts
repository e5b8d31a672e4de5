import { create } from "@bufbuild/protobuf";
import { type Cluster, ClusterSchema } from "../../schemas/generated/proto/envoy/config/cluster/v3/cluster_pb.js";
import { parseListenTarget } from "../sdk/hosts/listen-target.js";
import type { ResolvedOptions } from "../sdk/options.js";
import { pipeAddress, socketAddress } from "./address.js";
import { CONNECT_TIMEOUT_SECONDS } from "./connections.js";
import { loadAssignment } from "./eds-cluster.js";
import { discoveryType } from "./host-cluster.js";
import { type HttpSettings, httpOptions } from "./http-options.js";
import { seconds } from "./typed.js";

/** A plaintext cluster for one of the host's own services, at `unix:PATH` or `HOST:PORT`. */
export function grpcCluster(name: string, address: string, http: HttpSettings, options: ResolvedOptions): Cluster {
  const target = parseListenTarget(address);
  if (!target) throw new RangeError(`"${address}" is not an address; write unix:PATH or HOST:PORT`);
  const isPipe = "path" in target;
  return create(ClusterSchema, {
    name,
    connectTimeout: seconds(CONNECT_TIMEOUT_SECONDS),
    clusterDiscoveryType: discoveryType(isPipe ? [] : [target], false, options),
    loadAssignment: loadAssignment(name, [isPipe ? pipeAddress(target.path) : socketAddress(target.host, target.port)]),
    typedExtensionProtocolOptions: httpOptions({ ...http, http2: true }),
  });
}
