const GATEWAY_API = "gateway.networking.k8s.io/v1";

/** `name` may be `namespace/name`. */
export function object(apiVersion, kind, name, fields = {}, metadata = {}) {
  const [last, namespace] = name.split("/").reverse();
  return { apiVersion, kind, metadata: { name: last, ...(namespace && { namespace }), ...metadata }, ...fields };
}

export function backend(name, spec, metadata) {
  return object("gateway.kgateway.dev/v1alpha1", "Backend", name, { spec }, metadata);
}

/** A Static Backend for servers, or anything else with a host and a port. */
export function staticBackend(name, servers, { appProtocol, ...metadata } = {}) {
  const hosts = [servers].flat().map(({ host, port, insecureSkipVerify }) => ({
    host,
    port,
    ...(insecureSkipVerify && { insecureSkipVerify }),
  }));
  return backend(name, { type: "Static", static: { hosts, ...(appProtocol && { appProtocol }) } }, metadata);
}

export function secret(name, stringData) {
  return object("v1", "Secret", name, { stringData });
}

export function gateway(name, listeners, metadata) {
  const spec = {
    gatewayClassName: "envoy-backends",
    listeners: listeners.map((listener, index) => ({ name: `l${index}`, protocol: "HTTP", port: 80, ...listener })),
  };
  return object(GATEWAY_API, "Gateway", name, { spec }, metadata);
}

/** An HTTPRoute on the Gateway `default/gateway`, unless `spec` says otherwise. */
export function route(name, rules, spec = {}, metadata = {}) {
  const parentRefs = [{ name: "gateway", namespace: "default" }];
  return object(GATEWAY_API, "HTTPRoute", name, { spec: { parentRefs, rules, ...spec } }, metadata);
}

/** A backendRef to an object, or to the Backend of a name. */
export function backendRef(target, more = {}) {
  const { apiVersion, kind, metadata } = typeof target === "string" ? backend(target) : target;
  return { group: apiVersion.includes("/") ? apiVersion.split("/")[0] : "", kind, ...pick(metadata), ...more };
}

/** An HTTPRoute's rule for a path prefix. */
export function rule(path, ...backendRefs) {
  return { matches: [{ path: { value: path } }], backendRefs };
}

/** A route, named after its target, that sends `/<name>` and all below it there. */
export function routeTo(target, more = {}) {
  const { name } = target.metadata;
  return route(name, [{ ...rule(`/${name}`, backendRef(target)), ...more }]);
}

export function referenceGrant(name, from, to) {
  return object("gateway.networking.k8s.io/v1beta1", "ReferenceGrant", name, { spec: { from: [from], to: [to] } });
}

/** A Service with the one port 80, and an EndpointSlice for each server. */
export function service(name, servers, port = {}) {
  const own = object("v1", "Service", name, { spec: { ports: [{ name: "main", port: 80, ...port }] } });
  const labels = { "kubernetes.io/service-name": own.metadata.name };
  const slices = servers.map(({ host, port, ready = true }, index) => {
    const endpoints = [{ addresses: [host], conditions: { ready } }];
    const fields = { addressType: "IPv4", ports: [{ name: "main", port }], endpoints };
    return object("discovery.k8s.io/v1", "EndpointSlice", `${name}-${index}`, fields, { labels });
  });
  return [own, ...slices];
}

export function tlsPolicy(name, target, validation, metadata) {
  const { group, kind, name: targetName } = backendRef(target);
  const spec = { targetRefs: [{ group, kind, name: targetName }], validation };
  return object(GATEWAY_API, "BackendTLSPolicy", name, { spec }, metadata);
}

function pick({ name, namespace }) {
  return { name, ...(namespace && { namespace }) };
}
