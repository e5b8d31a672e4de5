import { expect } from "chai";
import { Registry } from "prom-client";
import { eventually } from "../support/eventually.js";
import { startGateway } from "../support/gateway.js";
import { describeWithAddresses } from "../support/loopback.js";
import { holdReplies, startModelServer, startModelServers } from "../support/model-server.js";
import { routeTo } from "../support/objects.js";
import { metricValue } from "../support/picker-client.js";
import { namesPicker, podsOf, v1Pool } from "../support/pools.js";
import { steadyTraffic } from "../support/steady-traffic.js";

describeWithAddresses("a pool under load, through Envoy", () => {
  const registry = new Registry();
  let servers;
  let gateway;

  /** `/direct` is an ORIGINAL_DST cluster, and `/override` uses override_host. */
  function objectsWith(members) {
    const ports = [servers[0].port];
    const pools = [v1Pool("direct", ports), v1Pool("override", ports, namesPicker("picker"))];
    return pools.flatMap((pool) => [pool, routeTo(pool), ...podsOf(pool, members)]);
  }

  before(async () => {
    servers = await startModelServers(4);
    // Rare scrapes, so that it is Envoy's retries that get past a dead Pod.
    gateway = await startGateway(objectsWith(servers), {
      processor: { registry, maxBufferedBytes: 2_000_000, scrape: { intervalMs: 1000 } },
    });
  });
  after(() => Promise.all([gateway?.stop(), ...servers.map((server) => server.close())]));

  const metric = (name) => metricValue(registry, `picker_${name}`);
  const post = (path, body = {}, more = {}) => gateway.send({ path, body: { model: "m", ...body }, ...more });
  const open = () => servers.reduce((sum, server) => sum + server.open, 0);
  const allEnded = async () => open() === 0 && (await metric("requests_in_flight")) === 0;

  const keepSending = (path) => steadyTraffic(async () => (await post(path)).status, { clients: 3 });

  async function untilServes(server) {
    const before = server.requests.length;
    await eventually(() => server.requests.length > before + 2);
  }

  it("holds 2,000 requests open at once", async function () {
    this.timeout(90_000);
    const release = holdReplies(servers);
    const responses = [];
    // In steps, as the system's queue of new connections is short.
    while (responses.length < 2000) {
      responses.push(...Array.from({ length: 100 }, () => post("/direct")));
      await eventually(() => open() === responses.length);
    }
    expect(await metric("requests_in_flight")).to.equal(2000);
    release();
    expect((await Promise.all(responses)).filter(({ status }) => status === 200)).to.have.length(2000);
    await eventually(allEnded);
  });

  it("counts a streamed reply as in flight to its end, and leaks nothing when clients leave", async () => {
    const release = holdReplies(servers);
    const clients = Array.from({ length: 40 }, () => new AbortController());
    const requests = clients.map(({ signal }, index) =>
      post(index % 2 ? "/direct" : "/override", { stream: index < 20 }, { signal }).catch(({ message }) => message),
    );
    await eventually(() => open() === 40);
    expect(await metric("requests_in_flight")).to.equal(40);
    for (const client of clients) client.abort();
    await Promise.all(requests);
    await eventually(allEnded);
    expect(await metric("buffered_bytes")).to.equal(0);
    await eventually(async () => (await gateway.envoy.stat("processor.upstream_rq_active")) === 0);
    release();
  });

  it("keeps no body of an open request, and so follows more of them than its budget would hold", async () => {
    const release = holdReplies(servers);
    const responses = [];
    while (responses.length < 8) {
      responses.push(post("/direct", { prompt: "x".repeat(400_000) }));
      await eventually(() => open() === responses.length);
    }
    expect([await metric("buffered_bytes"), await metric("requests_in_flight")]).to.eql([0, 8]);
    expect(await gateway.envoy.stat("processor.upstream_rq_active")).to.equal(8);
    release();
    for (const { status } of await Promise.all(responses)) expect(status).to.equal(200);
    await eventually(allEnded);
  });

  it("loses no request while Pods come and go", async () => {
    const traffics = ["/direct", "/override"].map(keepSending);
    for (let round = 0; round < 8; round++) {
      const member = servers[round % servers.length];
      await gateway.update(objectsWith([member]));
      await untilServes(member);
    }
    await gateway.update(objectsWith(servers));
    for (const traffic of traffics) expect(await traffic.stop()).to.have.keys("200");
    await eventually(allEnded);
  });

  it("loses only the requests that a dying Pod had read, with override_host", async () => {
    const [victim] = servers;
    const release = holdReplies(servers);
    const held = Array.from({ length: 40 }, () => post("/override"));
    await eventually(() => open() === 40);
    const read = victim.open;
    await victim.close();
    await eventually(() => victim.open === 0);
    release();
    const statuses = (await Promise.all(held)).map(({ status }) => status);
    expect(statuses.filter((status) => status !== 200)).to.deep.equal(Array(read).fill(503));
    const later = await Promise.all(Array.from({ length: 20 }, () => post("/override")));
    expect(later.map(({ status }) => status)).to.deep.equal(Array(20).fill(200));
    await eventually(allEnded);
  });

  it("stops picking a dead Pod once a scrape has failed, and uses it again when it is back", async () => {
    const [dead] = servers;
    await dead.close();
    await eventually(async () => (await metric("unknown_endpoints")) === 2);
    for (let n = 0; n < 20; n++) expect((await post("/direct")).status).to.equal(200);
    servers[0] = await startModelServer({ name: dead.name, host: dead.host, port: dead.port });
    let n = 0;
    await eventually(async () => (await post("/direct", { prompt: `${n++}` })).headers["x-served-by"] === dead.name);
  });
});
