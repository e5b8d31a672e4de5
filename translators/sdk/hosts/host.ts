import { Code } from "../codes.js";
import type { ResolveContext } from "../plugin.js";
import type { SecretValue } from "../secret-value.js";
import { canonicalIp, isDnsName } from "./address.js";

/** A server that Envoy connects to. */
export interface UpstreamHost {
  /** A lower-case DNS name, or an IP address in canonical form. */
  host: string;
  port: number;
  /** Absent for plaintext. */
  tls?: UpstreamTls;
}

/** How Envoy speaks TLS to a server. */
export interface UpstreamTls {
  sni?: string;
  /** A host's own DNS name stands in for an absent `sni` and, under the options' CA bundle, for absent `names`. */
  defaultsToHostName?: boolean;
  /** Absent if any certificate will do. */
  verify?: {
    /** PEM text. By default the CA bundle of the options. */
    ca?: string;
    /** A file on Envoy's disk, in place of `ca`. */
    caFile?: string;
    /** The certificate must have one of these. */
    names: { type: "DNS" | "IP_ADDRESS" | "URI"; value: string }[];
  };
  /** For mutual TLS: PEM text, or the paths of files on Envoy's disk. */
  clientCertificate?: { chain: SecretValue; key: SecretValue } | { chainFile: string; keyFile: string };
  /** Each replaces our default. The names are BoringSSL's. */
  parameters?: {
    minVersion?: "1.0" | "1.1" | "1.2" | "1.3";
    maxVersion?: "1.0" | "1.1" | "1.2" | "1.3";
    cipherSuites?: string[];
    ecdhCurves?: string[];
    signatureAlgorithms?: string[];
  };
  /** By default, the protocol that the cluster speaks. */
  alpn?: string[];
  /** The default is true. HTTP/2 never renegotiates. */
  allowRenegotiation?: boolean;
}

/** TLS that checks the chain against the CA bundle, and that the certificate is for `host`. */
export function verifiedTls(host: string): UpstreamTls {
  if (canonicalIp(host)) return { verify: { names: [{ type: "IP_ADDRESS", value: host }] } };
  const name = host.replace(/\.$/, "");
  return { sni: name, verify: { names: [{ type: "DNS", value: name }] } };
}

/** Checks a bare host name or IP address, and returns its canonical form. */
export function resolveHostName(text: string, field: string, context: ResolveContext): string | undefined {
  const host = canonicalIp(text.replace(/^\[(.*)\]$/, "$1")) ?? (isDnsName(text) ? text.toLowerCase() : undefined);
  // The text is not quoted back, as a URL may hold a password or a key.
  return host ?? context.error(Code.InvalidValue, field, hostAdvice(text));
}

function hostAdvice(text: string): string {
  const isUrl = text.includes("://");
  const name = URL.parse(isUrl ? text : `http://${text}`)?.hostname ?? "";
  const example = isDnsName(name) || canonicalIp(name.replace(/^\[(.*)\]$/, "$1")) ? name : "api.example.com";
  if (isUrl) return `this is a URL; write the host alone, as in "${example}", without a scheme, port or path`;
  if (/^[^:]+:\d+$|\]:\d+$/.test(text)) return `this holds a port; write the host alone, as in "${example}"`;
  return 'this is neither a DNS name nor an IP address; write one such as "api.example.com" or "192.0.2.1"';
}
