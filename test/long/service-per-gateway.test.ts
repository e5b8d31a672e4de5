import { KubeConfig } from "@kubernetes/client-node";
import { expect } from "chai";
import { createTranslator } from "../../lib/index.js";
import { startController, WATCHED_KINDS } from "../../lib/kube/index.js";
import { startApiProxy } from "../support/api-proxy.js";
import { conditionsOf, sharedCluster } from "../support/cluster.js";
import { eventually } from "../support/eventually.js";
import { gateway, object } from "../support/objects.js";
import { installOverlay } from "../support/service-per-gateway.js";

const KINDS = WATCHED_KINDS.filter(({ kind }) => ["GatewayClass", "Gateway", "Service", "ConfigMap"].includes(kind));

describe("Gateways under controllers that a host builds from the public exports", function () {
  this.timeout(120_000);
  let cluster, overlay, space, proxy, controllers;

  before(async function () {
    cluster = await sharedCluster(this);
  });
  beforeEach(async () => {
    [overlay, space] = await Promise.all([installOverlay(cluster), cluster.namespace("tenant")]);
    [proxy, controllers] = [await startApiProxy(cluster), []];
  });
  afterEach(async () => {
    await Promise.all(controllers.map((controller) => controller.close()));
    await proxy.close();
  });

  /** With no Lease, so that all which run write at once. */
  async function start(options, overrides = {}) {
    const kubeConfig = new KubeConfig();
    kubeConfig.loadFromFile(proxy.kubeconfig());
    const translator = createTranslator({ matchGatewayClass: true, ...options });
    const controller = await startController({
      kubeConfig,
      kinds: KINDS,
      namespaces: [overlay.home.name, space.name],
      translate: (objects) => translator.translate(objects),
      publish() {},
      ...overrides,
    });
    controllers.push(controller);
    return controller;
  }
  const ownServices = (settings = {}) => ({
    servicePerGateway: { namespace: overlay.home.name, selector: { app: "envoy" }, type: "ClusterIP", ...settings },
  });
  const edge = (name) => gateway(name, [{}]);
  const untilProgrammed = (name, expected = "True Programmed") =>
    space.until(edge(name), ({ status }) => conditionsOf(status).Programmed === expected);
  async function boundPort(name) {
    await untilProgrammed(name);
    return (await overlay.serviceOf(space, name)).spec.ports[0].targetPort;
  }
  const untilNoService = (name) => eventually(async () => (await overlay.serviceOf(space, name)) === undefined);
  const table = object("v1", "ConfigMap", "envoy-backends-ports");

  it("get a port each from writers that race, and keep it through a restart and the loss of the table", async () => {
    const names = ["a", "b", "c", "d", "e", "f"];
    // Each sees other Gateways, as replicas do whose watches lag.
    const halves = [names.slice(0, 3), names.slice(3)].map((half) => half.map((name) => `${space.name}/${name}`));
    await Promise.all(halves.map((gateways) => start({ ...ownServices(), gateways })));
    await Promise.all(names.map((name) => space.apply(edge(name))));
    const ports = await Promise.all(names.map(boundPort));
    expect(new Set(ports).size).to.equal(names.length);

    await Promise.all(controllers.map((controller) => controller.close()));
    await Promise.all([overlay.home.delete(table), space.delete(edge("a")), space.apply(edge("new"))]);
    await start(ownServices());
    await untilNoService("a");
    expect(ports).not.to.include(await boundPort("new"));
    expect(await Promise.all(names.slice(1).map(boundPort))).to.eql(ports.slice(1));
  });

  it("get a freed port only when its Service has gone and it has rested", async () => {
    await start(ownServices({ portRange: { first: 20_000, last: 20_000 }, restSeconds: 1 }));
    await space.apply(edge("old"));
    await untilProgrammed("old");
    const service = await overlay.serviceOf(space, "old");
    await overlay.home.patch(service, { metadata: { finalizers: ["example.com/load-balancer"] } });
    await space.delete(edge("old"));
    await overlay.home.until(service, ({ metadata }) => metadata.deletionTimestamp !== undefined);
    await space.apply(edge("new"));
    await untilProgrammed("new", "False NoResources");
    expect((await overlay.home.get(table)).data[20_000]).to.equal(`${space.name} ${service.metadata.name} 80`);

    await overlay.home.patch(service, { metadata: { finalizers: null } });
    expect(await boundPort("new")).to.equal(20_000);
  });

  it("keep their Service while they wait for their own old port, at the end of the range", async () => {
    await start(ownServices({ portRange: { first: 20_000, last: 20_000 }, restSeconds: 1 }));
    await space.apply(edge("moving"));
    await untilProgrammed("moving");
    const service = await overlay.serviceOf(space, "moving");
    const { spec } = edge("moving");
    await space.apply({ ...edge("moving"), spec: { ...spec, listeners: [{ ...spec.listeners[0], port: 8080 }] } });
    const moved = await overlay.home.until(service, ({ spec: { ports } }) => {
      expect(ports.map(({ port, targetPort }) => [port, targetPort])).to.eql([[8080, 20_000]]);
    });
    expect(moved.metadata.uid).to.equal(service.metadata.uid);
  });

  it("give up their load balancer once the operator no longer allows their address", async () => {
    const first = await start(ownServices({ type: "LoadBalancer", addressCidrs: ["198.51.100.0/24"] }));
    await space.apply({ ...edge("a"), spec: { ...edge("a").spec, addresses: [{ value: "198.51.100.1" }] } });
    await untilProgrammed("a", "False AddressNotAssigned");
    await first.close();
    await start(ownServices({ type: "LoadBalancer" }));
    await untilProgrammed("a", "False AddressNotUsable");
    const { spec } = await overlay.home.until(
      await overlay.serviceOf(space, "a"),
      ({ spec }) => spec.type === "ClusterIP",
    );
    expect(spec).not.to.have.property("loadBalancerIP");
  });

  it("get the last port of the largest table", async () => {
    const entry = `${"n".repeat(63)} ${"s".repeat(63)} 65535 freed ${Math.floor(Date.now() / 1000)}`;
    const data = Object.fromEntries(Array.from({ length: 4999 }, (_, index) => [20_000 + index, entry]));
    await overlay.home.apply({ ...table, data });
    await start(ownServices());
    await space.apply(edge("a"));
    expect(await boundPort("a")).to.equal(24_999);
  });

  it("say why the API server refuses their Service", async () => {
    const body = JSON.stringify({ message: "exceeded quota: load-balancers" });
    proxy.answers = ({ method, url }) => method === "PATCH" && url.includes("/services/") && { status: 403, body };
    await start(ownServices());
    await space.apply(edge("a"));
    const { status } = await untilProgrammed("a", "False NoResources");
    expect(status.conditions.at(-1).message).to.equal("exceeded quota: load-balancers");
    const [{ involvedObject }] = await space.list("v1", "Event");
    expect(involvedObject).to.include({ kind: "Gateway", name: "a" });
  });

  it("lose their Service to another controller or to sharing, but not to a missing class or a lagging watch", async () => {
    const names = ["moved", "classless", "unseen"];
    const first = await start(ownServices());
    await space.apply(...names.map(edge));
    await Promise.all(names.map(boundPort));
    await first.close();

    const theirs = object("gateway.networking.k8s.io/v1", "GatewayClass", space.name, {
      spec: { controllerName: "example.com/other" },
    });
    await space.apply(theirs);
    await space.patch(edge("moved"), { spec: { gatewayClassName: space.name } });
    await space.patch(edge("classless"), { spec: { gatewayClassName: "absent" } });
    await space.patch(edge("unseen"), { metadata: { labels: { unseen: "true" } } });
    const kinds = KINDS.map((each) => (each.kind === "Gateway" ? { ...each, labelSelector: "!unseen" } : each));
    const lagging = await start(ownServices(), { kinds });
    await untilNoService("moved");
    await eventually(() => proxy.calls.some(({ url, text }) => url.includes("name%3Dunseen") && text !== ""));
    await lagging.close();
    expect(proxy.writes().filter(({ method }) => method === "DELETE")).to.have.length(1);

    await start({});
    await untilNoService("unseen");
    expect(await overlay.serviceOf(space, "classless")).to.be.an("object");
    await space.delete(theirs);
  });
});
