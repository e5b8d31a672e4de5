import { create } from "@bufbuild/protobuf";
import {
  type Filter,
  type FilterChain,
  FilterChainSchema,
  FilterSchema,
} from "../../schemas/generated/proto/envoy/config/listener/v3/listener_components_pb.js";
import { type Listener, ListenerSchema } from "../../schemas/generated/proto/envoy/config/listener/v3/listener_pb.js";
import { StdoutAccessLogSchema } from "../../schemas/generated/proto/envoy/extensions/access_loggers/stream/v3/stream_pb.js";
import { RouterSchema } from "../../schemas/generated/proto/envoy/extensions/filters/http/router/v3/router_pb.js";
import { TlsInspectorSchema } from "../../schemas/generated/proto/envoy/extensions/filters/listener/tls_inspector/v3/tls_inspector_pb.js";
import {
  HttpConnectionManagerSchema,
  type HttpFilter,
} from "../../schemas/generated/proto/envoy/extensions/filters/network/http_connection_manager/v3/http_connection_manager_pb.js";
import {
  type Secret,
  SecretSchema,
} from "../../schemas/generated/proto/envoy/extensions/transport_sockets/tls/v3/secret_pb.js";
import { DownstreamTlsContextSchema } from "../../schemas/generated/proto/envoy/extensions/transport_sockets/tls/v3/tls_pb.js";
import { adsSource, socketAddress } from "../envoy/address.js";
import { httpFilter, seconds, typedConfig } from "../envoy/typed.js";
import { TLS_SOCKET } from "../envoy/upstream-tls.js";
import type { ResolvedOptions } from "../options.js";
import { setOwners } from "../owner.js";
import type { SecretValue } from "../secret-value.js";
import { ANY_HOST } from "./hostname.js";
import { type Port, routeTableName } from "./ports.js";
import type { Certificate } from "./resolve-certificate.js";
import type { GatewayListener } from "./resolve-listener.js";

const ACCESS_LOG_FIELDS = {
  time: "%START_TIME%",
  client: "%DOWNSTREAM_REMOTE_ADDRESS_WITHOUT_PORT%",
  method: "%REQ(:METHOD)%",
  host: "%REQ(:AUTHORITY)%",
  // Without the query, which may hold a client's key.
  path: "%PATH(NQ:ORIG_OR_PATH)%",
  status: "%RESPONSE_CODE%",
  details: "%RESPONSE_CODE_DETAILS%",
  durationMs: "%DURATION%",
  bytesIn: "%BYTES_RECEIVED%",
  bytesOut: "%BYTES_SENT%",
  route: "%ROUTE_NAME%",
  cluster: "%UPSTREAM_CLUSTER%",
  upstream: "%UPSTREAM_HOST%",
  attempts: "%UPSTREAM_REQUEST_ATTEMPT_COUNT%",
  requestId: "%REQ(X-REQUEST-ID)%",
};

export function emitListener(
  { port, isTls, listeners }: Port,
  filters: HttpFilter[],
  options: ResolvedOptions,
): Listener {
  const manager = (listener?: GatewayListener) => connectionManager(port, listener, filters, options);
  const address = socketAddress(options.listenAddress, port);
  // Otherwise `::` would take no IPv4 connection.
  if (address.address.case === "socketAddress") address.address.value.ipv4Compat = options.listenAddress === "::";
  const listener = create(ListenerSchema, {
    name: `listener_${port}`,
    address,
    listenerFilters: isTls
      ? [{ name: "envoy.filters.listener.tls_inspector", configType: typedConfig(TlsInspectorSchema) }]
      : [],
    filterChains: isTls
      ? listeners.map((listener) => tlsChain(listener, manager(listener)))
      : [{ filters: [manager()] }],
  });
  setOwners(
    listener,
    listeners.map(({ gateway }) => ({ kind: "Gateway", ...gateway })),
  );
  return listener;
}

export function emitSecret({ name, chain, key }: Certificate): Secret {
  const inline = (text: SecretValue) => ({ specifier: { case: "inlineString", value: text.reveal() } }) as const;
  return create(SecretSchema, {
    name,
    type: { case: "tlsCertificate", value: { certificateChain: inline(chain), privateKey: inline(key) } },
  });
}

function tlsChain({ hostname, certificates }: GatewayListener, manager: Filter): FilterChain {
  return create(FilterChainSchema, {
    filterChainMatch: hostname === ANY_HOST ? undefined : { serverNames: [hostname] },
    filters: [manager],
    transportSocket: {
      name: TLS_SOCKET,
      configType: typedConfig(DownstreamTlsContextSchema, {
        commonTlsContext: {
          alpnProtocols: ["h2", "http/1.1"],
          tlsCertificateSdsSecretConfigs: certificates.map((name) => ({ name, sdsConfig: adsSource() })),
        },
      }),
    },
  });
}

function connectionManager(
  port: number,
  tlsListener: GatewayListener | undefined,
  filters: HttpFilter[],
  { accessLog }: ResolvedOptions,
): Filter {
  const routeConfigName = routeTableName(port, tlsListener);
  return create(FilterSchema, {
    name: "envoy.filters.network.http_connection_manager",
    configType: typedConfig(HttpConnectionManagerSchema, {
      statPrefix: `port_${port}`,
      routeSpecifier: { case: "rds", value: { routeConfigName, configSource: adsSource() } },
      httpFilters: [...filters, httpFilter("envoy.filters.http.router", RouterSchema, { suppressEnvoyHeaders: true })],
      // This is an edge proxy: clients' `x-envoy-*` headers, which could order retries, are not to be trusted.
      useRemoteAddress: true,
      // `/a/../b` and `//b` must match the routes of `/b`.
      normalizePath: true,
      mergeSlashes: true,
      requestHeadersTimeout: seconds(60),
      // WebSockets from HTTP/2 clients.
      http2ProtocolOptions: { allowConnect: true },
      accessLog: accessLog ? [jsonAccessLog()] : [],
    }),
  });
}

function jsonAccessLog() {
  const format = { case: "jsonFormat", value: ACCESS_LOG_FIELDS } as const;
  return {
    name: "envoy.access_loggers.stdout",
    configType: typedConfig(StdoutAccessLogSchema, { accessLogFormat: { case: "logFormat", value: { format } } }),
  };
}
