import { create } from "@bufbuild/protobuf";
import { anyUnpack } from "@bufbuild/protobuf/wkt";
import { type Cluster, Cluster_LbPolicy } from "../../schemas/generated/proto/envoy/config/cluster/v3/cluster_pb.js";
import type { TransportSocket } from "../../schemas/generated/proto/envoy/config/core/v3/base_pb.js";
import { ProxyProtocolUpstreamTransportSchema } from "../../schemas/generated/proto/envoy/extensions/transport_sockets/proxy_protocol/v3/upstream_proxy_protocol_pb.js";
import { TlsCertificateSchema } from "../../schemas/generated/proto/envoy/extensions/transport_sockets/tls/v3/common_pb.js";
import {
  CommonTlsContextSchema,
  type UpstreamTlsContext,
  UpstreamTlsContextSchema,
} from "../../schemas/generated/proto/envoy/extensions/transport_sockets/tls/v3/tls_pb.js";
import type { UpstreamTls } from "../sdk/hosts/host.js";
import { typedConfig } from "./typed.js";
import { tlsCertificate } from "./upstream-tls.js";

/** Whether a cluster speaks TLS with no client certificate. A forward proxy never counts, as its clients choose its hosts. */
export function lacksClientCertificate(cluster: Cluster): boolean {
  if (cluster.lbPolicy === Cluster_LbPolicy.CLUSTER_PROVIDED) return false;
  return [cluster, ...cluster.transportSocketMatches].some(({ transportSocket }) => editTls(transportSocket, () => {}));
}

/** A copy of a cluster that presents the certificate wherever it speaks TLS and has none of its own. */
export function withClientCertificate(cluster: Cluster, pair: NonNullable<UpstreamTls["clientCertificate"]>): Cluster {
  const present = (tls: UpstreamTlsContext) => {
    tls.commonTlsContext ??= create(CommonTlsContextSchema);
    tls.commonTlsContext.tlsCertificates = [create(TlsCertificateSchema, tlsCertificate(pair))];
  };
  const edited = <T extends { transportSocket?: TransportSocket }>(holder: T): T => ({
    ...holder,
    transportSocket: editTls(holder.transportSocket, present) ?? holder.transportSocket,
  });
  return { ...edited(cluster), transportSocketMatches: cluster.transportSocketMatches.map(edited) };
}

/** An edited copy of a socket, or `undefined` unless it is for TLS without a client certificate. */
function editTls(
  socket: TransportSocket | undefined,
  edit: (tls: UpstreamTlsContext) => void,
): TransportSocket | undefined {
  if (socket?.configType.case !== "typedConfig") return undefined;
  const wrapper = anyUnpack(socket.configType.value, ProxyProtocolUpstreamTransportSchema);
  if (wrapper) {
    const transportSocket = editTls(wrapper.transportSocket, edit);
    const configType = typedConfig(ProxyProtocolUpstreamTransportSchema, { ...wrapper, transportSocket });
    return transportSocket && { ...socket, configType };
  }
  const tls = anyUnpack(socket.configType.value, UpstreamTlsContextSchema);
  const { tlsCertificates = [], tlsCertificateSdsSecretConfigs = [] } = tls?.commonTlsContext ?? {};
  if (!tls || tlsCertificates.length + tlsCertificateSdsSecretConfigs.length > 0) return undefined;
  edit(tls);
  return { ...socket, configType: typedConfig(UpstreamTlsContextSchema, tls) };
}
