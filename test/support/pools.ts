import { podOf } from "./model-server.js";
import { backendRef, object, service } from "./objects.js";

export const ALPHA_GROUP = "inference.networking.x-k8s.io";
const V1_GROUP = "inference.networking.k8s.io";

/** Each pool here selects the Pods whose label `app` is its name. */
export function serverPool(name, targetPort = 8000) {
  const spec = { modelServerSelector: { app: name }, targetPort };
  return object(`${ALPHA_GROUP}/v1alpha1`, "LLMServerPool", name, { spec });
}

export function v1Pool(name, ports = [8000], more = {}) {
  const spec = { selector: { matchLabels: { app: name } }, targetPorts: ports.map((number) => ({ number })), ...more };
  return object(`${V1_GROUP}/v1`, "InferencePool", name, { spec });
}

export function podsOf(pool, servers) {
  const app = pool.metadata.name;
  return servers.map(({ name, host }) => podOf({ name: `${app}-${name}`, host }, { app }));
}

/** An InferenceModel, InferenceObjective or InferenceModelRewrite of a pool. */
export function poolMember(kind, name, pool, spec = {}) {
  const { namespace: _own, ...poolRef } = backendRef(pool);
  return object(`${ALPHA_GROUP}/v1alpha2`, kind, name, { spec: { poolRef, ...spec } });
}

export function inferenceModel(name, pool, spec = {}) {
  return poolMember("InferenceModel", name, pool, { modelName: name, ...spec });
}

export function llmService(name, poolRef, models) {
  return object(`${ALPHA_GROUP}/v1alpha1`, "LLMService", name, { spec: { poolRef, models } });
}

export function namesPicker(name, failureMode = "FailClose") {
  return { endpointPickerRef: { name, port: { number: 9002 }, failureMode } };
}

/** A picker's Service at port 9002, and an EndpointSlice that leads to `port` on loopback, if that is given. */
export function pickerService(name, port?, { tls = false, host = "127.0.0.1" } = {}) {
  const server = { host, port: port ?? 9002, ready: port !== undefined };
  return service(name, [server], { port: 9002, appProtocol: tls ? undefined : "kubernetes.io/h2c" });
}

export function llmPolicy(target, spec) {
  const { group, kind, name } = backendRef(target);
  const targetRefs = [{ group, kind, name }];
  return object("envoy-backends.dev/v1alpha1", "LLMPolicy", `${name}-llm`, { spec: { targetRefs, ...spec } });
}
