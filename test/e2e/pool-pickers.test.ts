import { createClient } from "@connectrpc/connect";
import { createGrpcTransport } from "@connectrpc/connect-node";
import { expect } from "chai";
import { Registry } from "prom-client";
import { Health } from "../../schemas/generated/proto/grpc/health/v1/health_pb.js";
import { eventually } from "../support/eventually.js";
import { startGateway } from "../support/gateway.js";
import { freePort } from "../support/http.js";
import { describeWithAddresses } from "../support/loopback.js";
import { startModelServer, startModelServers } from "../support/model-server.js";
import { mountPicker } from "../support/mounted-picker.js";
import { backendRef, route, routeTo, rule, staticBackend } from "../support/objects.js";
import { metricValue } from "../support/picker-client.js";
import { inferenceModel, namesPicker, pickerService, podsOf, serverPool, v1Pool } from "../support/pools.js";

const DESTINATION = "x-gateway-destination-endpoint";
/** The one address of loopback that the gateway's guard allows. */
const host = "127.0.0.3";

const startPicker = (objects) => mountPicker(objects, { host });
const serviceOf = (name, port?) => pickerService(name, port, { host });

describeWithAddresses("the pickers of pools, through Envoy", () => {
  const hostRegistry = new Registry();
  let servers;
  let outsider;
  let pickers;
  let gateway;

  before(async () => {
    servers = await startModelServers(2);
    outsider = await startModelServer({ name: "outsider", host });
    const { port } = servers[0];
    const named = (name, mode?) => v1Pool(name, [port], namesPicker(name, mode));
    const withPods = (pool, members = servers) => [pool, ...podsOf(pool, members)];
    const [a, b, empty, oursDown] = [named("a"), named("b"), v1Pool("empty"), v1Pool("ours-down", [port])];
    const ours = serverPool("ours", port);
    const unserved = [named("open", "FailOpen"), named("closed"), named("dead-open", "FailOpen"), named("dead-closed")];
    const ofA = [...withPods(a, [servers[0]]), inferenceModel("old", a, { targetModels: [{ name: "renamed" }] })];
    const ofB = withPods(b, [servers[1]]);
    pickers = {
      a: await startPicker(ofA),
      b: await startPicker(ofB),
      ours: await startPicker(withPods(ours, [servers[1]])),
    };
    const stale = named("stale");
    pickers.stale = await startPicker(withPods(stale, [servers[0]]));
    const stray = v1Pool("stray", [port]);
    pickers.stray = await startPicker(withPods(stray, [servers[1]]));
    const plain = staticBackend("plain", outsider);
    const gone = named("gone");
    const closed = { name: "closed", host: "127.0.0.10" };
    pickers.gone = await startPicker(withPods(gone, [closed]));
    const usurped = v1Pool("usurped", [port]);
    usurped.metadata.uid = "from-a-cluster";
    const closedPort = await freePort();
    gateway = await startGateway(
      [
        ...[...ofA, ...ofB, ...withPods(ours, [servers[1]]), ...withPods(oursDown), empty, plain, named("missing")],
        ...unserved.flatMap((pool) => withPods(pool)),
        ...[...serviceOf("a", pickers.a.port), ...serviceOf("b", pickers.b.port)],
        ...[...withPods(stale, [servers[1]]), ...serviceOf("stale", pickers.stale.port)],
        ...[stray, ...serviceOf("stray-endpoint-picker", pickers.stray.port)],
        ...[...withPods(usurped), routeTo(usurped), ...serviceOf("usurped-endpoint-picker", pickers.a.port)],
        ...[...withPods(gone, [closed, servers[1]]), routeTo(gone), ...serviceOf("gone", pickers.gone.port)],
        ...serviceOf("ours-endpoint-picker", pickers.ours.port),
        ...serviceOf("ours-down-endpoint-picker", closedPort),
        ...[...serviceOf("open"), ...serviceOf("closed")],
        ...[...serviceOf("dead-open", closedPort), ...serviceOf("dead-closed", closedPort)],
        route("split", [
          rule("/split", backendRef(a, { weight: 70 }), backendRef(b, { weight: 30 })),
          rule("/half-empty", backendRef(a), backendRef(empty)),
        ]),
        ...[a, b, stale, stray, ours, oursDown, plain, named("missing"), ...unserved].map((backend) =>
          routeTo(backend),
        ),
      ],
      {
        processor: { registry: hostRegistry },
        translate: {
          hostPickers: "none",
          countTokens: true,
          destinationHeader: "target-pod",
          untrustedBackends: true,
          allowCidrs: [`${host}/32`],
        },
      },
    );
  });

  after(async () => {
    await gateway?.stop();
    await Promise.all([outsider, ...servers, ...Object.values(pickers)].map((each) => each.close()));
  });

  const post = (path, body = { model: "m" }, headers = {}) => gateway.send({ path, body, headers });
  const postMany = (path, count) => Promise.all(Array.from({ length: count }, () => post(path)));
  const servedBy = (responses, name) => responses.filter(({ headers }) => headers["x-served-by"] === name).length;
  const calls = () => Promise.all([pickers.a, pickers.b].map(({ metric }) => metric("requests_total")));

  it("work on a host's own router, beside its own service", async () => {
    expect((await post("/ours")).json().error.code).to.equal("model_not_found");
    expect((await gateway.send({ path: "/ours/v1/models" })).status).to.equal(200);
    const health = createClient(Health, createGrpcTransport({ baseUrl: `http://${host}:${pickers.ours.port}` }));
    expect((await health.check({})).status).to.equal(1);
  });

  it("get bodies in full duplex when a pool names them, also beside the filter that counts tokens", async () => {
    const body = (model) => ({ model, stream: true, prompt: "x".repeat(1_500_000) });
    const response = await post("/a", body("old"));
    expect(response.text).to.contain('"model":"renamed"').and.contain("[DONE]");
    expect(servers[0].requests.at(-1).body.toString()).to.equal(JSON.stringify(body("renamed")));
    await eventually(async () => (await pickers.a.metric("requests_in_flight")) === 0);
    await eventually(async () => (await metricValue(hostRegistry, "tokens_total", { model: "renamed" })) === 9);
  });

  it("hear which endpoint answered, and cannot send a request outside the pool", async () => {
    expect((await post("/stale")).headers["x-served-by"]).to.equal("pod-1");
    expect(await pickers.stale.metric("fallbacks_total")).to.equal(1);
    await post("/a");
    expect(await pickers.a.metric("fallbacks_total")).to.equal(0);
  });

  it("cannot send a request to a local address, where those who own pools are not trusted", async () => {
    const before = servers[1].requests.length;
    expect((await post("/stray")).status).to.equal(403);
    expect(servers[1].requests).to.have.length(before);
  });

  it("have Envoy try another Pod when the one that they pick refuses the connection", async () => {
    expect((await post("/gone")).headers["x-served-by"]).to.equal("pod-1");
    expect(await pickers.gone.metric("fallbacks_total")).to.equal(1);
  });

  it("are never a stranger's Service that holds the name of ours", async () => {
    const errors = await pickers.a.metric("errors_total");
    expect((await post("/usurped")).status).to.equal(503);
    expect(await pickers.a.metric("errors_total")).to.equal(errors);
  });

  it("are each called for their own share of a weighted rule", async () => {
    const before = await calls();
    const responses = await postMany("/split", 200);
    const shares = [servedBy(responses, "pod-0"), servedBy(responses, "pod-1")];
    expect((await calls()).map((count, index) => count - before[index])).to.deep.equal(shares);
    expect(shares[0] + shares[1]).to.equal(200);
    expect(shares[0]).to.be.closeTo(140, 5 * Math.sqrt(200 * 0.7 * 0.3));
  });

  it("fail only their own share of a rule", async () => {
    const statuses = (await postMany("/half-empty", 40)).map(({ status }) => status);
    expect([...new Set(statuses)]).to.have.members([200, 503]);
  });

  it("are called once for a request, whichever of several routes it takes, and never for a Static route", async () => {
    const streams = () => gateway.envoy.stat("picker.streams_started");
    const [before, [a, b]] = [await streams(), await calls()];
    await Promise.all([post("/a"), post("/b")]);
    expect(await calls()).to.deep.equal([a + 1, b + 1]);
    expect((await post("/plain")).headers["x-served-by"]).to.equal("outsider");
    expect(await streams()).to.equal(before + 2);
  });

  describe("when a client names a destination", () => {
    function steer(path, address) {
      const names = [DESTINATION, `${DESTINATION}-subset`, "target-pod", "x-envoy-original-dst-host", "host"];
      const headers = Object.fromEntries(names.map((name) => [name, address]));
      return Promise.all([post(path, undefined, headers), gateway.send({ path, headers })]);
    }

    it("ignore it", async () => {
      const before = outsider.requests.length;
      expect(servedBy(await steer("/a", servers[1].address), "pod-0")).to.equal(2);
      expect((await steer("/ours", outsider.address)).map(({ status }) => status)).to.deep.equal([404, 200]);
      expect(outsider.requests).to.have.length(before);
    });

    for (const [path, state] of Object.entries({ "/open": "has no endpoint", "/dead-open": "refuses connections" })) {
      it(`are passed over under FailOpen, and so is the client, if the picker ${state}`, async () => {
        const responses = [];
        for (let n = 0; n < 15; n++) responses.push(...(await steer(path, servers[1].address)));
        expect(servedBy(responses, "pod-0") + servedBy(responses, "pod-1")).to.equal(30);
        expect(servedBy(responses, "pod-0")).to.be.above(0);
        for (const { requests } of servers)
          expect(requests.at(-1).headers).to.not.have.any.keys(DESTINATION, "target-pod");
      });
    }

    it("let nothing through under FailClose while they are down or missing", async () => {
      const count = () => [outsider, ...servers].reduce((sum, { requests }) => sum + requests.length, 0);
      const before = count();
      for (const path of ["/closed", "/dead-closed", "/ours-down", "/missing"]) {
        for (const { status } of await steer(path, outsider.address)) expect(status, path).to.be.within(500, 504);
      }
      expect(count()).to.equal(before);
    });
  });
});
