import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { request as httpRequest } from "node:http";
import { expect } from "chai";
import { runtimeLayers } from "../../translators/output/bootstrap.js";
import { aiBackend, member, PASSTHROUGH } from "../support/ai-backends.js";
import { createAuthority } from "../support/certificates.js";
import { startCollector } from "../support/collector.js";
import { DUMMY_AWS_KEYS } from "../support/envoy.js";
import { eventually } from "../support/eventually.js";
import { startGateway } from "../support/gateway.js";
import { freePort } from "../support/http.js";
import { trafficPolicy } from "../support/kgateway-policies.js";
import { startLambda } from "../support/lambda.js";
import { modelRoute } from "../support/model-routes.js";
import { startModelServer } from "../support/model-server.js";
import { backend, routeTo, secret, staticBackend } from "../support/objects.js";
import { llmPolicy, podsOf, v1Pool } from "../support/pools.js";
import { failWith, startProvider } from "../support/provider.js";
import { USAGE } from "../support/provider-replies.js";

const CHAT = "v1/chat/completions";
const question = { model: "m", max_tokens: 9, messages: [{ role: "user", content: "a secret question" }] };
const PARENT = "00f067aa0ba902b7";

/** Envoy would otherwise hold a few spans for up to five seconds. */
function startTraced(objects, translate) {
  const staticLayer = { ...runtimeLayers().layers[0].layerSpecifier.value, "tracing.opentelemetry.min_flush_spans": 1 };
  return startGateway(objects, {
    translate,
    bootstrap: { layeredRuntime: { layers: [{ name: "test", staticLayer }] } },
  });
}

function newTrace(flags = "01") {
  const traceId = randomBytes(16).toString("hex");
  return { traceId, traceparent: `00-${traceId}-${PARENT}-${flags}` };
}

/** The request's span, and all others of its trace in the order of their start. */
async function spansOf(collector, traceId) {
  const own = () => collector.spans.filter((span) => span.traceId === traceId);
  await eventually(() => own().some(({ kind }) => kind === "server"));
  const attempts = own().filter(({ kind }) => kind !== "server");
  return {
    span: own().find(({ kind }) => kind === "server"),
    attempts: attempts.sort((a, b) => Number(a.start - b.start)),
  };
}

const genAiOf = ({ attributes }) => Object.keys(attributes).filter((key) => key.startsWith("gen_ai."));
const outcomes = (attempts) => attempts.map(({ name, attributes }) => [name, attributes["http.status_code"]]);

describe("traces, through Envoy", () => {
  const servers = {};
  let gateway;
  let collector;

  before(async () => {
    collector = await startCollector({ grpc: true });
    for (const kind of ["openai", "anthropic", "gemini"]) {
      servers[kind] = await startProvider({ kind, token: `secret-${kind}` });
    }
    servers.spare = await startProvider({ name: "spare", token: "secret-spare" });
    servers.pod = await startModelServer();
    servers.full = await startModelServer({ load: { running: 4, waiting: 20 } });
    servers.lambda = await startLambda({ keys: [DUMMY_AWS_KEYS], handler: () => ({ status_code: 201 }) });
    const { openai, anthropic, gemini, spare, pod, lambda } = servers;
    const [pool, spilling] = [v1Pool("pool", [pod.port]), v1Pool("spilling", [pod.port])];
    const queueing = v1Pool("queueing", [servers.full.port]);
    const endpointURL = `http://127.0.0.1:${lambda.port}`;
    const targets = [
      aiBackend("openai", member(openai)),
      aiBackend("claude", member(anthropic, { model: "pinned" })),
      aiBackend("gemini", member(gemini, { authToken: PASSTHROUGH })),
      aiBackend("tiers", [[member(openai)], [member({ ...openai, port: await freePort() })], [member(spare)]]),
      backend("lambda", {
        type: "AWS",
        aws: { accountId: "123456789012", lambda: { functionName: "f", endpointURL } },
      }),
      ...[staticBackend("web", [pod]), pool, spilling, queueing],
    ];
    const routes = targets.map((each) => routeTo(each));
    const objects = [
      ...[...targets, ...routes, ...podsOf(pool, [pod]), ...podsOf(spilling, [pod])],
      ...podsOf(queueing, [servers.full]),
      modelRoute("by-model", targets[0]),
      llmPolicy(spilling, { formats: ["OpenAIChat"], failover: { fallbackRef: { name: "claude" } } }),
      llmPolicy(queueing, { queue: { maxWait: "200ms" } }),
      secret("keys", { red: "secret-red" }),
      trafficPolicy("teams", [routes[1]], { apiKeyAuth: { secretRef: { name: "keys" } } }),
    ];
    gateway = await startTraced(objects, { otlpEndpoint: `127.0.0.1:${collector.port}`, requestLog: true });
  });

  after(() => Promise.all([gateway?.stop(), ...[collector, ...Object.values(servers)].map((each) => each.close())]));

  afterEach("no span holds a prompt, a reply or a key", () => {
    for (const server of Object.values(servers)) {
      Object.assign(server, { intercept: undefined, betweenEvents: undefined, onRequest: undefined });
    }
    expect(Buffer.concat(collector.bodies).toString("latin1")).to.not.match(/secret|Hello/);
  });

  async function trace(path, body?, headers = {}) {
    const { traceId, traceparent } = newTrace();
    const reply = await gateway.send({ path, body, headers: { traceparent, ...headers } });
    return { reply, ...(await spansOf(collector, traceId)) };
  }

  for (const stream of [false, true]) {
    it(`describes a ${stream ? "streamed" : "plain"} request once, on the request's span`, async () => {
      const { reply, span, attempts } = await trace(`/openai/${CHAT}`, { ...question, stream });
      expect(span).to.include({ name: "chat m", failed: false });
      expect(span.resource).to.include({ "service.name": "envoy-backends" });
      expect(span.attributes).to.not.have.any.keys("error.type", "grpc.path", "envoy_backends.consumer");
      expect(span.attributes).to.include({
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "openai",
        "gen_ai.request.model": "m",
        "gen_ai.response.model": "m",
        "gen_ai.response.finish_reasons": "stop",
        "gen_ai.usage.input_tokens": USAGE.input,
        "gen_ai.usage.output_tokens": USAGE.output,
        "envoy_backends.route": "httproute/default/openai/rule/0/match/0",
        "envoy_backends.member": "Backend/default/openai/openai",
        "guid:x-request-id": reply.headers["x-envoy-backends-request-id"],
      });
      expect(outcomes(attempts)).to.deep.equal([["attempt Backend/default/openai/openai", "200"]]);
      expect(genAiOf(attempts[0])).to.deep.equal([]);
    });
  }

  it("leaves the tokens off an attempt that ends after they are known", async () => {
    const usage = {
      ...{ prompt_tokens: 12_345_678, completion_tokens: 30 },
      prompt_tokens_details: { cached_tokens: 20 },
      completion_tokens_details: { reasoning_tokens: 10 },
    };
    let end;
    servers.openai.intercept = (_request, response) => {
      end = () => response.end();
      response.writeHead(200, { "content-type": "text/event-stream" });
      response.write(`data: ${JSON.stringify({ choices: [], usage })}\n\ndata: [DONE]\n\n`);
      return true;
    };
    const { traceId, response } = await openStream();
    await once(response, "data");
    end();
    const { span, attempts } = await spansOf(collector, traceId);
    expect(span.attributes).to.include({
      "gen_ai.usage.input_tokens": 12_345_678,
      "gen_ai.usage.cache_read.input_tokens": 20,
      "gen_ai.usage.reasoning.output_tokens": 10,
    });
    expect(attempts.map(genAiOf)).to.deep.equal([[]]);
  });

  async function openStream() {
    const { traceId, traceparent } = newTrace();
    const headers = { traceparent, "content-type": "application/json" };
    const target = { host: "127.0.0.1", port: gateway.port, path: `/openai/${CHAT}`, agent: false };
    const request = httpRequest({ ...target, method: "POST", headers });
    const [response] = await once(request.end(JSON.stringify({ ...question, stream: true })), "response");
    return { traceId, response };
  }

  it("shows a stream that its client left", async () => {
    servers.openai.betweenEvents = () => new Promise(() => {});
    const { traceId, response } = await openStream();
    await once(response, "data");
    response.destroy();
    const { span, attempts } = await spansOf(collector, traceId);
    expect(span.attributes).to.include({ "gen_ai.request.model": "m", response_flags: "DC" });
    expect(outcomes(attempts)).to.deep.equal([["attempt Backend/default/openai/openai", "200"]]);
  });

  it("continues the client's trace, and passes it on to the provider", async () => {
    const { span, attempts } = await trace(`/openai/${CHAT}`, question, { tracestate: "vendor=1" });
    expect(span).to.include({ parentId: PARENT, traceState: "vendor=1" });
    expect(attempts[0]).to.include({ parentId: span.id, kind: "client" });
    expect(servers.openai.requests.at(-1).headers).to.include({
      traceparent: `00-${span.traceId}-${attempts[0].id}-01`,
      tracestate: "vendor=1",
    });
  });

  it("starts a trace for a request that has none, and keeps none that the client chose not to", async () => {
    const { traceId, traceparent } = newTrace("00");
    await gateway.send({ path: `/openai/${CHAT}`, body: question, headers: { traceparent } });
    await gateway.send({ path: `/openai/${CHAT}`, body: question });
    const { span } = await spansOf(collector, servers.openai.requests.at(-1).headers.traceparent.split("-")[1]);
    expect(span).to.include({ name: "chat m", parentId: undefined });
    expect(collector.spans.map((each) => each.traceId)).to.not.include(traceId);
  });

  it("names the member of each attempt of a failover, one that refuses the connection too", async () => {
    servers.openai.intercept = failWith(503);
    const { span, attempts } = await trace(`/tiers/${CHAT}`, question);
    const members = [0, 1, 2].map((priority) => `Backend/default/tiers/openai-${priority}-0`);
    expect(attempts.map(({ name }) => name)).to.deep.equal(members.map((name) => `attempt ${name}`));
    expect(attempts.map(({ attributes }) => attributes["envoy_backends.member"])).to.deep.equal(members);
    expect(attempts.map(({ attributes }) => attributes.error)).to.deep.equal(["true", "true", undefined]);
    expect([attempts[0].failed, span.failed]).to.deep.equal([true, false]);
    expect(span.attributes).to.include({
      "envoy_backends.member": members[2],
      "gen_ai.usage.input_tokens": USAGE.input,
    });
  });

  it("names a pool's Pod by its address", async () => {
    const { span, attempts } = await trace(`/pool/${CHAT}`, { ...question, stream: true });
    expect(outcomes(attempts)).to.deep.equal([[`attempt ${servers.pod.address}`, "200"]]);
    expect(span.attributes).to.include({ "gen_ai.response.model": "m", "gen_ai.usage.output_tokens": 2 });
  });

  it("says how long a request waited in a queue", async () => {
    await eventually(async () => {
      const { span } = await trace(`/queueing/${CHAT}`, question);
      expect(span.attributes).to.include({ "error.type": "429" });
      expect(span.attributes["envoy_backends.queue.wait_ms"]).to.be.a("number").that.is.above(150);
    });
  });

  it("follows a converted request from a Pod to the pool's fallback", async () => {
    servers.pod.onRequest = (_request, response) => response.writeHead(503).end();
    const { span, attempts } = await trace("/spilling/v1/messages", question, { "anthropic-version": "2023-06-01" });
    expect(outcomes(attempts)).to.deep.equal([
      [`attempt ${servers.pod.address}`, "503"],
      ["attempt Backend/default/claude/anthropic", "200"],
    ]);
    expect(span.attributes).to.include({ "gen_ai.provider.name": "anthropic", "gen_ai.response.model": "pinned" });
  });

  it("names the route that the model chose", async () => {
    const { span, attempts } = await trace(`/${CHAT}`, { ...question, model: "by-model" });
    expect(span.attributes["envoy_backends.route"]).to.include("httproute/default/by-model/");
    expect(attempts).to.have.length(1);
  });

  it("names the consumer, and says why a request was refused", async () => {
    const known = await trace(`/claude/${CHAT}`, question, { "api-key": "secret-red" });
    expect(known.span.attributes).to.include({ "envoy_backends.consumer": "red" });
    const { span, attempts } = await trace(`/claude/${CHAT}`, question, { "api-key": "secret-guess" });
    expect(span.attributes).to.include({ "error.type": "401" });
    expect(span.attributes["envoy_backends.details"]).to.include("api_key");
    expect(attempts).to.deep.equal([]);
  });

  it("records the URL that the client asked for, without the query", async () => {
    const body = { contents: [{ parts: [{ text: "a secret question" }] }] };
    const path = "/gemini/v1beta/models/flash:generateContent";
    const { reply, span } = await trace(`${path}?key=secret-gemini`, body);
    expect(reply.status).to.equal(200);
    expect(span.attributes["http.url"]).to.equal(`http://127.0.0.1:${gateway.port}${path}`);
    expect((await trace("/nowhere?key=secret")).span.attributes).to.include({ "http.status_code": "404" });
    const grpc = await trace("/web/Call?key=secret", "", { "content-type": "application/grpc" });
    expect(grpc.span.attributes).to.have.property("grpc.path", "/web/Call");
  });

  it("traces other backends too, and leaves a Lambda call's signature valid", async () => {
    const { reply, span, attempts } = await trace("/lambda");
    expect(reply.status).to.equal(201);
    expect([genAiOf(span), attempts.length]).to.deep.equal([[], 1]);
    expect((await trace("/web")).span.name).to.equal("GET httproute/default/web/rule/0/match/0");
  });

  it("answers every request while the collector hangs or is gone, and reports again once it is back", async () => {
    const ask = async () => (await gateway.send({ path: `/openai/${CHAT}`, body: question })).status;
    const burst = async () => expect(await Promise.all(Array.from({ length: 10 }, ask))).to.eql(Array(10).fill(200));
    collector.hangs = true;
    await burst();
    await collector.close();
    await burst();
    collector = await startCollector({ grpc: true, port: collector.port });
    expect((await trace(`/openai/${CHAT}`, question)).span.name).to.equal("chat m");
  });
});

describe("a collector that takes OTLP over HTTPS, beside Backends that are not trusted", () => {
  const authority = createAuthority();
  let gateway;
  let collector;

  before(async () => {
    collector = await startCollector({ tls: authority.issue("127.0.0.1"), path: "/otlp/v1/traces" });
    const local = staticBackend("local", [collector]);
    gateway = await startTraced([local, routeTo(local)], {
      otlpEndpoint: `https://127.0.0.1:${collector.port}/otlp`,
      traceSampleRatio: 0,
      traceServiceName: "edge",
      caFile: authority.file,
      untrustedBackends: true,
    });
  });

  after(() => Promise.all([gateway?.stop(), collector.close()]));

  it("is reached at an address that no Backend may use, and at a ratio of 0 gets only the traces that clients began", async () => {
    await gateway.send({ path: "/local" });
    await gateway.send({ path: "/local", headers: { "x-client-trace-id": "mine", "x-envoy-force-trace": "true" } });
    const { traceId, traceparent } = newTrace();
    expect((await gateway.send({ path: "/local", headers: { traceparent } })).status).to.equal(403);
    const { span } = await spansOf(collector, traceId);
    expect(span.resource).to.include({ "service.name": "edge" });
    expect(collector.spans.filter((each) => each.traceId !== traceId)).to.deep.equal([]);
    expect([...collector.authorities]).to.deep.equal([`127.0.0.1:${collector.port}`]);
  });
});
