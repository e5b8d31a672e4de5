import { podOf } from "./model-server.js";

export const ALPHA_GROUP = "inference.networking.x-k8s.io";
export const V1_GROUP = "inference.networking.k8s.io";

/** Each pool here selects the Pods whose label `app` is its name. */
export function serverPool(name, targetPort = 8000) {
  return {
    apiVersion: `${ALPHA_GROUP}/v1alpha1`,
    kind: "LLMServerPool",
    metadata: { name },
    spec: { modelServerSelector: { app: name }, targetPort },
  };
}

export function v1Pool(name, ports = [8000], spec = {}) {
  return {
    apiVersion: `${V1_GROUP}/v1`,
    kind: "InferencePool",
    metadata: { name },
    spec: { selector: { matchLabels: { app: name } }, targetPorts: ports.map((number) => ({ number })), ...spec },
  };
}

export function podsOf(pool, servers) {
  const app = pool.metadata.name;
  return servers.map(({ name, host }) => podOf({ name: `${app}-${name}`, host }, { app }));
}

/** For a backendRef or a poolRef. */
export function refTo({ apiVersion, kind, metadata }) {
  return { group: apiVersion.split("/")[0], kind, name: metadata.name };
}

/** An InferenceModel, InferenceObjective or InferenceModelRewrite of a pool. */
export function poolMember(kind, name, pool, spec = {}) {
  return { apiVersion: `${ALPHA_GROUP}/v1alpha2`, kind, metadata: { name }, spec: { poolRef: refTo(pool), ...spec } };
}

export function inferenceModel(name, pool, spec = {}) {
  return poolMember("InferenceModel", name, pool, { modelName: name, ...spec });
}

export function llmService(name, poolRef, models) {
  return { apiVersion: `${ALPHA_GROUP}/v1alpha1`, kind: "LLMService", metadata: { name }, spec: { poolRef, models } };
}

export function namesPicker(name, failureMode = "FailClose") {
  return { endpointPickerRef: { name, port: { number: 9002 }, failureMode } };
}

/** A picker's Service at port 9002, and an EndpointSlice that leads to `port` on loopback, if that is given. */
export function pickerService(name, port?, { tls = false } = {}) {
  const appProtocol = tls ? undefined : "kubernetes.io/h2c";
  return [
    { apiVersion: "v1", kind: "Service", metadata: { name }, spec: { ports: [{ port: 9002, appProtocol }] } },
    {
      apiVersion: "discovery.k8s.io/v1",
      kind: "EndpointSlice",
      metadata: { name, labels: { "kubernetes.io/service-name": name } },
      addressType: "IPv4",
      endpoints: port ? [{ addresses: ["127.0.0.1"] }] : [],
      ports: [{ port: port ?? 9002 }],
    },
  ];
}

/** An HTTPRoute rule that sends a path prefix to pools, each given alone or as `[pool, weight]`. */
export function ruleTo(prefix, ...backends) {
  const backendRefs = backends.map((each) =>
    Array.isArray(each) ? { ...refTo(each[0]), weight: each[1] } : refTo(each),
  );
  return { matches: [{ path: { type: "PathPrefix", value: prefix } }], backendRefs };
}
