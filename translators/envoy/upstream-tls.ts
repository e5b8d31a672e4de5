import { create, type MessageInitShape } from "@bufbuild/protobuf";
import {
  type TransportSocket,
  TransportSocketSchema,
} from "../../schemas/generated/proto/envoy/config/core/v3/base_pb.js";
import {
  type CertificateValidationContextSchema,
  SubjectAltNameMatcher_SanType,
  TlsParameters_TlsProtocol,
} from "../../schemas/generated/proto/envoy/extensions/transport_sockets/tls/v3/common_pb.js";
import { UpstreamTlsContextSchema } from "../../schemas/generated/proto/envoy/extensions/transport_sockets/tls/v3/tls_pb.js";
import type { ResolvedOptions } from "../options.js";
import type { UpstreamTls } from "../upstream/host.js";
import { intern } from "./intern.js";
import { typedConfig } from "./typed.js";

export const TLS_SOCKET = "envoy.transport_sockets.tls";

export function upstreamTlsSocket(
  { sni, verify }: UpstreamTls,
  { http2, resumeSessions = true }: { http2?: boolean; resumeSessions?: boolean },
  options: ResolvedOptions,
): TransportSocket {
  return intern(["TLS", sni, verify, http2, resumeSessions, options.caFile], () =>
    create(TransportSocketSchema, {
      name: TLS_SOCKET,
      configType: typedConfig(UpstreamTlsContextSchema, {
        sni,
        maxSessionKeys: resumeSessions ? undefined : 0,
        commonTlsContext: {
          // As a client, Envoy stops at TLS 1.2 unless told otherwise.
          tlsParams: { tlsMaximumProtocolVersion: TlsParameters_TlsProtocol.TLSv1_3 },
          alpnProtocols: http2 ? ["h2"] : [],
          validationContextType: verify && { case: "validationContext", value: validationContext(verify, options) },
        },
      }),
    }),
  );
}

function validationContext(
  { ca, names }: NonNullable<UpstreamTls["verify"]>,
  { caFile }: ResolvedOptions,
): MessageInitShape<typeof CertificateValidationContextSchema> {
  return {
    trustedCa: { specifier: ca ? { case: "inlineString", value: ca } : { case: "filename", value: caFile } },
    matchTypedSubjectAltNames: names.map(({ type, value }) => ({
      sanType: SubjectAltNameMatcher_SanType[type],
      matcher: { matchPattern: { case: "exact", value } },
    })),
  };
}
