import { once } from "node:events";
import { request as httpRequest } from "node:http";
import { connect } from "node:http2";
import { buffer } from "node:stream/consumers";
import { gzipSync } from "node:zlib";
import { expect } from "chai";
import { Registry } from "prom-client";
import { silentLogger } from "../../lib/runtime/logger.js";
import { aiBackend, member } from "../support/ai-backends.js";
import { eventually } from "../support/eventually.js";
import { startGateway } from "../support/gateway.js";
import { bearer, issuer } from "../support/guards.js";
import { gatewayExtension, trafficPolicy } from "../support/kgateway-policies.js";
import { modelRoute } from "../support/model-routes.js";
import { backend, backendRef, route, rule, secret } from "../support/objects.js";
import { metricValue } from "../support/picker-client.js";
import { llmPolicy, podsOf, v1Pool } from "../support/pools.js";
import { failWith, startProvider } from "../support/provider.js";
import { USAGE } from "../support/provider-replies.js";

const CHAT = "/v1/chat/completions";
const question = { model: "m", messages: [{ role: "user", content: "a private question" }] };
const streamed = { ...question, stream: true };
const STATED = { inputTokens: USAGE.input, outputTokens: USAGE.output };

const quota = (name, { tokens, per = "Target" }) =>
  llmPolicy(route(name, []), { tokenBudgets: [{ tokens, window: "1h", per }] });

describe("the account of an LLM request", () => {
  const registry = new Registry();
  const accounts = [];
  const lines = [];
  const [first, second] = [issuer("first"), issuer("second")];
  const servers = {};
  let gateway;
  let objects;

  before(async () => {
    for (const kind of ["openai", "anthropic", "azureopenai"])
      servers[kind] = await startProvider({ kind, token: kind });
    servers.spare = await startProvider({ name: "spare", token: "spare" });
    servers.open = await startProvider({ name: "open" });
    const { openai, anthropic, azureopenai, spare, open } = servers;
    const pool = v1Pool("pool", [open.port]);
    const plain = backend("plain", { type: "Static", static: { hosts: [{ host: open.host, port: open.port }] } });
    const backends = [
      aiBackend("openai", member(openai)),
      aiBackend("claude", member(anthropic, { model: "pinned" })),
      aiBackend("azure", member(azureopenai, { apiVersion: "2024-02-01" })),
      aiBackend("both", [[member(openai)], [member(spare)]]),
      aiBackend("doomed", member(spare)),
      v1Pool("empty"),
    ];
    const rewrite = {
      type: "URLRewrite",
      urlRewrite: { path: { type: "ReplacePrefixMatch", replacePrefixMatch: "/" } },
    };
    const routeFor = (name, target) => route(name, [{ ...rule(`/${name}`, backendRef(target)), filters: [rewrite] }]);
    const spilling = (name, fallback, pods, more = {}) => {
      const each = v1Pool(name, [open.port]);
      const policy = llmPolicy(each, { failover: { fallbackRef: { name: fallback } }, ...more });
      return [each, ...podsOf(each, pods), policy, routeFor(name, each)];
    };
    const strict = [aiBackend("strict", member(openai)), v1Pool("strict-pool", [open.port])];
    const [teams, tokens, capped] = [
      routeFor("teams", backends[0]),
      routeFor("tokens", plain),
      routeFor("capped", pool),
    ];
    objects = [
      ...[...backends, pool, plain, ...podsOf(pool, [open])],
      ...[...backends, pool].map((each) => routeFor(each.metadata.name, each)),
      ...[teams, quota("teams", { tokens: 20, per: "Consumer" }), secret("keys", { red: "red-key", blue: "blue-key" })],
      trafficPolicy("teams", [teams], { apiKeyAuth: { secretRef: { name: "keys" } } }),
      ...[tokens, quota("tokens", { tokens: 10, per: "Consumer" })],
      gatewayExtension("issuers", { jwt: { providers: [first.provider(), second.provider()] } }),
      trafficPolicy("tokens", [tokens], { jwtAuth: { extensionRef: { name: "issuers" } } }),
      ...[capped, quota("capped", { tokens: 1e9 })],
      ...[routeFor("static", plain), quota("static", { tokens: 1e9 })],
      ...spilling("spills", "claude", [open], { formats: ["OpenAIChat"] }),
      ...spilling("podless", "strict", []),
      ...strict.flatMap((each) => [each, routeFor(each.metadata.name, each)]),
      ...[...podsOf(strict[1], [open]), llmPolicy(strict[1], { formats: ["OpenAIChat"] })],
      ...[modelRoute("hosted-model", backends[1]), modelRoute("local-model", pool)],
    ];
    gateway = await startGateway(objects, {
      translate: { requestLog: true, countTokens: true, allowCidrs: ["127.0.0.0/8"] },
      processor: {
        registry,
        withoutStreamUsage: ["backend_default_strict_0", "inferencepool_default_strict-pool_0"],
        onLlmRequest: (account) => accounts.push(account),
        logger: {
          ...silentLogger,
          info: (fields, message) => lines.push({ ...fields, message }),
          error: console.error,
        },
      },
    });
    expect(gateway.translation.diagnostics.filter(({ severity }) => severity === "error")).to.deep.equal([]);
  });

  after(() => Promise.all([gateway?.stop(), ...Object.values(servers).map((server) => server.close())]));

  afterEach(() => {
    for (const server of Object.values(servers))
      Object.assign(server, { intercept: undefined, betweenEvents: undefined });
  });

  async function accountOf(headers) {
    const id = headers["x-envoy-backends-request-id"];
    expect(id).to.match(/^[\da-f-]{36}$/);
    const own = () => accounts.filter(({ requestId }) => requestId === id);
    await eventually(() => own().length > 0);
    expect(own()).to.have.length(1);
    return own()[0];
  }

  async function ask(path, body, headers = {}) {
    const reply = await gateway.send({ path, body, headers });
    return { ...reply, account: await accountOf(reply.headers) };
  }

  const answerWith = (headers, body) => (_request, response) => response.writeHead(200, headers).end(body);
  const sentTo = (name) => servers[name].requests.findLast(({ url }) => url !== "/metrics");

  it("logs one line with no prompt, and gives the client its id beside the provider's", async () => {
    const body = JSON.stringify({ model: "m-1", usage: { prompt_tokens: 7, completion_tokens: 3 } });
    const head = { "content-type": "application/json", "content-length": body.length, "x-request-id": "theirs" };
    servers.openai.intercept = answerWith(head, body);
    const { account, headers, text } = await ask(`/openai${CHAT}`, question);
    expect(text).to.equal(body);
    expect(headers).to.include({ "x-request-id": "theirs", "content-length": String(body.length) });
    expect(account).to.include({
      ...STATED,
      ...{ route: "httproute/default/openai/rule/0/match/0", member: "Backend/default/openai/openai", attempts: 1 },
      ...{ operation: "chat", provider: "openai", requestModel: "m", responseModel: "m-1", outcome: "complete" },
    });
    expect(lines.filter(({ requestId }) => requestId === account.requestId)).to.deep.equal([
      { ...account, message: "LLM request" },
    ]);
    expect(JSON.stringify(lines)).not.to.include("private");
  });

  for (const [path, server] of Object.entries({ openai: "openai", pool: "open", capped: "open", static: "open" })) {
    it(`asks for the usage of a default stream at /${path}, and hides it`, async () => {
      const body = '{ "model": "m", "seed": 12345678901234567890, "stream": true, "messages": [] }';
      const { account, text } = await ask(`/${path}${CHAT}`, body);
      expect(sentTo(server).body.toString()).to.equal(`{"stream_options":{"include_usage":true},${body.slice(1)}`);
      expect(text).to.match(/"Hello".*"stop"}]}\n\ndata: \[DONE]\n\n$/s);
      expect(account).to.include({ ...STATED, finishReason: "stop", upstream: `127.0.0.1:${servers[server].port}` });
      expect(account.timeToFirstTokenMs).to.be.within(0, account.durationMs);
    });
  }

  it("shows the usage to a client that asked", async () => {
    const body = { ...streamed, stream_options: { include_usage: true } };
    const { account, text } = await ask(`/openai${CHAT}`, body);
    expect(sentTo("openai").body.toString()).to.equal(JSON.stringify(body));
    expect(text).to.include('"prompt_tokens":7');
    expect(account).to.include(STATED);
  });

  it("gives no free tokens for a false, a repeated key, a compressed body or an encoding that it cannot read", async () => {
    const twice = '{"model":"m","stream_options":{},"stream":true,"stream_options":{"include_usage":false,"x":1}}';
    const { account, text } = await ask(`/capped${CHAT}`, gzipSync(twice), { "content-encoding": "gzip" });
    expect(
      sentTo("open")
        .body.toString()
        .match(/{"include_usage":true,"x":1}/g),
    ).to.have.length(2);
    expect(text).not.to.include("usage");
    expect(account).to.include(STATED);
    await ask(`/capped${CHAT}`, question, { "accept-encoding": "zstd, gzip;q=0.5" });
    expect(sentTo("open").headers["accept-encoding"]).to.equal("gzip;q=0.5");
    expect((await ask(`/static${CHAT}`, "{}", { "content-encoding": "zstd" })).status).to.equal(415);
    expect((await ask(`/static${CHAT}`, '{"stream":true,"temperature":NaN}')).status).to.equal(400);
  });

  it("hides the usage in a compressed stream", async () => {
    const kept = 'data: {"choices":[{"delta":{"content":"Hi"},"finish_reason":"stop"}]}\r\n\r\n';
    const usage = 'data: {"choices":[],"usage":{"prompt_tokens":7,"completion_tokens":3}}\r\n\r\n';
    const head = { "content-type": "text/event-stream", "content-encoding": "gzip" };
    servers.openai.intercept = answerWith(head, gzipSync(`${kept}${usage}data: [DONE]`));
    const { account, text, headers } = await ask(`/openai${CHAT}`, streamed);
    expect([text, headers["content-encoding"]]).to.deep.equal([`${kept}data: [DONE]`, undefined]);
    expect(account).to.include(STATED);
  });

  it("counts converted replies, whichever side is OpenAI's", async () => {
    const toOpenAi = await ask("/openai/v1/messages", { ...streamed, max_tokens: 9 });
    expect(toOpenAi.text).to.include("message_stop");
    expect(toOpenAi.account).to.include(STATED);
    const toClaude = await ask("/claude/v1/responses", { model: "m", input: "hi", stream: true });
    expect(toClaude.account).to.include({ ...STATED, provider: "anthropic", responseModel: "pinned" });
  });

  it("keeps stream_options from the servers that refuse it, and estimates if they state no usage", async () => {
    const body = JSON.stringify(streamed);
    const { account, status } = await ask(`/azure${CHAT}`, body);
    expect([status, sentTo("azureopenai").body.toString()]).to.deep.equal([200, body]);
    const outputTokens = Math.ceil("Hello from azureopenai".length / 4);
    expect(account).to.include({ estimated: true, inputTokens: Math.ceil(body.length / 4), outputTokens });
    expect((await ask("/claude", { ...streamed, max_tokens: 9 })).account).to.include(STATED);
    expect(sentTo("anthropic").json).not.to.have.property("stream_options");
  });

  it("sends no stream_options to the clusters that the operator lists, converted or spilled to", async () => {
    for (const [name, server] of Object.entries({ strict: "openai", "strict-pool": "open", podless: "openai" })) {
      for (const call of [CHAT, "/v1/messages"]) {
        const { account } = await ask(`/${name}${call}`, { ...streamed, max_tokens: 9 });
        expect(sentTo(server).json, `${name}${call}`)
          .to.include({ stream: true })
          .and.not.have.property("stream_options");
        expect(account, `${name}${call}`).to.include({ outcome: "complete", estimated: true });
      }
    }
  });

  it("keeps one account of a request that a pool converts, or spills to its fallback", async () => {
    const converted = await ask("/spills/v1/messages", { ...streamed, max_tokens: 9 });
    const pod = { member: "InferencePool/default/spills", upstream: `127.0.0.1:${servers.open.port}`, attempts: 1 };
    expect(converted.account).to.include({ ...STATED, ...pod });

    servers.open.intercept = failWith(503);
    const { account, text } = await ask(`/spills${CHAT}`, streamed);
    expect(text).to.include("Hello").and.not.include("usage");
    expect(account).to.include({ ...STATED, backend: converted.account.backend, attempts: 2, provider: "anthropic" });
    expect(account).to.include({ member: "Backend/default/claude/anthropic", responseModel: "pinned" });
    expect(await metricValue(registry, "tokens_total", { backend: account.backend })).to.equal(20);
    expect((await ask(`/podless${CHAT}`, question)).account).to.include({ ...STATED, attempts: 1 });
  });

  it("follows a request that is routed by its model, and logs one whose model no route has", async () => {
    for (const model of ["hosted-model", "local-model"]) {
      const { account, text } = await ask(CHAT, { ...streamed, model });
      expect(text).to.include("Hello").and.not.include("usage");
      expect(account).to.include({
        ...STATED,
        requestModel: model,
        route: `httproute/default/${model}/rule/0/match/0`,
      });
    }
    const { account } = await ask(CHAT, { ...streamed, model: "unheard-of" });
    expect(account).to.include({ status: 404, requestModel: "unheard-of", route: "models/404", inputTokens: 0 });
    expect(await registry.metrics()).not.to.include("unheard-of");
  });

  it("takes a stream for complete if its client leaves after the finish reason", async () => {
    const event = 'data: {"choices":[{"delta":{"content":"12345"},"finish_reason":"stop"}]}\n\n';
    servers.openai.intercept = (_request, response) =>
      response.writeHead(200, { "content-type": "text/event-stream" }).write(`${event}data: [DONE]\n\n`) || true;
    const request = httpRequest({ port: gateway.port, host: "127.0.0.1", method: "POST", path: `/openai${CHAT}` });
    const [response] = await once(request.end(JSON.stringify(streamed)), "response");
    await once(response, "data");
    response.destroy();
    expect(await accountOf(response.headers)).to.include({ outcome: "complete", estimated: true, outputTokens: 2 });
  });

  it("counts a request that fails over once, and one that fails not at all", async () => {
    servers.openai.intercept = failWith(500);
    const { account } = await ask(`/both${CHAT}`, streamed);
    expect(account).to.include({ ...STATED, attempts: 2, member: "Backend/default/both/openai-1-0" });
    expect(await metricValue(registry, "tokens_total", { backend: account.backend })).to.equal(10);
    const free = { inputTokens: 0, outputTokens: 0, outcome: "error" };
    expect((await ask(`/openai${CHAT}`, streamed)).account).to.include({ ...free, status: 500 });
    expect((await ask(`/empty${CHAT}`, streamed)).account).to.include({ ...free, status: 503 });
    expect((await ask("/openai/v1/files", streamed)).account).to.include({ ...free, details: "ai_unknown_call" });
  });

  it("estimates a stream that is abandoned, and a request that is abandoned before its reply", async () => {
    const body = JSON.stringify(streamed);
    const open = () => httpRequest({ port: gateway.port, host: "127.0.0.1", method: "POST", path: `/openai${CHAT}` });
    const estimate = { outcome: "incomplete", estimated: true, inputTokens: Math.ceil(body.length / 4) };
    servers.openai.betweenEvents = () => new Promise(() => {});
    const [response] = await once(open().end(body), "response");
    await once(response, "data");
    response.destroy();
    expect(await accountOf(response.headers)).to.include({ ...estimate, outputTokens: 2 });

    const request = open().on("error", () => {});
    const { headers } = await new Promise((resolve) => {
      servers.openai.intercept = (seen) => resolve(seen) ?? true;
      request.end(body);
    });
    request.destroy();
    const account = await accountOf({ "x-envoy-backends-request-id": headers["x-request-id"] });
    expect(account).to.include({ ...estimate, outputTokens: 0 });
  });

  it("does not take model lists and token counts for uncounted replies", async () => {
    const [uncounted, logged] = [await metricValue(registry, "uncounted_replies_total"), accounts.length];
    expect((await gateway.send({ path: "/static/v1/models" })).status).to.equal(200);
    const { account } = await ask("/claude/v1/messages/count_tokens", question);
    expect(account).to.include({ status: 200, inputTokens: 0, operation: "count_tokens" });
    expect(await metricValue(registry, "uncounted_replies_total")).to.equal(uncounted);
    expect(accounts).to.have.length(logged + 1);
  });

  it("charges the consumer that the key names, and refuses it in its own format once its budget is spent", async () => {
    const red = { "api-key": "red-key", "x-envoy-backends-consumer": "blue" };
    for (const body of [question, streamed]) {
      expect((await ask(`/teams${CHAT}`, body, red)).account).to.include({ ...STATED, consumer: "red" });
    }
    const sent = servers.openai.requests.length;
    const refused = await ask("/teams/v1/messages", question, red);
    expect(refused.json()).to.nested.include({ type: "error", "error.type": "rate_limit_error" });
    expect(Number(refused.headers["retry-after"])).to.be.above(0);
    expect(refused.account).to.include({ status: 429, consumer: "red", details: "token_budget_exceeded" });
    expect(servers.openai.requests).to.have.length(sent);
    expect((await ask(`/teams${CHAT}`, question, { "api-key": "blue-key" })).status).to.equal(200);
    expect(await metricValue(registry, "tokens_total", { consumer: "red" })).to.equal(20);
  });

  it("keeps the namesakes of two issuers apart", async () => {
    const statuses = [];
    for (const each of [first, first, second]) {
      const { status, account } = await ask(`/tokens${CHAT}`, question, bearer(each.token({ sub: "ada" })));
      expect(account.consumer).to.equal("ada");
      statuses.push(status);
    }
    expect(statuses).to.deep.equal([200, 429, 200]);
  });

  it("logs a request that a guard refuses", async () => {
    const { account } = await ask(`/teams${CHAT}`, question, { "api-key": "wrong" });
    expect(account).to.include({ status: 401, outcome: "error", route: "httproute/default/teams/rule/0/match/0" });
    expect(account).not.to.have.property("consumer");
  });

  it("passes large bodies beside small ones, and gives their room back", async () => {
    const large = { ...streamed, padding: "x".repeat(3_000_000) };
    const sends = ["static", "capped", "both"].flatMap((path) =>
      [large, streamed, streamed].map((body) => ask(`/${path}${CHAT}`, body)),
    );
    for (const { account } of await Promise.all(sends)) expect(account).to.include(STATED);
    expect(await metricValue(registry, "meter_buffered_bytes")).to.equal(0);
  });

  it("gives all of a long stream to an HTTP/2 client that stops reading meanwhile", async () => {
    const text = `data: {"choices":[{"delta":{"content":"${"x".repeat(4000)}"}}]}\n\n`.repeat(1500);
    const usage = 'data: {"choices":[],"usage":{"prompt_tokens":7,"completion_tokens":3}}\n\n';
    servers.open.intercept = answerWith({ "content-type": "text/event-stream" }, text + usage);
    const session = connect(`http://127.0.0.1:${gateway.port}`);
    try {
      const stream = session.request({ ":method": "POST", ":path": `/capped${CHAT}` }).end(JSON.stringify(streamed));
      const [headers] = await once(stream, "response");
      expect((await ask(`/openai${CHAT}`, streamed)).account).to.include(STATED);
      expect((await buffer(stream)).equals(Buffer.from(text))).to.equal(true);
      expect(await accountOf(headers)).to.include(STATED);
    } finally {
      session.destroy();
    }
  });

  it("fills OpenTelemetry's histograms, and removes a deleted Backend's series", async () => {
    const { backend: label } = (await ask(`/doomed${CHAT}`, streamed)).account;
    const labels = `backend="${label}",gen_ai_operation_name="chat",gen_ai_provider_name="openai",gen_ai_request_model="m",gen_ai_response_model="m"`;
    const page = await registry.metrics();
    expect(page).to.include(`gen_ai_client_token_usage_sum{${labels},gen_ai_token_type="input"} 7`);
    for (const name of ["request_duration", "time_to_first_token", "time_per_output_token"]) {
      expect(page).to.include(`gen_ai_server_${name}_seconds_count{${labels}} 1`);
    }
    await gateway.update(objects.filter(({ metadata }) => metadata.name !== "doomed"));
    expect(await registry.metrics()).not.to.include(label);
  });

  it("stays with a stream that has a budget while it drains", async () => {
    servers.open.betweenEvents = () => gateway.processor.drain();
    const { account, text } = await ask(`/static${CHAT}`, streamed);
    expect(text).not.to.include("usage");
    expect(account).to.include(STATED);
  });
});
