import { Code } from "@connectrpc/connect";
import { expect } from "chai";
import { Registry } from "prom-client";
import { createProcessor } from "../../../../lib/ext-proc/index.js";
import { drawTarget } from "../../../../lib/ext-proc/picker/pick.js";
import { ProcessingMode_BodySendMode as Mode } from "../../../../schemas/generated/proto/envoy/extensions/filters/http/ext_proc/v3/processing_mode_pb.js";
import { HealthCheckResponse_ServingStatus as Status } from "../../../../schemas/generated/proto/grpc/health/v1/health_pb.js";
import { eventually } from "../../../support/eventually.js";
import { startModelServer } from "../../../support/model-server.js";
import { connectToPicker, headerMessage, metricValue } from "../../../support/picker-client.js";
import { TRANSPORTS } from "../../../support/transports.js";

const DESTINATION = "x-gateway-destination-endpoint";
const DUPLEX = {
  protocolConfig: { requestBodyMode: Mode.FULL_DUPLEX_STREAMED, responseBodyMode: Mode.FULL_DUPLEX_STREAMED },
};
const POST = headerMessage({ ":method": "POST", "content-type": "application/json" });

const chunk = (text, endOfStream = true) => ({ body: Buffer.from(text), endOfStream });
const kinds = (responses) => responses.map(({ response }) => response.case);
const streamed = ({ response }) => response.value.response.bodyMutation.mutation.value;
const pickOf = ({ dynamicMetadata }) => dynamicMetadata["envoy.lb"][DESTINATION];
const refusalOf = ({ response: { value } }) => [value.status.code, JSON.parse(Buffer.from(value.body)).error.code];
const headersOf = ({ response }) =>
  Object.fromEntries(
    response.value.response.headerMutation.setHeaders.map(({ header }) => [
      header.key,
      Buffer.from(header.rawValue).toString(),
    ]),
  );

function protocolTests(startServer) {
  let servers;
  let running;
  before(async () => {
    servers = await Promise.all([startModelServer(), startModelServer(), startModelServer()]);
  });
  after(() => Promise.all(servers.map((server) => server.close())));
  afterEach(() => running?.stop());

  const pool = (more = {}) => ({
    id: "pool",
    endpoints: servers.map(({ address }) => address),
    http2: false,
    models: [{ name: "old", critical: true, targets: [{ name: "renamed", weight: 1 }] }],
    otherModels: { critical: true, targets: [] },
    objectives: [],
    maxBodyBytes: 2_000_000,
    destinationHeader: DESTINATION,
    ...more,
  });

  async function start(options = {}, pools = [pool()]) {
    const registry = new Registry();
    const processor = createProcessor({ registry, ...options });
    const server = await startServer(processor, { address: "127.0.0.1:0" });
    const client = connectToPicker(`http://${server.address}`);
    if (pools.length > 0) processor.update({ providers: [], pools });
    const metric = (name, labels?) => metricValue(registry, name, labels);
    if (pools.length > 0) await eventually(async () => (await metric("picker_unknown_endpoints")) === 0);
    async function ask(body, more?, headers?) {
      const stream = client.open(headers);
      await stream.send("requestBody", chunk(body), more);
      return (await stream.end())[0];
    }
    async function stop() {
      client.close();
      await server.close();
      processor.close();
    }
    running = { ...client, registry, processor, metric, ask, stop };
    return running;
  }

  it("answers buffered headers at once, and returns no body that it has not changed", async () => {
    const stream = (await start()).open();
    await stream.send("requestHeaders", POST);
    expect(kinds([await stream.next()])).to.deep.equal(["requestHeaders"]);
    await stream.send("requestBody", chunk('{"model":"m"}'));
    const [response] = await stream.end();
    expect(headersOf(response)).to.deep.equal({ [DESTINATION]: pickOf(response) });
    expect(response.response.value.response.bodyMutation).to.equal(undefined);
  });

  it("does not take a Pod's model list for a reply that states no usage", async () => {
    const picker = await start({ countTokens: true }, [pool({ models: [] })]);
    for (const path of ["/v1/models", "/v1/answer"]) {
      const stream = picker.open();
      const method = path.endsWith("models") ? "GET" : "POST";
      await stream.send("requestHeaders", headerMessage({ ":method": method, ":path": path }, true), DUPLEX);
      await stream.send("responseHeaders", headerMessage({ ":status": "200", "content-type": "application/json" }));
      await stream.send("responseBody", chunk("{}"));
      await stream.end();
    }
    expect(await picker.metric("uncounted_replies_total")).to.equal(1);
  });

  it("returns a full-duplex body in small chunks after the headers, and heeds only its first end", async () => {
    const stream = (await start()).open();
    const text = (model) => `{"prompt":"${"x".repeat(1_200_000)}","model":"${model}"}`;
    await stream.send("requestHeaders", POST, DUPLEX);
    await stream.send("requestBody", chunk(text("old").slice(0, 700_000), false));
    await stream.send("requestBody", chunk(text("old").slice(700_000)));
    await stream.send("requestBody", chunk(""));
    const [headers, ...rest] = await stream.end();
    expect(headersOf(headers)).to.deep.equal({
      [DESTINATION]: pickOf(headers),
      "content-length": String(text("renamed").length),
    });
    const chunks = rest.map(streamed);
    expect(Math.max(...chunks.map(({ body }) => body.length))).to.be.at.most(62_000);
    expect(chunks.findIndex(({ endOfStream }) => endOfStream)).to.equal(chunks.length - 1);
    expect(Buffer.concat(chunks.map(({ body }) => body)).toString()).to.equal(text("renamed"));
  });

  it("takes trailers as the end of a full-duplex body", async () => {
    const stream = (await start({ bodyMode: "full-duplex" })).open();
    await stream.send("requestHeaders", POST);
    await stream.send("requestBody", chunk('{"model":"m"}', false));
    await stream.send("requestTrailers", {});
    const responses = await stream.end();
    expect(kinds(responses)).to.deep.equal(["requestHeaders", "requestBody", "requestTrailers"]);
    expect(streamed(responses[1]).endOfStream).to.equal(false);
  });

  it("says so when the gateway's body mode cannot work", async () => {
    const stream = (await start()).open();
    await stream.send("requestHeaders", POST, { protocolConfig: { requestBodyMode: Mode.STREAMED } });
    expect((await stream.end()).map(refusalOf)).to.deep.equal([[500, "unsupported_body_mode"]]);
  });

  it("bounds each unfinished upload and their total, and frees what they held", async () => {
    const { open, metric } = await start({ maxBufferedBytes: 150 }, [pool({ maxBodyBytes: 100 })]);
    const [first, second] = [open(), open()];
    await first.send("requestHeaders", POST, DUPLEX);
    await first.send("requestBody", chunk("x".repeat(100), false));
    await eventually(async () => (await metric("picker_buffered_bytes")) === 100);
    await second.send("requestHeaders", POST, DUPLEX);
    await second.send("requestBody", chunk("x".repeat(51), false));
    expect((await second.end()).map(refusalOf)).to.deep.equal([[503, "too_many_uploads"]]);
    await first.send("requestBody", chunk("x", false));
    expect((await first.end()).map(refusalOf)).to.deep.equal([[413, "request_too_large"]]);
    expect(await metric("picker_buffered_bytes")).to.equal(0);
  });

  it("picks within a subset, port and all, and answers 503 if that has no member", async () => {
    const { ask, open } = await start({ fallbacks: 2 });
    const within = (list) => ({
      metadataContext: { filterMetadata: { "envoy.lb.subset_hint": { [`${DESTINATION}-subset`]: list } } },
    });
    const [a, b] = servers.map(({ address }) => address);
    expect(pickOf(await ask('{"model":"m"}', within([b, "192.0.2.1:80"])))).to.equal(b);
    expect(pickOf(await ask('{"model":"m"}', within(`${a}, ${b}`))).split(",")).to.have.members([a, b]);
    expect(refusalOf(await ask('{"model":"m"}', within([])))).to.deep.equal([503, "no_ready_endpoint"]);
    const bodiless = open();
    await bodiless.send("requestHeaders", headerMessage({ ":method": "GET" }, true), within([a]));
    expect((await bodiless.end()).map(pickOf)).to.deep.equal([a]);
  });

  it("counts a request against the endpoint that served it, until its reply ends", async () => {
    let endpoints;
    function schedule(_, given, count) {
      endpoints = given;
      return given.slice(0, count);
    }
    const { open, metric } = await start({ scheduler: () => ({ schedule }), fallbacks: 1, countTokens: true });
    const inFlight = () => endpoints.map(({ inFlight }) => inFlight);
    const stream = open();
    await stream.send("requestHeaders", headerMessage({}, true), DUPLEX);
    expect(pickOf(await stream.next())).to.equal(`${servers[0].address},${servers[1].address}`);
    expect(inFlight()).to.deep.equal([1, 0, 0]);

    const metadataContext = { filterMetadata: { "envoy.lb": { [`${DESTINATION}-served`]: servers[1].address } } };
    const headers = headerMessage({ ":status": "200", "content-type": "application/json" });
    await stream.send("responseHeaders", headers, { metadataContext });
    await stream.next();
    expect(inFlight()).to.deep.equal([0, 1, 0]);
    expect(await metric("picker_fallbacks_total")).to.equal(1);

    const reply = '{"usage":{"completion_tokens":3}}';
    await stream.send("responseBody", chunk(reply));
    expect(Buffer.from(streamed(await stream.next()).body).toString()).to.equal(reply);
    expect(inFlight()).to.deep.equal([0, 0, 0]);
    expect(await metric("tokens_total", { backend: "pool", type: "output" })).to.equal(3);
    await stream.end();
  });

  it("needs a stream to name its pool only if there are several", async () => {
    const { ask } = await start({}, [pool(), pool({ id: "other", endpoints: [servers[2].address] })]);
    expect(pickOf(await ask('{"model":"m"}', {}, { "x-envoy-backends-pool": "other" }))).to.equal(servers[2].address);
    expect(refusalOf(await ask('{"model":"m"}'))).to.deep.equal([503, "pool_not_found"]);
  });

  it("still serves a pool that an update has just removed", async () => {
    const { ask, processor } = await start();
    processor.update({ providers: [], pools: [pool({ id: "other", endpoints: [servers[2].address] })] });
    expect(kinds([await ask('{"model":"m"}', {}, { "x-envoy-backends-pool": "pool" })])).to.deep.equal(["requestBody"]);
    expect(pickOf(await ask('{"model":"m"}'))).to.equal(servers[2].address);
  });

  it("answers 500, and keeps the stream, when a scheduler throws", async () => {
    const errors = [];
    const logger = { debug() {}, warn() {}, error: ({ err }) => errors.push(err.message) };
    const { ask } = await start({ logger, scheduler: () => ({ schedule: () => expect.fail("a bug") }) });
    expect(refusalOf(await ask('{"model":"m"}'))).to.deep.equal([500, "internal_error"]);
    expect(errors).to.deep.equal(["a bug"]);
  });

  it("bounds the labels that clients choose, and drops those of a pool that is gone", async () => {
    const { ask, registry, processor, metric } = await start({ poolGracePeriodMs: 0 });
    await Promise.all(Array.from({ length: 70 }, (_, index) => ask(`{"model":"m${index}"}`)));
    await ask('{"model":"old"}');
    expect(await metric("picker_requests_total", { model: "(other)" })).to.equal(6);
    expect(await metric("picker_requests_total", { model: "old", target_model: "renamed" })).to.equal(1);
    processor.update({ providers: [], pools: [] });
    await eventually(async () => !(await registry.metrics()).includes('pool="pool"'));
  });

  it("is live at once, and ready from its first settings until it drains", async () => {
    const { health, processor } = await start({}, []);
    const watch = health.watch({ service: "readiness" })[Symbol.asyncIterator]();
    expect((await health.check({ service: "liveness" })).status).to.equal(Status.SERVING);
    expect((await watch.next()).value.status).to.equal(Status.NOT_SERVING);
    processor.update({ providers: [], pools: [] });
    expect((await watch.next()).value.status).to.equal(Status.SERVING);
    processor.drain();
    const service = "envoy.service.ext_proc.v3.ExternalProcessor";
    expect((await health.check({ service })).status).to.equal(Status.NOT_SERVING);
    expect(await health.check({ service: "other" }).catch(({ code }) => code)).to.equal(Code.NotFound);
  });
}

for (const [transport, startServer] of Object.entries(TRANSPORTS)) {
  describe(`the picker protocol, over ${transport}`, () => protocolTests(startServer));
}

describe("the draw of a target model", () => {
  for (const weights of [
    [50, 50],
    [25, 55, 50],
    [20, 20, 10],
    [0, 3, 0, 1],
  ]) {
    it(`gives each of the weights ${weights} exactly its share`, () => {
      const targets = weights.map((weight, index) => ({ name: String(index), weight }));
      const total = weights.reduce((sum, weight) => sum + weight);
      const counts = weights.map(() => 0);
      for (let step = 0; step < total; step++) counts[drawTarget(targets, (step + 0.5) / total)]++;
      expect(counts).to.deep.equal(weights);
    });
  }
});
