import { sliceAddress } from "./api-proxy.js";

const GATEWAY_API = "gateway.networking.k8s.io";

export const object = (apiVersion, kind, name, body = {}) => ({ apiVersion, kind, metadata: { name }, ...body });

export const backend = (name, spec) => object("gateway.kgateway.dev/v1alpha1", "Backend", name, { spec });

export const staticBackend = (name, port, host = "127.0.0.1") =>
  backend(name, { type: "Static", static: { hosts: [{ host, port }] } });

export const aiBackend = (name, secretName, port) =>
  backend(name, {
    type: "AI",
    ai: {
      llm: {
        provider: { openai: { authToken: { kind: "SecretRef", secretRef: { name: secretName } } } },
        hostOverride: { host: "127.0.0.1", port },
      },
    },
  });

export const secret = (name, values) =>
  object("v1", "Secret", name, {
    data: Object.fromEntries(Object.entries(values).map(([key, text]) => [key, Buffer.from(text).toString("base64")])),
  });

export const gateway = (name, listeners, gatewayClassName = "envoy-backends") =>
  object(`${GATEWAY_API}/v1`, "Gateway", name, { spec: { gatewayClassName, listeners } });

export const httpListener = (port, more = {}) => ({ name: "http", protocol: "HTTP", port, ...more });

export function refTo({ apiVersion, kind, metadata }, more = {}) {
  return { group: apiVersion === "v1" ? "" : apiVersion.split("/")[0], kind, name: metadata.name, ...more };
}

export const rule = (path, ...backendRefs) => ({ matches: [{ path: { value: path } }], backendRefs });

export const httpRoute = (name, rules, parentRefs = [{ name: "gateway" }]) =>
  object(`${GATEWAY_API}/v1`, "HTTPRoute", name, { spec: { parentRefs, rules } });

export const grant = (name, from, to) =>
  object(`${GATEWAY_API}/v1beta1`, "ReferenceGrant", name, { spec: { from: [{ group: GATEWAY_API, ...from }], to } });

export const serverPool = (name, targetPort = 8000) =>
  object("inference.networking.x-k8s.io/v1alpha1", "LLMServerPool", name, {
    spec: { modelServerSelector: { app: name }, targetPort },
  });

export const llmService = (name, poolName, models) =>
  object("inference.networking.x-k8s.io/v1alpha1", "LLMService", name, {
    spec: { poolRef: [{ kind: "LLMServerPool", name: poolName }], models },
  });

export const inferencePool = (name, ports, more = {}) =>
  object("inference.networking.k8s.io/v1", "InferencePool", name, {
    spec: { selector: { matchLabels: { app: name } }, targetPorts: ports.map((number) => ({ number })), ...more },
  });

/** With no kubelet, the status is the test's to write. The finalizer lets a Pod stay terminating. */
export const pod = (name, app, podIP, ready = true) => ({
  ...object("v1", "Pod", name),
  metadata: { name, labels: { app }, finalizers: ["example.com/hold"] },
  spec: { containers: [{ name: "server", image: "model-server" }] },
  status: {
    phase: "Running",
    podIP,
    podIPs: [{ ip: podIP }],
    conditions: [{ type: "Ready", status: ready ? "True" : "False" }],
  },
});

export const service = (name, port, more = {}) =>
  object("v1", "Service", name, { spec: { ports: [{ name: "grpc", port, ...more }] } });

/** What the EndpointSlice controller would write for a Service whose Pod listens on loopback. */
export const endpointSlice = (serviceName, port) => ({
  ...object("discovery.k8s.io/v1", "EndpointSlice", serviceName),
  metadata: { name: serviceName, labels: { "kubernetes.io/service-name": serviceName } },
  addressType: "IPv4",
  ports: [{ name: "grpc", port }],
  endpoints: [{ addresses: [sliceAddress("127.0.0.1")], conditions: { ready: true } }],
});
