// Objects that the real API server takes, where those of objects.ts would not do.
import { sliceAddress } from "./api-proxy.js";
import { backend, staticBackend as backendFor, object, route } from "./objects.js";

export const staticBackend = (name, port, host = "127.0.0.1") => backendFor(name, { host, port });

export const aiBackend = (name, secretName, { host, port }) =>
  backend(name, {
    type: "AI",
    ai: {
      llm: {
        provider: { openai: { authToken: { kind: "SecretRef", secretRef: { name: secretName } } } },
        hostOverride: { host, port },
      },
    },
  });

export const secret = (name, values) =>
  object("v1", "Secret", name, {
    data: Object.fromEntries(Object.entries(values).map(([key, text]) => [key, Buffer.from(text).toString("base64")])),
  });

/** On the Gateway `gateway` of its own namespace, unless it is given parents. */
export const httpRoute = (name, rules, parentRefs = [{ name: "gateway" }]) => route(name, rules, { parentRefs });

/** With no kubelet, the status is the test's to write. The finalizer lets a Pod stay terminating. */
export function pod(name, app, podIP, ready = true) {
  const conditions = [{ type: "Ready", status: ready ? "True" : "False" }];
  const fields = {
    spec: { containers: [{ name: "server", image: "model-server" }] },
    status: { phase: "Running", podIP, podIPs: [{ ip: podIP }], conditions },
  };
  return object("v1", "Pod", name, fields, { labels: { app }, finalizers: ["example.com/hold"] });
}

export const service = (name, port) => object("v1", "Service", name, { spec: { ports: [{ name: "grpc", port }] } });

/** What the EndpointSlice controller would write for a Service whose Pod listens on loopback. */
export function endpointSlice(serviceName, port, host = "127.0.0.1") {
  const endpoints = [{ addresses: [sliceAddress(host)], conditions: { ready: true } }];
  const fields = { addressType: "IPv4", ports: [{ name: "grpc", port }], endpoints };
  const labels = { "kubernetes.io/service-name": serviceName };
  return object("discovery.k8s.io/v1", "EndpointSlice", serviceName, fields, { labels });
}

/** A CRD for one of kgateway's policies, which takes any content. */
export function kgatewayCrd(kind) {
  const [group, plural] = ["gateway.kgateway.dev", kind.toLowerCase().replace(/y$/, "ies")];
  const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
  const versions = [{ name: "v1alpha1", served: true, storage: true, schema }];
  const spec = { group, scope: "Namespaced", names: { kind, plural }, versions };
  return object("apiextensions.k8s.io/v1", "CustomResourceDefinition", `${plural}.${group}`, { spec });
}

/** Stands in for Gateway API's CRD of a kind of route, in `v1alpha1`. The shared cluster takes each kind once. */
export function routeCrd(kind) {
  const { spec, ...crd } = kgatewayCrd(kind);
  const [group, plural] = ["gateway.networking.k8s.io", `${kind.toLowerCase()}s`];
  const metadata = { name: `${plural}.${group}`, annotations: { "api-approved.kubernetes.io": "unapproved" } };
  return { ...crd, metadata, spec: { ...spec, group, names: { kind, plural } } };
}
