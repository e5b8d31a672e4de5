import { create } from "@bufbuild/protobuf";
import { anyUnpack } from "@bufbuild/protobuf/wkt";
import type { Cluster } from "../../../../../schemas/generated/proto/envoy/config/cluster/v3/cluster_pb.js";
import {
  type TransportSocket,
  TransportSocketSchema,
} from "../../../../../schemas/generated/proto/envoy/config/core/v3/base_pb.js";
import { UpstreamHttpProtocolOptionsSchema } from "../../../../../schemas/generated/proto/envoy/config/core/v3/protocol_pb.js";
import { ProxyProtocolConfig_Version } from "../../../../../schemas/generated/proto/envoy/config/core/v3/proxy_protocol_pb.js";
import { ClusterConfigSchema } from "../../../../../schemas/generated/proto/envoy/extensions/clusters/dynamic_forward_proxy/v3/cluster_pb.js";
import { ProxyProtocolUpstreamTransportSchema } from "../../../../../schemas/generated/proto/envoy/extensions/transport_sockets/proxy_protocol/v3/upstream_proxy_protocol_pb.js";
import { RawBufferSchema } from "../../../../../schemas/generated/proto/envoy/extensions/transport_sockets/raw_buffer/v3/raw_buffer_pb.js";
import { pack, typedConfig, upstreamTlsSocket } from "../../../../envoy/index.js";
import { type ResolvedOptions, tlsContexts, type UpstreamTls } from "../../../../sdk/index.js";
import type { BackendTraits } from "../misfits.js";
import type { Setting } from "../settings.js";
import { editHttpOptions, listedEndpoints, overlay } from "./cluster.js";

/** Other backends have their TLS already: it bears on their own models, so they read it with `backendTls`. */
export function applyTls(cluster: Cluster, tls: UpstreamTls, { type }: BackendTraits, options: ResolvedOptions): void {
  if (type === "forwardProxy") applyForwardProxyTls(cluster, tls, options);
  if (type !== "lambda") return;
  const [only] = tlsContexts(listedEndpoints(cluster).map(({ host, port }) => ({ host, port, tls })));
  cluster.transportSocket = upstreamTlsSocket(only?.context ?? tls, {}, options);
}

/** The request's host is the SNI and the name to verify, except where the policy says otherwise. */
function applyForwardProxyTls(cluster: Cluster, tls: UpstreamTls, options: ResolvedOptions): void {
  cluster.transportSocket = upstreamTlsSocket(tls, { resumeSessions: false }, options);
  const fromRequest = { autoSni: !tls.sni, autoSanValidation: tls.verify?.names.length === 0 };
  const { clusterDiscoveryType: discovery } = cluster;
  if ((fromRequest.autoSni && fromRequest.autoSanValidation) || discovery.case !== "clusterType") return;
  editHttpOptions(cluster, (http) => {
    http.upstreamHttpProtocolOptions = create(UpstreamHttpProtocolOptionsSchema, fromRequest);
  });
  // Without this, Envoy rejects a forward proxy that lacks either setting.
  const base = discovery.value.typedConfig && anyUnpack(discovery.value.typedConfig, ClusterConfigSchema);
  const config = overlay(ClusterConfigSchema, base, { allowInsecureClusterOptions: true });
  discovery.value.typedConfig = pack(ClusterConfigSchema, config);
}

export function applyProxyProtocol(cluster: Cluster, { version }: Setting<"upstreamProxyProtocol">): void {
  const plaintext = { name: "envoy.transport_sockets.raw_buffer", configType: typedConfig(RawBufferSchema) };
  const wrap = (inner: TransportSocket | undefined) =>
    create(TransportSocketSchema, {
      name: "envoy.transport_sockets.upstream_proxy_protocol",
      configType: typedConfig(ProxyProtocolUpstreamTransportSchema, {
        config: { version: ProxyProtocolConfig_Version[version] },
        transportSocket: inner ?? plaintext,
      }),
    });
  for (const holder of [cluster, ...cluster.transportSocketMatches])
    holder.transportSocket = wrap(holder.transportSocket);
}
