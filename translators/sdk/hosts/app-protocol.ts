/** What a backend speaks, as far as that changes how Envoy must reach it. */
export type AppProtocol = "http" | "http2" | "grpc" | "grpc-web" | "websocket";

const APP_PROTOCOLS = new Map<string, AppProtocol>([
  ["http2", "http2"],
  ["kubernetes.io/h2c", "http2"],
  ["grpc", "grpc"],
  ["grpc-web", "grpc-web"],
  ["kubernetes.io/ws", "websocket"],
  ["kubernetes.io/wss", "websocket"],
]);

/** Reads the `appProtocol` of a Static Backend or a Service port. Any other value means HTTP/1.1. */
export function readAppProtocol(text = ""): AppProtocol {
  return APP_PROTOCOLS.get(text) ?? "http";
}

/** Whether Envoy must speak HTTP/2 to a backend with this protocol. */
export function isHttp2(protocol: AppProtocol): boolean {
  return protocol !== "http" && protocol !== "websocket";
}
