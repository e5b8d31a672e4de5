import { create } from "@bufbuild/protobuf";
import {
  type Filter,
  type FilterChain,
  FilterChainSchema,
  FilterSchema,
} from "../../../schemas/generated/proto/envoy/config/listener/v3/listener_components_pb.js";
import {
  type Listener,
  ListenerSchema,
} from "../../../schemas/generated/proto/envoy/config/listener/v3/listener_pb.js";
import { ExpressionFilterSchema } from "../../../schemas/generated/proto/envoy/extensions/access_loggers/filters/cel/v3/cel_pb.js";
import { RouterSchema } from "../../../schemas/generated/proto/envoy/extensions/filters/http/router/v3/router_pb.js";
import { TlsInspectorSchema } from "../../../schemas/generated/proto/envoy/extensions/filters/listener/tls_inspector/v3/tls_inspector_pb.js";
import {
  HttpConnectionManager_ServerHeaderTransformation,
  HttpConnectionManagerSchema,
  type HttpFilter,
  type LocalReplyConfig,
  LocalReplyConfigSchema,
} from "../../../schemas/generated/proto/envoy/extensions/filters/network/http_connection_manager/v3/http_connection_manager_pb.js";
import { CertificateValidationContext_TrustChainVerification as Trust } from "../../../schemas/generated/proto/envoy/extensions/transport_sockets/tls/v3/common_pb.js";
import {
  type Secret,
  SecretSchema,
} from "../../../schemas/generated/proto/envoy/extensions/transport_sockets/tls/v3/secret_pb.js";
import { DownstreamTlsContextSchema } from "../../../schemas/generated/proto/envoy/extensions/transport_sockets/tls/v3/tls_pb.js";
import { setOwners } from "../../emit/owners.js";
import { adsSource, socketAddress } from "../../envoy/address.js";
import { httpFilter, seconds, typedConfig, typedStruct } from "../../envoy/typed.js";
import { TLS_CURVES, TLS_SOCKET } from "../../envoy/upstream-tls.js";
import type { ResolvedOptions } from "../../sdk/options.js";
import type { SecretValue } from "../../sdk/secret-value.js";
import { jsonAccessLog, saveRequestLineFilter } from "./access-log.js";
import type { ClientValidation } from "./client-validation.js";
import { ANY_HOST } from "./hostname.js";
import { type Port, routeTableName } from "./ports.js";
import type { Certificate } from "./resolve-certificate.js";
import type { GatewayListener } from "./resolve-listener.js";
import { listenerTracing } from "./tracing.js";

/** Offers to change the transport, which Apache HttpClient makes by default. Envoy answers 403 unless it ignores them. */
export const TRANSPORT_UPGRADES = "(?i)(?:TLS|HTTP)(?:/.*)?|h2c?";

const MIB = 1024 * 1024;

export function emitListener(
  { port, isTls, listeners }: Port,
  filters: HttpFilter[],
  options: ResolvedOptions,
): Listener {
  const forwardedPort = options.servicePerGateway && listeners[0]?.port;
  const manager = (listener?: GatewayListener) => connectionManager(port, listener, filters, options, forwardedPort);
  const address = socketAddress(options.listenAddress, port);
  // Otherwise `::` would take no IPv4 connection.
  if (address.address.case === "socketAddress") address.address.value.ipv4Compat = options.listenAddress === "::";
  const listener = create(ListenerSchema, {
    name: `listener_${port}`,
    address,
    // What Envoy reads ahead on each connection. At its default of 1 MiB, many uploads at once overshoot the heap limit.
    perConnectionBufferLimitBytes: 32 * 1024,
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

/** The CAs do not come by SDS, so that a change drains the connections which the old ones let in. */
function trustedClients({ ca, mode }: ClientValidation) {
  const value = {
    trustedCa: { specifier: { case: "inlineString", value: ca } },
    trustChainVerification: mode === "AllowValidOnly" ? Trust.VERIFY_TRUST_CHAIN : Trust.ACCEPT_UNTRUSTED,
  } as const;
  return { case: "validationContext", value } as const;
}

function tlsChain({ hostname, certificates, clientValidation }: GatewayListener, manager: Filter): FilterChain {
  return create(FilterChainSchema, {
    filterChainMatch: hostname === ANY_HOST ? undefined : { serverNames: [hostname] },
    filters: [manager],
    // By default a handshake that stalls holds its connection for ever.
    transportSocketConnectTimeout: seconds(30),
    transportSocket: {
      name: TLS_SOCKET,
      configType: typedConfig(DownstreamTlsContextSchema, {
        ...(clientValidation && {
          requireClientCertificate: clientValidation.mode === "AllowValidOnly",
          // A resumed session shows no certificate, and so would outlast the certificate's expiry.
          sessionTicketKeysType: { case: "disableStatelessSessionResumption", value: true },
          disableStatefulSessionResumption: true,
        }),
        commonTlsContext: {
          validationContextType: clientValidation && trustedClients(clientValidation),
          tlsParams: { ecdhCurves: TLS_CURVES },
          alpnProtocols: ["h2", "http/1.1"],
          tlsCertificateSdsSecretConfigs: certificates.map((name) => ({ name, sdsConfig: adsSource() })),
        },
      }),
    },
  });
}

/** Envoy's own `append_x_forwarded_port` would give the bound port, which no client can reach. */
function setForwardedPort(port: number) {
  const append = { header: { key: "x-forwarded-port", value: `${port}` }, append_action: "OVERWRITE_IF_EXISTS_OR_ADD" };
  return {
    name: "envoy.http.early_header_mutation.header_mutation",
    typedConfig: typedStruct("envoy.extensions.http.early_header_mutation.header_mutation.v3.HeaderMutation", {
      mutations: [{ append }],
    }),
  };
}

function connectionManager(
  port: number,
  tlsListener: GatewayListener | undefined,
  filters: HttpFilter[],
  options: ResolvedOptions,
  forwardedPort: number | undefined,
): Filter {
  const { accessLog, keepSlashes } = options;
  const tracing = listenerTracing(options);
  const routeConfigName = routeTableName(port, tlsListener);
  return create(FilterSchema, {
    name: "envoy.filters.network.http_connection_manager",
    configType: typedConfig(HttpConnectionManagerSchema, {
      statPrefix: `port_${port}`,
      routeSpecifier: { case: "rds", value: { routeConfigName, configSource: adsSource() } },
      httpFilters: [
        ...(accessLog || tracing ? [saveRequestLineFilter()] : []),
        ...filters,
        httpFilter("envoy.filters.http.router", RouterSchema, { suppressEnvoyHeaders: true }),
      ],
      // This is an edge proxy: clients' `x-envoy-*` headers, which could order retries, are not to be trusted.
      useRemoteAddress: true,
      earlyHeaderMutationExtensions: forwardedPort ? [setForwardedPort(forwardedPort)] : [],
      // `/a/../b` and `//b` must match the routes of `/b`.
      normalizePath: true,
      mergeSlashes: !keepSlashes,
      // Envoy would otherwise overwrite what a route's filter has done to `Server`.
      serverHeaderTransformation: HttpConnectionManager_ServerHeaderTransformation.PASS_THROUGH,
      localReplyConfig: overloadReply(),
      requestHeadersTimeout: seconds(60),
      httpProtocolOptions: {
        ignoreHttp11Upgrade: [{ matchPattern: { case: "safeRegex", value: { regex: TRANSPORT_UPGRADES } } }],
      },
      http2ProtocolOptions: {
        // WebSockets from HTTP/2 clients.
        allowConnect: true,
        // The window is what Envoy may hold of a stream that it cannot pass on. Its default is 16 MiB.
        initialStreamWindowSize: MIB,
      },
      accessLog: accessLog ? [jsonAccessLog()] : [],
      tracing,
    }),
  });
}

/** Envoy answers an HTTP/1 upload that it sheds with 500, which does not tell a client to try again later. */
function overloadReply(): LocalReplyConfig {
  const isShed = {
    name: "envoy.access_loggers.extension_filters.cel",
    configType: typedConfig(ExpressionFilterSchema, { expression: "response.code_details == 'overload'" }),
  };
  const body = { specifier: { case: "inlineString", value: "envoy overloaded" } } as const;
  return create(LocalReplyConfigSchema, {
    mappers: [{ filter: { filterSpecifier: { case: "extensionFilter", value: isShed } }, statusCode: 503, body }],
  });
}
