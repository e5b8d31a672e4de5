import { expect } from "chai";
import { conditionsOf, sharedCluster } from "../support/cluster.js";
import { startEchoServer } from "../support/echo-server.js";
import { eventually } from "../support/eventually.js";
import { startGatewayPod } from "../support/gateway-pod.js";
import { httpRoute, routeCrd, staticBackend } from "../support/kube-objects.js";
import { backendRef, gateway, object, rule } from "../support/objects.js";
import { freePortRange, installOverlay } from "../support/service-per-gateway.js";

describe("serve --kube --service-per-gateway", () => {
  const edge = gateway("gateway", [{ port: 80 }]);
  const withSpec = (spec) => ({ ...edge, spec: { ...edge.spec, ...spec } });
  let overlay, shop, bank, range, pod, servers;

  before(async function () {
    const cluster = await sharedCluster(this);
    [overlay, shop, bank] = await Promise.all([
      installOverlay(cluster),
      cluster.namespace("shop"),
      cluster.namespace("bank"),
    ]);
    await cluster.installCrds([routeCrd("TLSRoute")]);
    range = await freePortRange(3);
    servers = await Promise.all([shop, bank].map(({ name }) => startEchoServer({ name })));
    const redirect = { type: "RequestRedirect", requestRedirect: { hostname: "moved.test" } };
    for (const [index, space] of [shop, bank].entries()) {
      const rules = [rule("/", backendRef("web")), { ...rule("/old"), filters: [redirect] }];
      await space.apply(edge, staticBackend("web", servers[index].port), httpRoute("web", rules));
    }
    const args = [
      ...overlay.args,
      ...["--allow-cidr=127.0.0.0/8", `--bound-ports=${range.first}-${range.last}`],
      ...["--allow-gateway-address=198.51.100.0/24", "--allow-gateway-annotation=example.com/*"],
    ];
    pod = await startGatewayPod(cluster, { namespaces: [overlay.home, shop, bank], args });
  });
  after(async () => {
    await pod?.stop();
    await Promise.all((servers ?? []).map((server) => server.close()));
  });

  const serviceOf = (space) => eventually(async () => (await overlay.serviceOf(space, "gateway")) ?? false);
  const untilProgrammed = (space, expected) =>
    space.until(edge, ({ status }) => conditionsOf(status).Programmed === expected);
  const assign = async (space, ip) =>
    overlay.home.setStatus(await serviceOf(space), { loadBalancer: { ingress: [{ ip }] } });

  /** Stands in for kube-proxy: a request to a port of the Gateway's Service goes to that port's target. */
  async function ask(space, port, options = {}) {
    const { targetPort } = (await serviceOf(space)).spec.ports.find((each) => each.port === port);
    return pod.send({ port: targetPort, ...options });
  }

  it("serves two tenants' Gateways on port 80, each through a Service that selects Envoy's Pods", async () => {
    for (const space of [shop, bank]) {
      await eventually(async () => expect((await ask(space, 80)).json().name).to.equal(space.name));
      const { spec } = await serviceOf(space);
      expect(spec.type).to.equal("LoadBalancer");
      expect(spec.selector).to.eql({ "envoy-backends.dev/service-per-gateway": "true" });
      expect(overlay.podLabels).to.include(spec.selector);
    }
    expect(overlay.objects.filter(({ kind }) => kind === "Service")).to.eql([]);
  });

  it("calls a Gateway programmed once its load balancer has an address, and gives it that address", async () => {
    await untilProgrammed(shop, "False AddressNotAssigned");
    await assign(shop, "198.51.100.1");
    const { status } = await untilProgrammed(shop, "True Programmed");
    expect(status.addresses).to.eql([{ type: "IPAddress", value: "198.51.100.1" }]);
    expect((await bank.get(edge)).status.addresses).to.eql([]);
  });

  it("claims the features that need a Service", async () => {
    const gatewayClass = object("gateway.networking.k8s.io/v1", "GatewayClass", "envoy-backends");
    await shop.until(gatewayClass, ({ status }) => {
      expect(status.supportedFeatures).to.deep.include({ name: "GatewayStaticAddresses" });
    });
  });

  it("warns in its log of a TLSRoute that names a Gateway of ours", async () => {
    const spec = { parentRefs: [{ name: "gateway" }] };
    await shop.apply(object("gateway.networking.k8s.io/v1alpha1", "TLSRoute", "calls", { spec }));
    const warning = `TLSRoute is not supported, so Gateway ${shop.name}/gateway is served without it`;
    await eventually(() => expect(pod.serve.stderr).to.include(warning));
  });

  it("shows the listener's port, and never the bound one, in redirects and X-Forwarded-Port", async () => {
    await shop.apply(gateway("gateway", [{ port: 80 }, { port: 8080 }]));
    for (const [port, location] of [
      [80, "http://moved.test/old"],
      [8080, "http://moved.test:8080/old"],
    ]) {
      const headers = { host: "shop.test", "x-forwarded-port": "1" };
      const reply = await eventually(async () => (await ask(shop, port, { headers })).json());
      expect(reply.headers["x-forwarded-port"]).to.equal(`${port}`);
      expect((await ask(shop, port, { path: "/old", headers })).headers.location).to.equal(location);
    }
  });

  it("gives the Service a free address and the allowed annotations, but not another Gateway's address", async () => {
    await bank.apply(withSpec({ addresses: [{ value: "198.51.100.1" }] }));
    await untilProgrammed(bank, "False AddressNotUsable");
    expect((await serviceOf(bank)).spec).not.to.have.property("loadBalancerIP");

    const annotations = { "example.com/team": "bank", "metallb.io/allow-shared-ip": "shop" };
    await bank.apply(withSpec({ addresses: [{ value: "198.51.100.2" }], infrastructure: { annotations } }));
    const { metadata } = await overlay.home.until(
      await serviceOf(bank),
      ({ spec }) => spec.loadBalancerIP === "198.51.100.2",
    );
    expect(metadata.annotations).to.include({ "example.com/team": "bank" });
    expect(metadata.annotations).not.to.have.property("metallb.io/allow-shared-ip");
    await assign(bank, "198.51.100.2");
    await untilProgrammed(bank, "True Programmed");
  });

  it("stops serving a Gateway that has parameters, and keeps its Service and port for when they go", async () => {
    const before = await serviceOf(bank);
    const parametersRef = { group: "example.com", kind: "Parameters", name: "absent" };
    await bank.patch(edge, { spec: { infrastructure: { parametersRef } } });
    await bank.until(edge, ({ status }) => conditionsOf(status).Accepted === "False InvalidParameters");
    await eventually(async () => (await ask(bank, 80).catch(({ code }) => code)) === "ECONNREFUSED");
    await bank.patch(edge, { spec: { infrastructure: { parametersRef: null } } });
    await eventually(async () => (await ask(bank, 80)).json().name === bank.name);
    const after = await serviceOf(bank);
    expect([after.metadata.uid, after.spec]).to.eql([before.metadata.uid, before.spec]);
  });

  it("deletes the Service with its Gateway, and lets the freed port rest though the range is full", async () => {
    await bank.delete(edge);
    await eventually(async () => (await overlay.serviceOf(bank, "gateway")) === undefined);
    await bank.apply(edge);
    const { status } = await untilProgrammed(bank, "False NoResources");
    expect(status.conditions.at(-1).message).to.include("all 3 of Envoy's ports for Gateways are taken");
    expect(await overlay.serviceOf(bank, "gateway")).to.equal(undefined);
    expect((await ask(shop, 80)).json().name).to.equal(shop.name);
    expect(pod.serve.stderr).not.to.include("cannot write");
  });
});
