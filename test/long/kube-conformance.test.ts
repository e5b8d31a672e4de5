import { expect } from "chai";
import { createAuthority } from "../support/certificates.js";
import { conditionsOf, sharedCluster } from "../support/cluster.js";
import { eventually } from "../support/eventually.js";
import { startGatewayPod } from "../support/gateway-pod.js";
import { freePort } from "../support/http.js";
import { endpointSlice, httpRoute, pod, service } from "../support/kube-objects.js";
import { describeWithAddresses } from "../support/loopback.js";
import { startModelServers } from "../support/model-server.js";
import { backendRef, gateway, rule } from "../support/objects.js";
import { namesPicker, v1Pool } from "../support/pools.js";
import { startSteeredPicker } from "../support/steered-picker.js";

const SOUND = { Accepted: "True Accepted", ResolvedRefs: "True ResolvedRefs" };

describeWithAddresses("serve --kube, by the inference extension's conformance tests", () => {
  let space, gatewayPod, certificate, primary, secondary;
  const ports = {};
  const running = [];

  before(async function () {
    const cluster = await sharedCluster(this);
    space = await cluster.namespace("conformance");
    for (const name of ["gateway", "other"]) {
      ports[name] = await freePort();
      await space.apply(gateway(name, [{ port: ports[name] }]));
    }
    certificate = createAuthority().issue("picker");
    primary = await deployPool("primary");
    secondary = await deployPool("secondary");
    gatewayPod = await startGatewayPod(cluster, { namespaces: [space], args: ["--allow-cidr=127.0.0.1/32"] });
  });
  after(async () => {
    await gatewayPod?.stop();
    await Promise.all(running.map((server) => server.close()));
  });

  /** A pool of three Pods, each with `ranks` ports, and a picker of its own. */
  async function deployPool(name, { ranks = 1, failureMode = "FailClose", appProtocol } = {}) {
    const options = { prefix: name, http2: appProtocol === "kubernetes.io/h2c" };
    const byRank = [];
    while (byRank.length < ranks) byRank.push(await startModelServers(3, options));
    const servers = byRank.flat();
    const picker = await startSteeredPicker(name, certificate, addresses(servers));
    running.push(picker, ...servers);
    const spec = { ...namesPicker(`${name}-picker`, failureMode), appProtocol };
    const pool = v1Pool(
      name,
      byRank.map(([{ port }]) => port),
      spec,
    );
    const pods = byRank[0].map((server) => pod(server.name, name, server.host));
    await space.apply(...pods, service(`${name}-picker`, 9002), endpointSlice(`${name}-picker`, picker.port), pool);
    return { pool, servers, picker };
  }

  const addresses = (servers) => servers.map(({ address }) => address);
  const ask = (path, { via = "gateway", select = [] } = {}) =>
    gatewayPod.send({
      port: ports[via],
      path,
      body: { model: "llm", prompt: "hello" },
      headers: select.length > 0 ? { "x-select": addresses(select).join() } : {},
    });
  const untilStatus = (status, path, options?) =>
    eventually(async () => {
      const response = await ask(path, options);
      expect(response.status).to.equal(status);
      return response;
    });
  const untilParents = (object, expected) =>
    space.until(object, ({ status }) => {
      const parents = Object.fromEntries(status.parents.map((entry) => [entry.parentRef.name, conditionsOf(entry)]));
      expect(parents).to.deep.equal(expected);
    });

  async function routeTo(name, ...backendRefs) {
    const route = httpRoute(name, [rule(`/${name}`, ...backendRefs)]);
    await space.apply(route);
    return route;
  }

  /** The headers of `count` replies, asked for ten at a time. */
  async function sample(count, path, options?) {
    const replies = [];
    while (replies.length < count)
      replies.push(...(await Promise.all(Array.from({ length: 10 }, () => ask(path, options)))));
    expect(replies.map(({ status }) => status).filter((status) => status !== 200)).to.deep.equal([]);
    return replies.map(({ headers }) => headers);
  }

  async function expectToReachOnly(select, path) {
    const served = new Set((await sample(100, path, { select })).map((headers) => headers["x-served"]));
    expect([...served]).to.have.members(addresses(select));
  }

  it("InferencePoolAccepted", async () => {
    await routeTo("primary", backendRef(primary.pool));
    const { status } = await untilParents(primary.pool, { gateway: SOUND });
    expect(status.parents[0].controllerName).to.equal("envoy-backends.dev/controller");
    expect(status.parents[0].conditions.map(({ observedGeneration }) => observedGeneration)).to.deep.equal([1, 1]);
  });

  it("InferencePoolResolvedRefsCondition", async () => {
    const { pool } = await deployPool("shared");
    const routes = ["gateway", "other"].map((name) =>
      httpRoute(`shared-${name}`, [rule("/shared", backendRef(pool))], [{ name }]),
    );
    await space.apply(...routes);
    await untilParents(pool, { gateway: SOUND, other: SOUND });
    await untilStatus(200, "/shared");
    await untilStatus(200, "/shared", { via: "other" });

    await space.delete(routes[0]);
    await untilStatus(404, "/shared");
    await untilParents(pool, { other: SOUND });
    expect((await ask("/shared", { via: "other" })).status).to.equal(200);
    await space.delete(routes[1]);
    await untilStatus(404, "/shared", { via: "other" });
    await untilParents(pool, {});
  });

  it("InferencePoolInvalidEPPService", async () => {
    const pool = v1Pool("no-service", [8000], namesPicker("absent"));
    await space.apply(pool);
    const route = await routeTo("no-service", backendRef(pool));
    await space.until(route, ({ status }) => conditionsOf(status.parents[0]).Accepted === SOUND.Accepted);
    await untilParents(pool, { gateway: { ...SOUND, ResolvedRefs: "False InvalidExtensionRef" } });
    await untilStatus(500, "/no-service");
  });

  it("InferencePoolMissingEPPRef", async () => {
    const pool = v1Pool("no-picker", [8000]);
    await space.apply(pool);
    await untilParents(await routeTo("no-picker", backendRef(pool)), { gateway: SOUND });
    await untilParents(pool, { gateway: SOUND });
  });

  it("InferencePoolHTTPRoutePortValidation", async () => {
    const cases = { absent: undefined, equal: primary.servers[0].port, different: 8888 };
    for (const [name, port] of Object.entries(cases)) {
      await untilParents(await routeTo(name, backendRef(primary.pool, { port })), { gateway: SOUND });
      expect((await untilStatus(200, `/${name}`)).headers["x-served-by"]).to.match(/^primary-/);
    }
  });

  it("InferencePoolAppProtocol", async () => {
    const cases = { h2c: ["kubernetes.io/h2c", "2.0"], http: ["http", "1.1"], omitted: [undefined, "1.1"] };
    for (const [name, [appProtocol, httpVersion]] of Object.entries(cases)) {
      const { pool, servers } = await deployPool(name, { appProtocol });
      await routeTo(name, backendRef(pool));
      await untilStatus(200, `/${name}`, { select: [servers[1]] });
      expect(servers[1].requests.at(-1).httpVersion).to.equal(httpVersion);
    }
  });

  it("HTTPRouteInvalidInferencePoolRef", async () => {
    const route = await routeTo("no-pool", backendRef(v1Pool("absent", [8000])));
    await untilParents(route, { gateway: { ...SOUND, ResolvedRefs: "False BackendNotFound" } });
    await untilStatus(500, "/no-pool");
  });

  function expectPool(name, { headers }) {
    expect(headers["x-picked-by"]).to.equal(name);
    expect(headers["x-served-by"]).to.match(new RegExp(`^${name}-`));
  }

  it("HTTPRouteMultipleGatewaysDifferentPools", async () => {
    await routeTo("each", backendRef(primary.pool));
    await space.apply(httpRoute("each-other", [rule("/each", backendRef(secondary.pool))], [{ name: "other" }]));
    expectPool("primary", await untilStatus(200, "/each"));
    expectPool("secondary", await untilStatus(200, "/each", { via: "other" }));
  });

  it("HTTPRouteMultipleRulesDifferentPools", async () => {
    await space.apply(
      httpRoute("rules", [rule("/one", backendRef(primary.pool)), rule("/two", backendRef(secondary.pool))]),
    );
    expectPool("primary", await untilStatus(200, "/one"));
    expectPool("secondary", await untilStatus(200, "/two"));
  });

  it("GatewayFollowingEPPRouting", async () => {
    await routeTo("follow", backendRef(primary.pool));
    await untilStatus(200, "/follow");
    for (const count of [1, 2, 3]) {
      const before = primary.servers.map(({ requests }) => requests.length);
      await expectToReachOnly(primary.servers.slice(0, count), "/follow");
      expect(primary.servers.filter(({ requests }, index) => requests.length > before[index])).to.have.length(count);
    }
  });

  it("GatewayFollowingEPPRoutingWithDataParallelism", async () => {
    const { pool, servers } = await deployPool("ranks", { ranks: 3 });
    await routeTo("ranks", backendRef(pool));
    await untilStatus(200, "/ranks");
    const some = [servers[0], servers[4], servers[7]];
    await expectToReachOnly(some, "/ranks");
    expect(servers.filter(({ requests }) => requests.length > 1)).to.have.members(some);
    await expectToReachOnly(servers, "/ranks");
  });

  it("GatewayWeightedAcrossTwoInferencePools", async () => {
    await routeTo("weighted", backendRef(primary.pool, { weight: 70 }), backendRef(secondary.pool, { weight: 30 }));
    await untilStatus(200, "/weighted");
    const replies = await sample(200, "/weighted");
    for (const headers of replies) expectPool(headers["x-picked-by"], { headers });
    expect(replies.filter((headers) => headers["x-picked-by"] === "primary").length / 200).to.be.closeTo(0.7, 0.146);
  });

  it("GatewayDestinationEndpointServed", async () => {
    await routeTo("served", backendRef(primary.pool));
    for (const server of primary.servers) {
      const { headers } = await untilStatus(200, "/served", { select: [server] });
      expect(headers).to.include({ "x-served": server.address, "x-served-by": server.name });
    }
  });

  it("EppUnAvailableFailOpen", async () => {
    const { pool, picker } = await deployPool("open", { failureMode: "FailOpen" });
    await routeTo("open", backendRef(pool));
    await eventually(async () => expectPool("open", await ask("/open")));
    await picker.close();
    // In full duplex Envoy fails open only once its health check has found the picker down.
    await untilStatus(200, "/open");
    for (const headers of await sample(10, "/open")) expect(headers).not.to.have.property("x-picked-by");
    await space.delete(endpointSlice("open-picker", picker.port));
    for (const headers of await sample(10, "/open")) expect(headers["x-served-by"]).to.match(/^open-/);
  });
});
