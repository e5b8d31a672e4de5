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
import type { UpstreamTls } from "../sdk/hosts/host.js";
import type { TlsContext } from "../sdk/hosts/tls-contexts.js";
import type { ResolvedOptions } from "../sdk/options.js";
import { intern } from "./intern.js";
import { typedConfig } from "./typed.js";

export const TLS_SOCKET = "envoy.transport_sockets.tls";

/** Envoy's default ends at P-256. Under TLS 1.2 this list also limits the curve of the peer's certificate. */
export const TLS_CURVES = ["X25519MLKEM768", "X25519", "P-256", "P-384", "P-521"];

/** What Node's client offers, as far as Envoy's BoringSSL has it, with the strongest first. */
const CLIENT_PARAMETERS = {
  cipherSuites: [
    "ECDHE+AESGCM",
    "ECDHE+CHACHA20",
    "ECDHE-ECDSA-AES128-SHA256",
    "ECDHE-RSA-AES128-SHA256",
    "ECDHE+AES",
    "kRSA+AES",
    "!PSK",
  ],
  signatureAlgorithms: [
    "ecdsa_secp256r1_sha256",
    "ecdsa_secp384r1_sha384",
    "ecdsa_secp521r1_sha512",
    "ed25519",
    ...["rsa_pss_rsae", "rsa_pkcs1"].flatMap((scheme) => [256, 384, 512].map((bits) => `${scheme}_sha${bits}`)),
    // Envoy offers this by default, and some old servers sign with nothing else.
    "rsa_pkcs1_sha1",
  ],
};

const VERSIONS = {
  "1.0": TlsParameters_TlsProtocol.TLSv1_0,
  "1.1": TlsParameters_TlsProtocol.TLSv1_1,
  "1.2": TlsParameters_TlsProtocol.TLSv1_2,
  "1.3": TlsParameters_TlsProtocol.TLSv1_3,
};

/** The transport socket for one TLS context. */
export function upstreamTlsSocket(
  context: TlsContext,
  { http2, resumeSessions = true }: { http2?: boolean; resumeSessions?: boolean },
  options: ResolvedOptions,
): TransportSocket {
  const { sni, verify, byHostName, clientCertificate, parameters, alpn, allowRenegotiation = true } = context;
  const make = () =>
    create(TransportSocketSchema, {
      name: TLS_SOCKET,
      configType: typedConfig(UpstreamTlsContextSchema, {
        sni,
        autoHostSni: byHostName,
        autoSniSanValidation: byHostName && verify !== undefined,
        // Before 1.40, Envoy could offer one host's TLS session to another that shares the context.
        maxSessionKeys: resumeSessions && !byHostName ? undefined : 0,
        // IIS renegotiates to ask for an optional client certificate. HTTP/2 forbids it.
        allowRenegotiation: allowRenegotiation && !http2,
        commonTlsContext: {
          tlsParams: tlsParameters(parameters),
          tlsCertificates: clientCertificate && [tlsCertificate(clientCertificate)],
          alpnProtocols: alpn ?? (http2 ? ["h2"] : []),
          validationContextType: verify && { case: "validationContext", value: validationContext(verify, options) },
        },
      }),
    });
  // A private key must neither outlive its Secret in the shared table nor be given to another cluster.
  return clientCertificate ? make() : intern(["TLS", context, http2, resumeSessions, options.caFile], make);
}

function tlsParameters({ minVersion, maxVersion, ...lists }: UpstreamTls["parameters"] = {}) {
  return {
    tlsMinimumProtocolVersion: minVersion && VERSIONS[minVersion],
    // As a client, Envoy stops at TLS 1.2 unless told otherwise.
    tlsMaximumProtocolVersion: VERSIONS[maxVersion ?? "1.3"],
    cipherSuites: lists.cipherSuites ?? CLIENT_PARAMETERS.cipherSuites,
    ecdhCurves: lists.ecdhCurves ?? TLS_CURVES,
    signatureAlgorithms: lists.signatureAlgorithms ?? CLIENT_PARAMETERS.signatureAlgorithms,
  };
}

export function tlsCertificate(pair: NonNullable<UpstreamTls["clientCertificate"]>) {
  return "key" in pair
    ? { certificateChain: inline(pair.chain.reveal()), privateKey: inline(pair.key.reveal()) }
    : { certificateChain: file(pair.chainFile), privateKey: file(pair.keyFile) };
}

const inline = (value: string) => ({ specifier: { case: "inlineString", value } }) as const;
const file = (value: string) => ({ specifier: { case: "filename", value } }) as const;

function validationContext(
  { ca, caFile, names }: NonNullable<UpstreamTls["verify"]>,
  options: ResolvedOptions,
): MessageInitShape<typeof CertificateValidationContextSchema> {
  return {
    trustedCa: ca ? inline(ca) : file(caFile ?? options.caFile),
    matchTypedSubjectAltNames: names.map(({ type, value }) => ({
      sanType: SubjectAltNameMatcher_SanType[type],
      matcher: { matchPattern: { case: "exact", value } },
    })),
  };
}
