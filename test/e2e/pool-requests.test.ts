import { gzipSync } from "node:zlib";
import { expect } from "chai";
import { Registry } from "prom-client";
import { aiBackend, member } from "../support/ai-backends.js";
import { eventually } from "../support/eventually.js";
import { startGateway } from "../support/gateway.js";
import { describeWithAddresses } from "../support/loopback.js";
import { startModelServer, startModelServers } from "../support/model-server.js";
import { routeTo } from "../support/objects.js";
import { metricValue } from "../support/picker-client.js";
import { inferenceModel, llmService, podsOf, poolMember, serverPool, v1Pool } from "../support/pools.js";

const MAX_BODY_BYTES = 6_000_000;
const IDLE = [{}, {}, {}];
const FULL = [
  { waiting: 10, kvCacheUsage: 0.9, adapters: ["foo", "bar"] },
  { waiting: 3, kvCacheUsage: 0.85, adapters: ["foo", "critical"] },
  { waiting: 10, kvCacheUsage: 0.85, adapters: ["foo"] },
];

describeWithAddresses("requests to a pool, through Envoy", () => {
  const registry = new Registry();
  const log = [];
  let servers;
  let h2c;
  let gateway;

  before(async () => {
    servers = await startModelServers(3);
    h2c = await startModelServer({ http2: true });
    const { port } = servers[0];
    const [legacy, v1, empty] = [serverPool("legacy", port), v1Pool("v1", [port]), v1Pool("empty")];
    const overHttp2 = v1Pool("h2c", [h2c.port], { appProtocol: "kubernetes.io/h2c" });
    const ai = aiBackend("ai", member({ ...servers[0], token: "token" }));
    const targets = (weights) => Object.entries(weights).map(([name, weight]) => ({ name, weight }));
    const write = (fields, message) => log.push(JSON.stringify({ ...fields, message }));
    gateway = await startGateway(
      [
        ...[legacy, v1, empty, overHttp2, ai],
        ...[...podsOf(legacy, servers), ...podsOf(v1, servers), ...podsOf(overHttp2, [h2c])],
        inferenceModel("critical", legacy, { criticality: "Critical" }),
        inferenceModel("sheddable", legacy),
        inferenceModel("my-model", legacy, { targetModels: targets({ "my-model-v1": 100 }) }),
        llmService(
          "service",
          [{ name: "legacy" }],
          [
            { name: "split", targetModels: targets({ canary: 25, stable: 75, retired: 0 }) },
            { name: "reserved", targetModels: targets({ later: 0 }) },
          ],
        ),
        poolMember("InferenceObjective", "batch", v1, { priority: -1 }),
        ...[legacy, v1, empty, overHttp2, ai].map((backend) => routeTo(backend)),
      ],
      {
        translate: { maxBodyBytes: MAX_BODY_BYTES, countTokens: true },
        processor: {
          registry,
          scheduler: "filter-tree",
          maxBufferedBytes: 8_000_000,
          logger: { debug: write, info: write, warn: write, error: write },
        },
      },
    );
  });

  after(() => Promise.all([gateway?.stop(), h2c.close(), ...servers.map((server) => server.close())]));
  beforeEach(() => report(IDLE));

  const metric = (name, labels?) => metricValue(registry, name, labels);
  const post = (path, body, headers = {}) =>
    gateway.send({ path, body, headers: { "content-type": "application/json", ...headers } });
  const servedBy = ({ headers }) => headers["x-served-by"];
  const received = (response) => servers.find(({ name }) => name === servedBy(response)).requests.at(-1);

  /** Has the servers report these loads, and waits until the picker has read them for both pools. */
  async function report(loads) {
    for (const [index, server] of servers.entries()) server.load = loads[index];
    const sum = (key) => loads.reduce((total, load) => total + (load[key] ?? 0), 0);
    await eventually(async () => {
      for (const [pool, path] of [
        ["llmserverpool_default_legacy_0", "/legacy"],
        ["inferencepool_default_v1_0", "/v1"],
      ]) {
        await gateway.send({ path });
        expect(await metric("picker_unknown_endpoints", { pool })).to.equal(0);
        expect(await metric("picker_waiting_requests", { pool })).to.equal(sum("waiting"));
        expect(await metric("picker_kv_cache_usage", { pool })).to.be.closeTo(sum("kvCacheUsage") / 3, 1e-9);
      }
    });
  }

  function expectError(response, status, code) {
    expect(response.status, response.text).to.equal(status);
    expect(response.headers["content-type"]).to.equal("application/json");
    expect(response.json().error).to.have.keys("message", "type", "param", "code").and.include({ code });
  }

  it("go to the Pod that the scheduler picks, with only the model's bytes changed", async () => {
    await report([
      { kvCacheUsage: 0.2, adapters: ["foo", "bar"], maxAdapters: 0 },
      { kvCacheUsage: 0.1, adapters: ["foo", "my-model-v1"], maxAdapters: 0 },
      { waiting: 10, kvCacheUsage: 0.2, adapters: ["foo"], maxAdapters: 0 },
    ]);
    const text = (model) => `{"seed": 9007199254740993, "z":{"b":1,"a":"é"},\n "model" : "${model}", "a":1.0}`;
    const response = await post("/legacy/v1/completions", text("my-model"));
    expect(servedBy(response)).to.equal("pod-1");
    expect(received(response).body.toString()).to.equal(text("my-model-v1"));
    expect(received(response).headers).to.include({
      "content-length": String(Buffer.byteLength(text("my-model-v1"))),
      "x-gateway-destination-endpoint": servers[1].address,
    });
  });

  it("follow a LoRA adapter if critical, and the lowest load if not", async () => {
    await report([
      { kvCacheUsage: 0.2, adapters: ["foo", "bar"] },
      { waiting: 3, kvCacheUsage: 0.1, adapters: ["foo", "critical"] },
      { waiting: 10, kvCacheUsage: 0.2, adapters: ["foo"] },
    ]);
    expect(servedBy(await post("/legacy", { model: "critical" }))).to.equal("pod-1");
    expect(servedBy(await post("/legacy", { model: "sheddable" }))).to.equal("pod-0");
  });

  it("are shed from a full pool unless they are critical", async () => {
    await report(FULL);
    const shed = await post("/legacy", { model: "sheddable" });
    expectError(shed, 429, "overloaded");
    expect(shed.headers["retry-after"]).to.equal("1");
    expect(await metric("picker_shed_total", { model: "sheddable" })).to.equal(1);
    expect((await post("/legacy", { model: "critical" })).status).to.equal(200);
    expect((await post("/v1", { model: "any" })).status).to.equal(200);
    for (const header of ["x-llm-d-inference-objective", "x-gateway-inference-objective"]) {
      expectError(await post("/v1", { model: "any" }, { [header]: "batch" }), 429, "overloaded");
    }
  });

  it("avoid a Pod without metrics, and are still served when no Pod has any", async () => {
    const unknown = () => metric("picker_unknown_endpoints", { pool: "llmserverpool_default_legacy_0" });
    const fail = (response) => response.writeHead(500).end();
    const withoutGauges = (response) => response.end("process_open_fds 12\n");
    await report([{}, {}, { waiting: 4 }]);
    try {
      [servers[0].onMetrics, servers[1].onMetrics] = [fail, withoutGauges];
      await eventually(async () => (await unknown()) === 2);
      for (let n = 0; n < 10; n++) expect(servedBy(await post("/legacy", { model: "critical" }))).to.equal("pod-2");
      servers[2].onMetrics = fail;
      await eventually(async () => (await unknown()) === 3);
      expect((await post("/legacy", { model: "sheddable" })).status).to.equal(200);
    } finally {
      for (const server of servers) server.onMetrics = undefined;
    }
  });

  it("draw their target model by weight", async () => {
    const count = 300;
    const responses = await Promise.all(Array.from({ length: count }, () => post("/legacy", { model: "split" })));
    const drawn = (name) => responses.filter((response) => response.json().model === name).length;
    expect(drawn("canary") + drawn("stable")).to.equal(count);
    expect(drawn("canary")).to.be.closeTo(count / 4, 5 * Math.sqrt((count * 3) / 16));
  });

  it("are refused in OpenAI's error shape", async () => {
    expectError(await post("/legacy", '{"model":"critical"'), 400, "invalid_json");
    expectError(await post("/legacy", { model: 7 }), 400, "missing_model");
    expectError(await post("/legacy", { model: "undeclared" }), 404, "model_not_found");
    expectError(await post("/legacy", "x".repeat(MAX_BODY_BYTES + 1)), 413, "request_too_large");
    const zipped = gzipSync('{"model":"critical"}');
    expectError(await post("/legacy", zipped, { "content-encoding": "gzip" }), 415, "unsupported_content_encoding");
    expectError(await post("/legacy", { model: "reserved" }), 503, "no_target_model");
    expectError(await post("/empty", { model: "any" }), 503, "no_ready_endpoint");
    expectError(await gateway.send({ path: "/empty/v1/models" }), 503, "no_ready_endpoint");
    expect(await metric("picker_errors_total", { code: "model_not_found", model: "(other)" })).to.equal(1);
    expect(await gateway.envoy.stat("picker.streams_failed")).to.equal(0);
  });

  it("get 413 past the limit also when they state no length", async () => {
    const chunked = (size) => post("/legacy", "x".repeat(size), { "transfer-encoding": "chunked" });
    expectError(await chunked(MAX_BODY_BYTES + 1), 413, "request_too_large");
    expect((await chunked(2 * MAX_BODY_BYTES)).status).to.equal(413);
  });

  it("get 503 while other uploads fill the picker's memory", async () => {
    const upload = new AbortController();
    // The meter would hold a JSON body until it is whole, but leaves a form to the picker.
    const headers = { "content-length": MAX_BODY_BYTES, "content-type": "multipart/form-data; boundary=b" };
    const aborted = gateway.send({ path: "/legacy", body: "{", headers, signal: upload.signal }).catch(() => {});
    await eventually(async () => (await metric("picker_buffered_bytes")) === MAX_BODY_BYTES);
    expectError(await post("/legacy", "x".repeat(3_000_000)), 503, "too_many_uploads");
    upload.abort();
    await aborted;
    await eventually(async () => (await metric("picker_buffered_bytes")) === 0);
  });

  it("may be larger than gRPC's usual 4 MiB, with or without a length", async () => {
    const text = (model) => JSON.stringify({ prompt: "é".repeat(2_500_000), model });
    for (const headers of [{}, { "transfer-encoding": "chunked" }]) {
      const response = await post("/legacy", text("my-model"), headers);
      expect(received(response).body.equals(Buffer.from(text("my-model-v1")))).to.equal(true);
    }
  });

  it("are routed by load when they have no body, or a multipart one", async () => {
    await report([{ waiting: 40 }, { waiting: 40 }, { waiting: 9 }]);
    const form = '--b\r\ncontent-disposition: form-data; name="file"\r\n\r\nsound\r\n--b--\r\n';
    const upload = await post("/legacy/v1/audio", form, { "content-type": "multipart/form-data; boundary=b" });
    expect([servedBy(upload), received(upload).body.toString()]).to.deep.equal(["pod-2", form]);
    expect(servedBy(await gateway.send({ path: "/legacy/version" }))).to.equal("pod-2");
  });

  it("cannot get past the model's rules by calling JSON multipart", async () => {
    const response = await post("/legacy", ' {"model":"unlisted"}', { "content-type": "multipart/form-data" });
    expectError(response, 404, "model_not_found");
  });

  it("use HTTP/2 where the pool says so", async () => {
    expect((await post("/h2c", { model: "any" })).status).to.equal(200);
    expect(h2c.requests.at(-1).httpVersion).to.equal("2.0");
    expect(received(await post("/v1", { model: "any" })).httpVersion).to.equal("1.1");
  });

  it("have their tokens counted, plain and streamed, as do those to an AI Backend", async () => {
    const backends = { "/v1": "inferencepool_default_v1_0", "/ai/chat/completions": "backend_default_ai_0" };
    for (const [path, backend] of Object.entries(backends)) {
      for (const stream of [false, true]) await post(path, { model: "counted", stream });
      const tokens = (type) => metric("tokens_total", { backend, model: "counted", type });
      await eventually(async () => expect([await tokens("input"), await tokens("output")]).to.deep.equal([14, 4]));
    }
  });

  it("are logged without their prompts", async () => {
    await post("/legacy", { model: "critical", prompt: "a private thought" });
    await post("/legacy", '{"prompt":"a private thought');
    expect(log.join()).to.contain("picked an endpoint").and.contain("invalid_json").and.not.contain("private");
  });
});
