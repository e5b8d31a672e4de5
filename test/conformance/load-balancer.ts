// A stand-in for a cloud's load balancer: each LoadBalancer Service gets a loopback address, which forwards TCP.
import { connect, createServer } from "node:net";

/** The only address that a Service can ask for. One that asks for another stays pending, as in a cloud. */
export const STATIC_ADDRESS = "127.2.0.1";
/** The load balancer does not have this address, and the overlay does not allow it. */
export const UNUSABLE_ADDRESS = "127.3.0.1";

export function startLoadBalancer(cluster) {
  const slices = new Map();
  cluster.watch("/apis/discovery.k8s.io/v1/endpointslices", (slice, isDeleted) => {
    if (isDeleted) slices.delete(slice.metadata.uid);
    else slices.set(slice.metadata.uid, slice);
  });

  /** By the Service's uid: the address that it has unless it asks for one, and its servers by `ADDRESS:PORT`. */
  const balancers = new Map();
  cluster.watch("/api/v1/services", (service, isDeleted) => {
    const { metadata, spec, status } = service;
    if (spec.type !== "LoadBalancer") return;
    if (!balancers.has(metadata.uid)) {
      const number = balancers.size + 1;
      balancers.set(metadata.uid, { ownAddress: `127.1.${number >> 8}.${number & 255}`, servers: new Map() });
    }
    const balancer = balancers.get(metadata.uid);
    const ip = spec.loadBalancerIP
      ? [STATIC_ADDRESS].find((each) => each === spec.loadBalancerIP)
      : balancer.ownAddress;
    balancer.service = service;
    listenAt(balancer, ip, ip && !isDeleted ? spec.ports.map(({ port }) => port) : [], slices);
    if (isDeleted || status.loadBalancer.ingress?.[0].ip === ip) return;
    const path = `/api/v1/namespaces/${metadata.namespace}/services/${metadata.name}/status`;
    void cluster.call("PATCH", path, { status: { loadBalancer: { ingress: ip ? [{ ip }] : null } } });
  });
}

/** Makes these the ports that a balancer listens on. Connections that are open stay open. */
function listenAt(balancer, ip, ports, slices) {
  const wanted = new Map(ports.map((port) => [`${ip}:${port}`, port]));
  for (const [key, server] of balancer.servers) {
    if (wanted.has(key)) continue;
    server.close();
    balancer.servers.delete(key);
  }
  for (const [key, port] of wanted) {
    if (balancer.servers.has(key)) continue;
    const onConnection = (client) => forward(client, endpointsOf(balancer.service, port, slices));
    balancer.servers.set(key, createServer({ allowHalfOpen: true, noDelay: true }, onConnection).listen(port, ip));
  }
}

/** The ready endpoints behind one port of a Service, as kube-controller-manager has listed them. */
function endpointsOf({ metadata, spec }, servicePort, slices) {
  const { name = "" } = spec.ports.find(({ port }) => port === servicePort);
  return [...slices.values()]
    .filter((slice) => slice.metadata.ownerReferences?.some(({ uid }) => uid === metadata.uid))
    .flatMap(({ ports, endpoints }) => {
      const port = ports?.find((each) => each.name === name)?.port;
      const ready = port ? (endpoints ?? []).filter(({ conditions }) => conditions.ready) : [];
      return ready.map(({ addresses }) => ({ host: addresses[0], port }));
    });
}

let connections = 0;

function forward(client, endpoints) {
  if (endpoints.length === 0) return client.resetAndDestroy();
  const server = connect({ ...endpoints[connections++ % endpoints.length], allowHalfOpen: true, noDelay: true });
  client.on("error", () => server.destroy()).pipe(server);
  server.on("error", () => client.resetAndDestroy()).pipe(client);
}
