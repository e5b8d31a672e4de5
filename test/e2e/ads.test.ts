import { readFileSync } from "node:fs";
import { create } from "@bufbuild/protobuf";
import { expect } from "chai";
import { ClusterSchema } from "../../lib/envoy.js";
import { translate } from "../../lib/index.js";
import { startDataPlane } from "../../lib/serve/data-plane.js";
import { startEchoServer } from "../support/echo-server.js";
import { startEnvoy } from "../support/envoy.js";
import { eventually } from "../support/eventually.js";
import { startGateway } from "../support/gateway.js";
import { freePort, send } from "../support/http.js";
import {
  backendRef,
  gateway as gatewayObject,
  object,
  route,
  routeTo,
  service,
  staticBackend,
} from "../support/objects.js";
import { steadyTraffic } from "../support/steady-traffic.js";

/** A plugin with bugs, as nothing built in gives config that Envoy refuses. */
const faulty = {
  group: "example.com",
  kind: "Faulty",
  resolve: ({ spec }) => spec,
  emit: ({ secret }) => ({
    clusters: secret
      ? [create(ClusterSchema, { name: "faulty", altStatName: secret, connectTimeout: { seconds: 0n } })]
      : [],
  }),
  route: () => ({ cluster: "" }),
};

describe("delta ADS with Envoy", () => {
  let gateway;
  let servers;

  before(async () => {
    servers = await Promise.all(["a", "b"].map((name) => startEchoServer({ name })));
    const translate = { dnsLookupFamily: "V4_ONLY", plugins: [faulty] };
    gateway = await startGateway([], { translate, clusterLingerMs: 300 });
  });
  after(() => Promise.all([gateway?.stop(), ...servers.map((server) => server.close())]));

  const all = (target) => route("all", [{ backendRefs: [backendRef(target, { port: 80 })] }]);
  const nameAt = async (path = "/") => {
    const { status, headers } = await gateway.send({ path });
    return headers["x-echo"] ?? status;
  };

  /** Each step has a cluster of a new name. Those that need DNS or EDS take a while to warm. */
  function step(index) {
    const [name, server] = [`step-${index}`, servers[index % 2]];
    const host = index % 3 === 0 ? "localhost" : server.host;
    const objects = index % 3 === 2 ? service(name, [server]) : [staticBackend(name, { host, port: server.port })];
    return [...objects, all(objects[0])];
  }

  it("fails no request while a route moves from cluster to cluster, and then removes the old ones", async () => {
    await gateway.update(step(0));
    const traffic = steadyTraffic(nameAt);
    for (let index = 1; index <= 30; index++) await gateway.update(step(index));
    // And faster than Envoy can answer.
    for (let index = 31; index < 90; index++) gateway.publish(step(index));
    await gateway.update(step(91));
    expect(await traffic.stop()).to.have.all.keys("a", "b");
    await eventually(async () => {
      const names = new Set((await gateway.envoy.admin("/clusters")).match(/^\w+_step-\d+/gm));
      expect(names).to.have.all.keys("backend_default_step-91");
    });
    expect(await gateway.envoy.stat("listener_manager.listener_modified")).to.equal(0);
  });

  it("keeps a cluster that comes back before it was removed", async () => {
    await gateway.update(step(1));
    await gateway.update([...step(4), staticBackend("marker", servers[0])]);
    await gateway.update(step(1));
    await eventually(async () => !(await gateway.envoy.admin("/clusters")).includes("marker"));
    expect(await nameAt()).to.equal("b");
  });

  it("sends a changed EDS cluster its endpoints again, so that it does not wait for them", async () => {
    const objects = (appProtocol) => [...service("eds", [servers[0]], { appProtocol }), all(service("eds", [])[0])];
    await gateway.update(objects("http"));
    await gateway.update(objects("kubernetes.io/h2c"));
    await gateway.update(objects("http"));
    expect(await nameAt()).to.equal("a");
    expect(await gateway.envoy.stat("kube_default_eds_80.init_fetch_timeout")).to.equal(0);
  });

  it("traces a rejected cluster to its object, prints no dump of it, and gets the others through", async () => {
    const web = staticBackend("web", servers[0]);
    const bad = object("example.com/v1", "Faulty", "bad", { spec: { secret: "hunter2" } });
    const rejection = await gateway.update([web, routeTo(web), bad]).catch((error) => error);
    expect(rejection).to.deep.include({ type: "clusters", resource: "faulty", objects: ["Faulty default/bad"] });
    expect(rejection.reason).to.contain("ConnectTimeout: value must be greater than 0s").and.not.contain("hunter2");
    expect(await nameAt("/web")).to.equal("a");
  });

  it("traces a rejected route table to the route that changed", async () => {
    const web = staticBackend("web", servers[0]);
    const objects = [web, routeTo(web)];
    await gateway.update(objects);
    const bad = object("example.com/v1", "Faulty", "bad", { spec: {} });
    const rejection = await gateway.update([...objects, bad, routeTo(bad)]).catch((error) => error);
    expect(rejection).to.deep.include({ type: "routes", objects: ["HTTPRoute default/bad"] });
    expect(rejection.reason).to.contain("Cluster").and.not.contain("backend_default_web_0");
    expect(await nameAt("/web")).to.equal("a");
  });

  it("prints no part of a dump that Envoy has cut short", async () => {
    const requestHeaderModifier = { set: [{ name: "authorization", value: "hunter2".repeat(580) }] };
    const bad = object("example.com/v1", "Faulty", "bad", { spec: {} });
    const long = routeTo(bad, { filters: [{ type: "RequestHeaderModifier", requestHeaderModifier }] });
    const rejection = await gateway.update([bad, long]).catch((error) => error);
    expect(rejection.reason).to.contain("cut off").and.not.contain("hunter2");
  });

  it("adds and removes a listener", async () => {
    const port = await freePort();
    const web = staticBackend("web", servers[1]);
    const second = [
      gatewayObject("second", [{ port }]),
      route("second", all(web).spec.rules, { parentRefs: [{ name: "second" }] }),
    ];
    await gateway.update([web, ...second]);
    expect((await send({ port })).status).to.equal(200);
    await gateway.update([web]);
    await eventually(async () => expect(await send({ port }).catch(({ code }) => code)).to.equal("ECONNREFUSED"));
  });

  it("brings Envoy up to date after the server has restarted", async () => {
    const port = await freePort();
    const translation = (index) =>
      translate([gatewayObject("gateway", [{ port }]), ...step(index)], { listenAddress: "127.0.0.1" });
    const holder = await startDataPlane();
    const options = { socketDir: `${holder.folder}/inner`, clusterLingerMs: 0 };
    let plane = await startDataPlane(options);
    plane.publish(translation(1));
    const envoy = await startEnvoy(JSON.parse(readFileSync(plane.bootstrapFile, "utf8")));
    try {
      await plane.close();
      expect((await send({ port })).json().name).to.equal("b");
      plane = await startDataPlane(options);
      plane.publish(translation(2));
      await eventually(async () => (await send({ port })).json().name === "a");
      await eventually(async () => !(await envoy.admin("/clusters")).includes("step-1"));
    } finally {
      await Promise.all([envoy.stop(), plane.close()]);
      await holder.close();
    }
  });
});
