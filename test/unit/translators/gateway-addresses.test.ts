import { expect } from "chai";
import { createTranslator, translate } from "../../../lib/index.js";
import { allocatePorts, readPortTable, writePortTable } from "../../../translators/gateway-api/address/port-table.js";
import { gateway, object, route } from "../../support/objects.js";
import { reasons, statusOf } from "../../support/statuses.js";

const GATEWAY_API = "gateway.networking.k8s.io/v1";
const OURS = { controllerName: "envoy-backends.dev/controller" };
const gatewayClass = (spec = {}) =>
  object(GATEWAY_API, "GatewayClass", "envoy-backends", { spec: { ...OURS, ...spec } });
const parametersRef = { group: "example.com", kind: "Parameters", name: "absent" };
const ip = (value) => ({ type: "IPAddress", value });

function gatewayWith(name, spec = {}, metadata = {}) {
  const plain = gateway(name, spec.listeners ?? [{}], { uid: `uid-of-${name.replace("/", "-")}`, ...metadata });
  return { ...plain, spec: { ...spec, ...plain.spec } };
}

describe("Gateways that share a Service", () => {
  const options = { gatewayService: { namespace: "edge", name: "envoy" } };
  const statusBehind = (name, fields, spec?) =>
    statusOf([gatewayWith("gateway", spec), object("v1", "Service", name, fields)], "Gateway", "gateway", options);
  const spec = { type: "LoadBalancer", clusterIPs: ["10.0.0.1"] };
  const status = { loadBalancer: { ingress: [{ ip: "192.0.2.1" }, { hostname: "lb.test" }] } };

  it("have its load balancer's addresses, and none while that is pending", () => {
    const addresses = [ip("192.0.2.1"), { type: "Hostname", value: "lb.test" }];
    expect(statusBehind("edge/envoy", { spec, status }).addresses).to.eql(addresses);
    expect(statusBehind("edge/envoy", { spec }).addresses).to.eql([]);
  });

  it("have the cluster address of any other Service, unless it is headless or gone", () => {
    const addressesAt = (name, address) => statusBehind(name, { spec: { clusterIPs: [address] } }).addresses;
    expect(addressesAt("edge/envoy", "10.0.0.1")).to.eql([ip("10.0.0.1")]);
    expect(addressesAt("edge/envoy", "None")).to.eql([]);
    expect(addressesAt("other/envoy", "10.0.0.1")).to.eql([]);
  });

  it("are not programmed if they ask for an address that it lacks, but are still served", () => {
    const asking = (address, fields = { spec, status }) =>
      reasons(statusBehind("edge/envoy", fields, { addresses: [address] })).Programmed;
    expect([ip("192.0.2.1"), { type: "Hostname" }].map((each) => asking(each))).to.eql(["Programmed", "Programmed"]);
    expect(asking(ip("192.0.2.2"))).to.equal("!AddressNotUsable");
    expect(asking({ type: "IPAddress" }, { spec })).to.equal("!AddressNotAssigned");
    const { listeners, diagnostics } = translate([gatewayWith("gateway", { addresses: [ip("192.0.2.2")] })]);
    expect([listeners.length, diagnostics.map(({ severity }) => severity)]).to.eql([1, ["warning"]]);
  });

  it("are told of the flag that keeps them apart when they conflict", () => {
    const messageOf = (options) =>
      translate([gatewayClass(), gateway("a", [{}]), gateway("b", [{}])], options).diagnostics[0].message;
    expect(messageOf({})).to.match(/ --gateway$/);
    expect(messageOf({ matchGatewayClass: true })).to.match(/ --service-per-gateway$/);
  });
});

describe("parameters", () => {
  it("keep a Gateway of our class from being accepted, but not from being served on the shared Service", () => {
    const objects = [gatewayClass(), gatewayWith("a", { infrastructure: { parametersRef } })];
    const status = statusOf(objects, "Gateway", "a", { matchGatewayClass: true });
    expect(reasons(status)).to.eql({ Accepted: "!InvalidParameters", Programmed: "Programmed" });
    expect(translate(objects, { matchGatewayClass: true }).listeners).to.have.length(1);
  });

  it("only draw a warning where a Gateway's class does not matter", () => {
    const { listeners, diagnostics } = translate([gatewayWith("a", { infrastructure: { parametersRef } })]);
    expect([listeners.length, diagnostics.map(({ code }) => code)]).to.eql([1, ["IgnoredField"]]);
  });

  it("keep a GatewayClass from being accepted, and spare its Gateways", () => {
    const objects = [gatewayClass({ parametersRef }), gatewayWith("a")];
    expect(reasons(statusOf(objects, "GatewayClass", "envoy-backends"))).to.eql({ Accepted: "!InvalidParameters" });
    expect(translate(objects, { matchGatewayClass: true }).listeners).to.have.length(1);
  });
});

const SETTINGS = { namespace: "home", selector: { app: "envoy" }, addressCidrs: ["192.0.2.0/24", "2001:db8::/64"] };

describe("a GatewayClass's features", () => {
  const featuresUnder = (options) =>
    statusOf([gatewayClass()], "GatewayClass", "envoy-backends", options).supportedFeatures.map(({ name }) => name);
  function beyondShared(options) {
    const shared = featuresUnder({});
    return featuresUnder(options).filter((name) => !shared.includes(name));
  }

  it("are in order, and are the 3 core and 36 extended ones", () => {
    const all = featuresUnder({ servicePerGateway: SETTINGS });
    expect(all).to.eql(all.toSorted()).and.to.have.length(39);
  });

  it("include those of addresses only where the whole class has them", () => {
    expect(beyondShared({ servicePerGateway: SETTINGS })).to.eql(["GatewayAddressEmpty", "GatewayStaticAddresses"]);
    expect(beyondShared({ servicePerGateway: { ...SETTINGS, addressCidrs: [] } })).to.eql(["GatewayAddressEmpty"]);
    expect(beyondShared({ servicePerGateway: SETTINGS, gateways: ["default/a"] })).to.eql([]);
  });
});

/** Plays the controller and a load balancer, which grants any address that it is asked for. Services are never deleted. */
function createCluster(settings = {}) {
  const translator = createTranslator({ servicePerGateway: { ...SETTINGS, ...settings } });
  const services = new Map();
  let data = {};
  let now = 1000;
  const translateWith = (objects) =>
    translator.translate([
      ...objects,
      ...services.values(),
      object("v1", "ConfigMap", "home/envoy-backends-ports", { data }),
    ]);
  function step(...objects) {
    const result = translateWith(objects);
    data = writePortTable(allocatePorts(readPortTable(data, result.boundPorts.targets), result.boundPorts, now));
    for (const service of result.kubernetes) {
      const { loadBalancerIP, ports } = service.spec;
      const ingress = [{ ip: loadBalancerIP ?? `203.0.113.${ports[0].targetPort % 100 || 0}` }];
      services.set(service.metadata.name, { ...service, status: { loadBalancer: { ingress } } });
    }
    const status = (name) => result.statuses.find((each) => each.kind === "Gateway" && each.name === name).status;
    const service = (name) =>
      result.kubernetes.find(({ metadata }) =>
        metadata.annotations["envoy-backends.dev/gateway"].includes(`/${name}/`),
      );
    return { ...result, status, service };
  }
  return {
    step,
    settle: (...objects) => [1, 2, 3].map(() => step(...objects)).at(-1),
    wait(seconds) {
      now += seconds;
    },
  };
}

describe("a Service for each Gateway", () => {
  it("binds no port until the table has given one, and is programmed only with its Service", () => {
    const cluster = createCluster();
    const stages = [1, 2, 3].map(() => cluster.step(gatewayWith("a")));
    expect(stages.map(({ listeners }) => listeners.map(({ name }) => name))).to.eql([
      [],
      ["listener_20000"],
      ["listener_20000"],
    ]);
    expect(stages.map(({ status }) => reasons(status("a")).Programmed)).to.eql(["!Pending", "!Pending", "Programmed"]);
    expect(reasons(stages[0].status("a").listeners[0])).to.include({ Accepted: "Accepted", Programmed: "!Pending" });
    expect(stages[0].usedConfigMaps).to.eql(["home/envoy-backends-ports"]);
  });

  it("uses a resting port again only once the table has given it back", () => {
    const { service, namespace } = createCluster().step(gatewayWith("a")).boundPorts.claims[0];
    const listenersUnder = (entry) => {
      const table = object("v1", "ConfigMap", "home/envoy-backends-ports", { data: { 20007: entry } });
      return translate([gatewayWith("a"), table], { servicePerGateway: SETTINGS }).listeners.map(({ name }) => name);
    };
    expect(listenersUnder(`${namespace} ${service} 80 freed 1000`)).to.eql([]);
    expect(listenersUnder(`${namespace} ${service} 80`)).to.eql(["listener_20007"]);
  });

  it("judges conflicts within a Gateway, and lets no listener choose its bound port", () => {
    const clashing = gatewayWith("c", {
      listeners: [{}, { protocol: "HTTPS", tls: { certificateRefs: [{ name: "x" }] } }],
    });
    const forger = gatewayWith("b", { listeners: [{}, { port: 20_000, hostname: "a.test" }] });
    const { status, service, routes } = createCluster().settle(
      ...[gatewayWith("a"), forger, clashing],
      route("forged", [{}], { parentRefs: [{ name: "b" }] }),
    );
    const conflicts = ["a", "b", "c"].map((name) => reasons(status(name).listeners[0]).Conflicted);
    expect(conflicts).to.eql(["!NoConflicts", "!NoConflicts", "ProtocolConflict"]);
    const targets = ["a", "b"].map((name) => service(name).spec.ports.map(({ targetPort }) => targetPort));
    expect(targets).to.eql([[20_000], [20_001, 20_002]]);
    const withRoutes = routes.filter(({ virtualHosts }) => virtualHosts.some(({ routes }) => routes.length > 0));
    expect(withRoutes.map(({ name }) => name)).to.eql(["http_20001", "http_20002"]);
  });

  it("takes no notice of a Service or a table that a tenant has made to look like ours", () => {
    const real = createCluster().settle(gatewayWith("shop/a")).service("a");
    const ports = [{ port: 80, targetPort: 9090 }];
    const copy = { ...real, metadata: { ...real.metadata, namespace: "shop" }, spec: { ...real.spec, ports } };
    const table = object("v1", "ConfigMap", "shop/envoy-backends-ports", {
      data: { 9090: `shop ${real.metadata.name} 80` },
    });
    expect(createCluster().settle(gatewayWith("shop/a"), copy, table).service("a")).to.eql(real);
  });

  it("gives namesakes and look-alikes Services of their own, with valid names", () => {
    const long = `${"x".repeat(200)}.y`;
    const gateways = ["a-b/c", "a/b-c", `a/${long}1`, `a/${long}2`].map((name) =>
      gatewayWith(name, {}, { uid: "same" }),
    );
    const cluster = createCluster();
    const services = [...cluster.settle(...gateways).kubernetes, cluster.settle(gatewayWith("a-b/c")).service("c")];
    expect(new Set(services.map(({ metadata }) => metadata.name)).size).to.equal(5);
    expect(new Set(services.map(({ spec }) => spec.ports[0].targetPort)).size).to.equal(5);
    expect(translate(services).diagnostics).to.eql([]);
  });

  it("says which limit a listener has met, and serves the other listeners and namespaces", () => {
    const cluster = createCluster({ portRange: { first: 100, last: 102 }, portsPerNamespace: 2 });
    const greedy = gatewayWith("a/greedy", { listeners: [{ port: 1 }, { port: 2 }, { port: 3 }] });
    const { status, diagnostics, listeners } = cluster.settle(greedy, gatewayWith("b/next"), gatewayWith("c/late"));
    const programmed = ["greedy", "next", "late"].map((name) => reasons(status(name)).Programmed);
    expect(programmed).to.eql(["!NoResources", "Programmed", "!NoResources"]);
    expect(listeners).to.have.length(3);
    expect(diagnostics.map(({ code, field, message }) => `${code} ${field} ${message.split(";")[0]}`)).to.eql([
      "TooLarge spec.listeners[2].port the Gateways of this namespace have all 2 ports that a namespace may",
      "TooLarge spec.listeners[0].port all 3 of Envoy's ports for Gateways are taken",
    ]);
  });

  for (const limit of [{ portsPerNamespace: 1 }, { portRange: { first: 20_000, last: 20_000 } }]) {
    it(`lets a Gateway move its only port once the old one has rested, under ${JSON.stringify(limit)}`, () => {
      const cluster = createCluster(limit);
      const moved = gatewayWith("a", { listeners: [{ port: 8080 }] });
      cluster.settle(gatewayWith("a"));
      expect(reasons(cluster.settle(moved).status("a")).Programmed).to.equal("!NoResources");
      cluster.wait(3600);
      const { status, service } = cluster.settle(moved);
      expect(reasons(status("a")).Programmed).to.equal("Programmed");
      expect(service("a").spec.ports.map(({ port }) => port)).to.eql([8080]);
    });
  }

  it("passes on only the labels and annotations that the operator allows, and never ours or the operator's", () => {
    const keys = ["team", "lb/scheme", "envoy-backends.dev/gateway", "app.kubernetes.io/managed-by"];
    const given = Object.fromEntries(keys.map((key) => [key, "mine"]));
    const mine = (settings) => {
      const objects = [gatewayWith("a", { infrastructure: { labels: given, annotations: given } })];
      const { service, diagnostics } = createCluster(settings).settle(...objects);
      const { labels, annotations } = service("a").metadata;
      return [...[labels, annotations].map((map) => keys.filter((key) => map[key] === "mine")), diagnostics.length];
    };
    expect(mine({})).to.eql([[], [], 8]);
    expect(mine({ allowedLabels: ["team"], allowedAnnotations: ["lb/*"] })).to.eql([["team"], ["lb/scheme"], 6]);
    expect(mine({ allowedAnnotations: ["*"], annotations: { "lb/scheme": "internal" } })).to.eql([[], ["team"], 7]);
  });

  it("refuses settings that would select any Pod, or that the table cannot hold", () => {
    const bad = [
      { selector: {} },
      { portRange: { first: 1, last: 5001 } },
      { restSeconds: 0 },
      { addressCidrs: ["x"] },
    ];
    for (const settings of [...bad, { allowedLabels: ["a*b"] }, { namespace: "" }]) {
      expect(() => createCluster(settings), JSON.stringify(settings)).to.throw(RangeError);
    }
    expect(() => translate([], { servicePerGateway: SETTINGS, ports: { 80: 8080 } })).to.throw(RangeError);
  });
});

describe("a Gateway's own addresses", () => {
  const asking = (name, values, metadata?) => gatewayWith(name, { addresses: values.map(ip) }, metadata);

  it("go from an unsupported type, by way of an unusable address, to a usable one", () => {
    const cluster = createCluster();
    const addresses = [{ type: "test/fake", value: "fake" }, ip("198.51.100.1"), ip("192.0.2.1")];
    const stages = [0, 1, 2].map((from) => cluster.settle(gatewayWith("a", { addresses: addresses.slice(from) })));
    expect(stages.map(({ status }) => reasons(status("a")))).to.eql([
      { Accepted: "!UnsupportedAddress", Programmed: "!Invalid" },
      { Accepted: "Accepted", Programmed: "!AddressNotUsable" },
      { Accepted: "Accepted", Programmed: "Programmed" },
    ]);
    expect(stages.map(({ kubernetes }) => kubernetes.length)).to.eql([0, 0, 1]);
    expect(stages[2].status("a").addresses).to.eql([ip("192.0.2.1")]);
  });

  it("may be left to the load balancer, and by default must be", () => {
    const { status } = createCluster({ addressCidrs: [] }).settle(asking("a", [undefined]), asking("b", ["192.0.2.1"]));
    expect([status("a").addresses, reasons(status("a")).Programmed]).to.eql([[ip("203.0.113.0")], "Programmed"]);
    expect(reasons(status("b")).Programmed).to.equal("!AddressNotUsable");
  });

  it("stay with the Gateway that has them, even against an older one that spells them otherwise", () => {
    const cluster = createCluster();
    const older = (values) => asking("older", values, { creationTimestamp: "2020-01-01T00:00:00Z" });
    cluster.settle(older(["192.0.2.1"]), asking("a", ["2001:db8::1"]));
    const { status, service } = cluster.settle(older(["2001:DB8:0::1"]), asking("a", ["2001:db8::1"]));
    expect(["older", "a"].map((name) => reasons(status(name)).Programmed)).to.eql(["!AddressNotUsable", "Programmed"]);
    expect(["older", "a"].map((name) => service(name).spec.loadBalancerIP)).to.eql(["192.0.2.1", "2001:db8::1"]);
  });

  it("go to one of two Gateways that ask at once", () => {
    const { kubernetes } = createCluster().settle(asking("a", ["192.0.2.1"]), asking("b", ["192.0.2.1"]));
    expect(kubernetes.map(({ metadata }) => metadata.name)).to.have.length(1);
  });

  it("are taken away, and not replaced, once the operator no longer allows them", () => {
    const gateway = asking("a", ["192.0.2.1"]);
    const live = createCluster().settle(gateway).service("a");
    const { kubernetes } = translate([gateway, live], { servicePerGateway: { ...SETTINGS, addressCidrs: [] } });
    expect(kubernetes[0].spec).to.eql({ type: "ClusterIP", selector: SETTINGS.selector, ports: live.spec.ports });
  });

  it("may be several on a ClusterIP Service, and only one on a load balancer", () => {
    const both = ["192.0.2.1", "192.0.2.2"];
    const { status, service } = createCluster({ type: "ClusterIP" }).settle(asking("a", both));
    expect([service("a").spec.externalIPs, status("a").addresses]).to.eql([both, both.map(ip)]);
    expect(createCluster().settle(asking("a", both)).diagnostics[0].field).to.equal("spec.addresses[1]");
  });
});
