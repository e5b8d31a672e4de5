import { expect } from "chai";
import { Registry } from "prom-client";
import { eventually } from "../support/eventually.js";
import { startGateway } from "../support/gateway.js";
import { startModelServer } from "../support/model-server.js";
import { backendRef, route, rule } from "../support/objects.js";
import { metricValue } from "../support/picker-client.js";
import { llmPolicy, podsOf, v1Pool } from "../support/pools.js";

describe("a long wait in a pool's queue, through Envoy", () => {
  const registry = new Registry();
  let pod;
  let gateway;

  before(async () => {
    pod = await startModelServer({ load: { running: 1, waiting: 9 } });
    const pool = v1Pool("pool", [pod.port]);
    const timed = route("pool", [{ ...rule("/", backendRef(pool)), timeouts: { request: "1s" } }]);
    const objects = [pool, ...podsOf(pool, [pod]), llmPolicy(pool, { queue: { maxWait: "31s" } }), timed];
    gateway = await startGateway(objects, { processor: { registry }, translate: { countTokens: true } });
  });
  after(() => Promise.all([gateway?.stop(), pod.close()]));

  it("outlasts the route's timeout, and the 30 seconds that Envoy gives any other picker", async function () {
    this.timeout(60_000);
    await eventually(async () => (await metricValue(registry, "picker_waiting_requests")) === 9);
    const reply = await gateway.send({ path: "/v1/completions", body: { model: "m" } });
    expect([reply.status, reply.json().error.code]).to.eql([429, "queue_timeout"]);
  });
});
