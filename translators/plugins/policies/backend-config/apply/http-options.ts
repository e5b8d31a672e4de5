import { create } from "@bufbuild/protobuf";
import type { Cluster } from "../../../../../schemas/generated/proto/envoy/config/cluster/v3/cluster_pb.js";
import {
  HttpProtocolOptionsSchema as CommonOptionsSchema,
  Http1ProtocolOptionsSchema,
  Http2ProtocolOptionsSchema,
} from "../../../../../schemas/generated/proto/envoy/config/core/v3/protocol_pb.js";
import { PreserveCaseFormatterConfigSchema } from "../../../../../schemas/generated/proto/envoy/extensions/http/header_formatters/preserve_case/v3/preserve_case_pb.js";
import {
  type HttpProtocolOptions,
  HttpProtocolOptions_UseDownstreamHttpConfigSchema,
} from "../../../../../schemas/generated/proto/envoy/extensions/upstreams/http/v3/http_protocol_options_pb.js";
import { pack } from "../../../../envoy/index.js";
import { bytesOf } from "../../../../sdk/index.js";
import type { BackendTraits } from "../misfits.js";
import type { Setting, Settings } from "../settings.js";
import { duration, editHttpOptions, overlay } from "./cluster.js";

const MAX_WINDOW_BYTES = 2 ** 31 - 1;

export function applyHttpOptions(cluster: Cluster, settings: Settings, { http2 }: BackendTraits): void {
  const { commonHttpProtocolOptions: common, http1ProtocolOptions, http2ProtocolOptions, healthCheck } = settings;
  // Envoy rejects a gRPC check on a cluster that never speaks HTTP/2. Clients of HTTP/1.1 are served as before.
  const needsBoth = healthCheck?.grpc !== undefined && !http2;
  if (!common && !http1ProtocolOptions && !http2ProtocolOptions && !needsBoth) return;
  editHttpOptions(cluster, (http) => {
    if (common) {
      http.commonHttpProtocolOptions = overlay(CommonOptionsSchema, http.commonHttpProtocolOptions, {
        ...common,
        idleTimeout: duration(common.idleTimeout),
        maxStreamDuration: duration(common.maxStreamDuration),
      });
    }
    applyVersions(http, settings, needsBoth);
  });
}

function applyVersions(http: HttpProtocolOptions, settings: Settings, needsBoth: boolean): void {
  const http1 = http1Options(settings.http1ProtocolOptions ?? {});
  const http2 = http2Options(settings.http2ProtocolOptions ?? {});
  if (needsBoth) {
    const both = { httpProtocolOptions: http1, http2ProtocolOptions: http2 };
    const value = create(HttpProtocolOptions_UseDownstreamHttpConfigSchema, both);
    http.upstreamProtocolOptions = { case: "useDownstreamProtocolConfig", value };
  } else if (http.upstreamProtocolOptions.case === "explicitHttpConfig") {
    const { protocolConfig: config } = http.upstreamProtocolOptions.value;
    if (config.case === "httpProtocolOptions") config.value = overlay(Http1ProtocolOptionsSchema, config.value, http1);
    if (config.case === "http2ProtocolOptions") config.value = overlay(Http2ProtocolOptionsSchema, config.value, http2);
  }
}

function http1Options({ preserveHttp1HeaderCase, ...flags }: Setting<"http1ProtocolOptions">) {
  if (!preserveHttp1HeaderCase) return flags;
  const name = "envoy.http.stateful_header_formatters.preserve_case";
  const value = { name, typedConfig: pack(PreserveCaseFormatterConfigSchema) };
  return { ...flags, headerKeyFormat: { headerFormat: { case: "statefulFormatter", value } } } as const;
}

function http2Options({ connectionKeepalive: ping, ...options }: Setting<"http2ProtocolOptions">) {
  return {
    ...options,
    initialStreamWindowSize: windowBytes(options.initialStreamWindowSize),
    initialConnectionWindowSize: windowBytes(options.initialConnectionWindowSize),
    connectionKeepalive: ping && {
      timeout: duration(ping.timeout),
      interval: duration(ping.interval),
      connectionIdleInterval: duration(ping.connectionIdleInterval),
    },
  };
}

/** The CRD admits a fraction beyond either end of Envoy's range. */
function windowBytes(size: number | string | undefined): number | undefined {
  const bytes = size === undefined ? undefined : bytesOf(size);
  return bytes && Math.min(bytes, MAX_WINDOW_BYTES);
}
