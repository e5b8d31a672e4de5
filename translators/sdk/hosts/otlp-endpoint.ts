import { canonicalIp, isDnsName, isPort } from "./address.js";
import { type UpstreamHost, verifiedTls } from "./host.js";

/** An OpenTelemetry collector, and how to send it spans. */
export type OtlpEndpoint = UpstreamHost & ({ protocol: "grpc" } | { protocol: "http"; path: string });

const GRPC_PORT = 4317;
const HTTP_PORT = 4318;
const TRACES_PATH = "/v1/traces";
const MAX_LENGTH = 2048;

/** The schemes, each with its default port. */
const SCHEMES = new Map(Object.entries({ grpc: GRPC_PORT, grpcs: 443, http: 80, https: 443 }));

/**
 * Reads an endpoint as OpenTelemetry's SDKs and its collector take it. They write gRPC as `http://HOST:4317` too, so the
 * two standard ports decide wherever the scheme and the path leave the protocol open.
 *
 * @throws RangeError if it is not valid. The message does not quote the text, which may hold a credential.
 */
export function parseOtlpEndpoint(text: string): OtlpEndpoint {
  if (text.length > MAX_LENGTH) throw invalid(`is longer than ${MAX_LENGTH} characters`);
  const [, given, rest = ""] = /^(?:([^/]*):\/\/)?(.*)$/s.exec(text) ?? [];
  const scheme = given?.toLowerCase();
  const defaultPort = SCHEMES.get(scheme ?? "grpc");
  if (!defaultPort) throw invalid("has a scheme other than grpc, grpcs, http or https");
  // Under a scheme that it knows, URL would drop a default port and take `127.1` for an address.
  const url = URL.parse(`otlp://${rest}`);
  if (!url) throw invalid("is not a URL or HOST:PORT");
  if (url.username || url.password || url.search || url.hash) {
    throw invalid("has a user, a password, a query or a fragment, none of which is sent");
  }
  const name = url.hostname.toLowerCase();
  const host = canonicalIp(name.replace(/^\[(.*)\]$/, "$1")) ?? (isDnsName(name) ? name : undefined);
  if (!host) throw invalid("has no valid host");
  const port = url.port === "" ? defaultPort : Number(url.port);
  if (!isPort(port)) throw invalid("has no valid port");

  const server = { host, port, ...((scheme === "grpcs" || scheme === "https") && { tls: verifiedTls(host) }) };
  const base = url.pathname.replace(/\/$/, "");
  if (scheme?.startsWith("grpc")) {
    if (base) throw invalid("has a path, which gRPC does not take");
    return { ...server, protocol: "grpc" };
  }
  if (!base && (scheme ? port === GRPC_PORT : port !== HTTP_PORT)) return { ...server, protocol: "grpc" };
  return { ...server, protocol: "http", path: base.endsWith(TRACES_PATH) ? base : base + TRACES_PATH };
}

function invalid(fault: string): RangeError {
  return new RangeError(`the OTLP endpoint ${fault}; write one such as collector:4317 or https://collector:4318`);
}
