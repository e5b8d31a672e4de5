import { connect } from "node:http2";
import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "chai";
import { Registry } from "prom-client";
import { aiBackend, member } from "../support/ai-backends.js";
import { eventually } from "../support/eventually.js";
import { startGateway } from "../support/gateway.js";
import { freePort } from "../support/http.js";
import { startModelServer } from "../support/model-server.js";
import { routeTo } from "../support/objects.js";
import { metricValue } from "../support/picker-client.js";
import { inferenceModel, llmPolicy, podsOf, v1Pool } from "../support/pools.js";
import { failWith, startProvider } from "../support/provider.js";
import { seededRandom } from "../support/seeded-random.js";

const CALLS = ["messages", "chat/completions"];
const LONG_REPLY = JSON.stringify({
  choices: [{ index: 0, message: { role: "assistant", content: "y".repeat(500_000) }, finish_reason: "stop" }],
});

const chat = (size) => ({ model: "old", max_tokens: 5, messages: [{ role: "user", content: "x".repeat(size) }] });

describe("pools that spill under mixed load, through Envoy", () => {
  const registry = new Registry();
  const random = seededRandom(1);
  const oneOf = (items) => items[Math.floor(random() * items.length)];
  const headersAtPod = new Set();
  let pod;
  let providers;
  let gateway;

  before(async () => {
    pod = await startModelServer();
    pod.onRequest = (request, response) => {
      for (const value of Object.values(request.headers)) headersAtPod.add(value);
      pod.requests.length = 0;
      oneOf([
        () => request.socket.destroy(),
        () => response.writeHead(503).end("x".repeat(200_000)),
        () => response.writeHead(200, { "content-type": "application/json" }).end(LONG_REPLY),
      ])();
    };
    providers = await Promise.all(
      ["openai", "anthropic"].map((kind) => startProvider({ kind, token: `secret-of-${kind}`, record: false })),
    );
    providers[0].intercept = (request, response) => random() < 0.4 && failWith(500)(request, response);
    const pool = (name, port, more = {}) => {
      const object = v1Pool(name, [port]);
      return [
        ...[object, ...podsOf(object, [pod]), routeTo(object)],
        inferenceModel(name, object, { modelName: "old", targetModels: [{ name: "newer" }] }),
        llmPolicy(object, { formats: ["OpenAIChat"], failover: { fallbackRef: { name: "tiers" } }, ...more }),
      ];
    };
    const tiers = aiBackend(
      "tiers",
      providers.map((provider) => [member(provider)]),
    );
    const queued = pool("queued", pod.port, { queue: { maxWait: "200ms", maxRequests: 3, maxBytes: 6e6 } });
    gateway = await startGateway([tiers, ...pool("live", pod.port), ...pool("dead", await freePort()), ...queued], {
      envoy: { concurrency: 2 },
      processor: { registry },
    });
  });
  after(() => Promise.all([gateway?.stop(), ...[pod, ...providers].map((server) => server.close())]));

  const ask = (size, more = {}) =>
    gateway.send({
      path: `/${oneOf(["live", "dead", "queued", "queued"])}/v1/${oneOf(CALLS)}`,
      body: chat(size),
      ...more,
    });

  /** Asks for a dozen replies on one connection, reads none of them, and leaves. */
  async function congest() {
    const session = connect(`http://127.0.0.1:${gateway.port}`).on("error", () => {});
    for (let count = 0; count < 12; count++) {
      const head = {
        ":method": "POST",
        ":path": `/${oneOf(["live", "queued"])}/v1/${oneOf(CALLS)}`,
        "content-type": "application/json",
      };
      session
        .request(head)
        .on("error", () => {})
        .end(JSON.stringify(chat(10)));
    }
    await sleep(1500);
    session.destroy();
  }

  it("answers large and small requests beside clients that stall or leave, and shows no Pod a credential", async function () {
    this.timeout(120_000);
    const repeat = async (times, action) => {
      for (let count = 0; count < times; count++) await action();
    };
    const statuses = [];
    const answered = (sizes) => async () => statuses.push((await ask(oneOf(sizes))).status);
    const abandoned = () => ask(200_000, { signal: AbortSignal.timeout(Math.floor(random() * 100)) }).catch(() => {});
    await Promise.all([
      ...Array.from({ length: 4 }, () => repeat(8, answered([2e6, 5e6]))),
      ...Array.from({ length: 8 }, () => repeat(20, answered([10, 200_000]))),
      repeat(40, abandoned),
      repeat(3, congest),
    ]);
    expect(statuses).to.eql(Array(192).fill(200));
    expect(headersAtPod).to.include("application/json");
    expect([...headersAtPod].filter((value) => value.includes("secret-of-"))).to.eql([]);
    await eventually(async () => (await metricValue(registry, "picker_requests_in_flight")) === 0);
    expect(await metricValue(registry, "picker_buffered_bytes")).to.equal(0);
    expect(await metricValue(registry, "queue_wait_seconds", { le: 0.001 })).to.be.below(
      await metricValue(registry, "queue_outcomes_total"),
    );
  });
});
