import { createHash } from "node:crypto";
import { once } from "node:events";
import { request as httpRequest } from "node:http";
import Anthropic from "@anthropic-ai/sdk";
import { ApiError, GoogleGenAI } from "@google/genai";
import { expect } from "chai";
import OpenAI from "openai";
import { Registry } from "prom-client";
import { aiBackend, member } from "../support/ai-backends.js";
import { budgetPolicy } from "../support/budgets.js";
import { eventually } from "../support/eventually.js";
import { startGateway } from "../support/gateway.js";
import { bearer, issuer } from "../support/guards.js";
import { gatewayExtension, trafficPolicy } from "../support/kgateway-policies.js";
import { modelRoute } from "../support/model-routes.js";
import { backendRef, gateway as gatewayObject, route, rule, secret } from "../support/objects.js";
import { metricValue } from "../support/picker-client.js";
import { llmPolicy, podsOf, v1Pool } from "../support/pools.js";
import { failWith, startProvider } from "../support/provider.js";
import { USAGE } from "../support/provider-replies.js";
import { needValkey, startValkey } from "../support/valkey.js";

const CHAT = "/v1/chat/completions";
const question = { model: "m", max_tokens: 5, messages: [{ role: "user", content: "Hi" }] };
const streamed = { ...question, stream: true };
const EACH = USAGE.input + USAGE.output;
/** The estimate for a stream that is left after its first word. */
const ABANDONED = Math.ceil(JSON.stringify(streamed).length / 4) + 2;
const RED = '["apiKey:default/keys","red"]';
const digest = (consumer) => createHash("sha256").update(consumer).digest("hex");

/** A route changes a reply's headers before the meter sees them. */
const DISGUISES = {
  text: { name: "content-type", value: "text/plain" },
  events: { name: "content-type", value: "text/event-stream" },
  packed: { name: "content-encoding", value: "zstd" },
};

const keys = secret("keys", { red: "red-key", blue: "blue-key" });
const keySources = ["authorization", "x-api-key", "x-goog-api-key"].map((header) => ({ header }));
const guard = (name, targets) =>
  trafficPolicy(name, targets, { apiKeyAuth: { secretRef: { name: "keys" }, keySources } });
const callsTo = ({ requests }) => requests.map(({ url }) => url).filter((url) => url !== "/metrics");
const as = (team) => bearer(`${team}-key`);

const rewrite = { type: "URLRewrite", urlRewrite: { path: { type: "ReplacePrefixMatch", replacePrefixMatch: "/" } } };
const routeFor = (name, target) => route(name, [{ ...rule(`/${name}`, backendRef(target)), filters: [rewrite] }]);

/** A route from `/NAME`, with API keys and these budgets. */
function budgeted(name, target, ...budgets) {
  const own = routeFor(name, target);
  return [own, guard(name, [own]), budgetPolicy(name, [own], ...budgets)];
}

// Nothing here sets `countTokens`. What a budget was charged is read from the store.
describe("token budgets, through Envoy", () => {
  const registry = new Registry();
  const login = issuer("login");
  let valkey, hosted, flaky, pod, gateway, openai, objects;

  before(async function () {
    needValkey(this);
    valkey = await startValkey();
    hosted = await startProvider({ token: "hosted" });
    flaky = await startProvider({ token: "flaky" });
    pod = await startProvider({ name: "pod" });
    openai = aiBackend("openai", member(hosted));
    const tiers = aiBackend("tiers", [[member(flaky)], [member(hosted)]]);
    const [pool, spilling] = [v1Pool("pool", [pod.port]), v1Pool("spilling", [pod.port])];
    const [small, large] = [modelRoute("small", openai), modelRoute("large", openai)];
    const [open, tokens] = [routeFor("open", openai), routeFor("tokens", openai)];
    const optional = { providers: [login.provider()], validationMode: "AllowMissing" };
    objects = [
      ...[keys, openai, tiers, pool, spilling, ...podsOf(pool, [pod]), ...podsOf(spilling, [pod])],
      llmPolicy(pool, { formats: ["OpenAIChat"] }),
      llmPolicy(spilling, { failover: { fallbackRef: { name: "openai" } } }),
      ...budgeted("backend", openai, { tokens: 4 * EACH + ABANDONED }, { tokens: 1e6, window: "30d", per: "Target" }),
      ...budgeted("pool", pool, { tokens: 4 * EACH + ABANDONED }, { tokens: 1e6, window: "30d", per: "Target" }),
      ...budgeted("tiers", tiers, { tokens: 1000 }),
      ...budgeted("spilling", spilling, { tokens: 1000 }),
      ...budgeted("daily", openai, { tokens: 1, window: "1d" }),
      ...budgeted("brief", openai, { tokens: 1, window: "1s" }),
      ...Object.entries(DISGUISES).flatMap(([name, header]) => {
        const own = routeFor(name, openai);
        own.spec.rules[0].filters.push({ type: "ResponseHeaderModifier", responseHeaderModifier: { set: [header] } });
        return [own, budgetPolicy(name, [own], { tokens: EACH, per: "Target" })];
      }),
      ...budgeted("burst", openai, { tokens: 100 }),
      ...[small, large, guard("models", [small, large]), budgetPolicy("models", [small, large], { tokens: EACH })],
      ...[open, budgetPolicy("open", [open], { tokens: 1000 })],
      ...[tokens, gatewayExtension("login", { jwt: optional }), budgetPolicy("tokens", [tokens], { tokens: 1000 })],
      trafficPolicy("tokens", [tokens], { jwtAuth: { extensionRef: { name: "login" } } }),
    ];
    gateway = await startGateway(objects, {
      processor: { registry, budgetStore: valkey.url, budgetStoreTimeoutMs: 4000 },
    });
  });

  after(async () => {
    await gateway?.stop();
    await Promise.all([valkey?.stop(), hosted?.close(), flaky?.close(), pod?.close()]);
  });

  afterEach(() => {
    for (const server of [hosted, flaky, pod])
      Object.assign(server, { requests: [], intercept: undefined, betweenEvents: undefined });
  });

  const ask = (path, team, body = question) => gateway.send({ path, body, headers: as(team) });
  const statusOf = async (...args) => (await ask(...args)).status;

  /** Waits until the counter of a policy on the route of its name has this value. By default it is that of red's hour. */
  function charged(name, tokens, ending = `3600s:${digest(RED)}`) {
    const key = `envoy-backends:v1:budget:default/${name}:HTTPRoute/${name}:${ending}:spent`;
    return eventually(async () => expect(Number(await valkey.call("GET", key)), key).to.equal(tokens));
  }

  async function abandon(path, team, server) {
    server.betweenEvents = () => new Promise(() => {});
    const request = httpRequest({ host: "127.0.0.1", port: gateway.port, method: "POST", path, headers: as(team) });
    const [response] = await once(request.end(JSON.stringify(streamed)), "response");
    expect(response.statusCode).to.equal(200);
    for await (const chunk of response) if (chunk.includes("Hello")) break;
    server.betweenEvents = undefined;
  }

  for (const name of ["backend", "pool"]) {
    it(`lets one team run out on a ${name} while the other goes on`, async () => {
      const server = name === "pool" ? pod : hosted;
      const calls = [CHAT, "/v1/messages"].flatMap((call) => [question, streamed].map((body) => ({ call, body })));
      const askAll = async (team) => {
        const replies = [];
        for (const { call, body } of calls) replies.push(await ask(`/${name}${call}`, team, body));
        return replies;
      };
      await abandon(`/${name}${CHAT}`, "red", server);
      await charged(name, ABANDONED);
      for (const { text } of await askAll("red")) expect(text).to.include("Hello");
      await charged(name, 4 * EACH + ABANDONED);
      expect(callsTo(server)).to.eql(Array(5).fill(CHAT));

      for (const { status, headers } of await askAll("red")) {
        expect([status, Number(headers["retry-after"]) > 3000]).to.eql([429, true]);
      }
      expect(callsTo(server)).to.have.length(5);

      await abandon(`/${name}${CHAT}`, "blue", server);
      await charged(name, 4 * EACH + 2 * ABANDONED, "2592000s:all");
      for (const { text } of await askAll("blue")) expect(text).to.include("Hello");
      await charged(name, 2 * (4 * EACH + ABANDONED), "2592000s:all");
    });
  }

  for (const [name, title] of Object.entries({ tiers: "a multipool's fallback", spilling: "a pool's fallbackRef" })) {
    it(`charges ${title} once, and a request that fails everywhere nothing`, async () => {
      const first = name === "tiers" ? flaky : pod;
      first.intercept = failWith(503);
      hosted.intercept = failWith(503);
      expect(await statusOf(`/${name}${CHAT}`, "red")).to.equal(503);
      Object.assign(hosted, { requests: [], intercept: undefined });
      for (const body of [question, streamed]) expect(await statusOf(`/${name}${CHAT}`, "red", body)).to.equal(200);
      expect(callsTo(first)).not.to.be.empty;
      expect(hosted.requests).to.have.length(2);
      await charged(name, 2 * EACH);
    });
  }

  const urlOf = (name) => `http://127.0.0.1:${gateway.port}/${name}`;
  const refusals = (name) => metricValue(registry, "budget_refusals_total", { policy: `default/${name}` });
  const failureOf = (reply) => reply.then(expect.fail, (error) => error);

  it("gives each official SDK its own error at once if the wait is long", async () => {
    await ask(`/daily${CHAT}`, "red");
    const [baseURL, apiKey] = [urlOf("daily"), "red-key"];
    const google = new GoogleGenAI({ apiKey, httpOptions: { baseUrl: baseURL } });
    const errors = [
      await failureOf(new OpenAI({ baseURL: `${baseURL}/v1`, apiKey }).chat.completions.create(question)),
      await failureOf(new Anthropic({ baseURL, apiKey, authToken: null }).messages.create(question)),
      await failureOf(google.models.generateContent({ model: "m", contents: "Hi" })),
    ];
    expect(errors.map((error) => error.constructor)).to.eql([
      OpenAI.RateLimitError,
      Anthropic.RateLimitError,
      ApiError,
    ]);
    for (const { message } of errors) expect(message).to.include("Nothing is left of your budget of 1 tokens in 1d");
    expect(errors[0].code).to.equal("token_budget_exceeded");
    expect(errors[1].error.error.type).to.equal("rate_limit_error");
    expect(errors[2].message).to.include("RESOURCE_EXHAUSTED");
    expect(await refusals("daily")).to.equal(3);
  });

  it("has an SDK wait for the next window if that is near", async () => {
    const { completions } = new OpenAI({ baseURL: `${urlOf("brief")}/v1`, apiKey: "red-key" }).chat;
    await eventually(async () => {
      expect((await completions.create(question)).choices[0].message.content).to.include("Hello");
      return (await refusals("brief")) > 0;
    });
  });

  it("admits what fits of a burst and one request more, by their estimates", async () => {
    const estimate = Math.ceil(JSON.stringify(streamed).length / 4) + streamed.max_tokens;
    const admitted = Math.floor(100 / estimate) + 1;
    const [statuses, held] = [[], []];
    hosted.betweenEvents = () => new Promise((resolve) => held.push(resolve));
    const all = Array.from({ length: 20 }, async () => statuses.push(await statusOf(`/burst${CHAT}`, "red", streamed)));
    await eventually(() => statuses.length + held.length === 20);
    expect(statuses).to.eql(Array(20 - admitted).fill(429));
    for (const release of held) release();
    await Promise.all(all);
    await charged("burst", admitted * EACH);
  });

  it("applies the budget of the route that the model chooses", async () => {
    const statuses = [];
    for (const model of ["small", "small", "large", "large", "other"])
      statuses.push(await statusOf(CHAT, "red", { ...question, model }));
    expect(statuses).to.eql([200, 429, 200, 429, 404]);
    const disguised = { ...as("red"), "x-gateway-model-name": "other" };
    expect(
      (await gateway.send({ path: CHAT, body: { ...question, model: "small" }, headers: disguised })).status,
    ).to.equal(429);
    expect((await gateway.send({ path: "/v1/models" })).status).to.equal(200);
  });

  it("closes a route whose budget is per consumer, to all with no guard and else to whoever has no name", async () => {
    expect(await statusOf(`/open${CHAT}`, "red")).to.equal(500);
    for (const headers of [{ "x-envoy-backends-consumer": "red" }, bearer(login.token({ sub: undefined }))]) {
      const reply = await gateway.send({ path: `/tokens${CHAT}`, body: question, headers });
      expect([reply.status, reply.json().error.code]).to.eql([403, "consumer_unknown"]);
    }
    expect(hosted.requests).to.eql([]);
    await gateway.send({ path: `/tokens${CHAT}`, body: question, headers: bearer(login.token({ sub: "ada" })) });
    await charged("tokens", EACH, `3600s:${digest('["jwt:default:https://login.example","ada"]')}`);
  });

  it("charges a reply whose headers a route has changed", async () => {
    for (const name of Object.keys(DISGUISES)) {
      expect(await statusOf(`/${name}${CHAT}`, "red", { ...question, max_tokens: 500 }), name).to.equal(200);
      const key = `envoy-backends:v1:budget:default/${name}:HTTPRoute/${name}:3600s:all:spent`;
      await eventually(async () => expect(Number(await valkey.call("GET", key)), name).to.be.above(50));
    }
  });

  it("holds every route to its Gateway's budget, whatever the route's own policies say", async () => {
    const edge = gatewayObject("gateway", []);
    const theirs = aiBackend("shop/openai", member(hosted));
    const shop = routeFor("shop", theirs);
    shop.metadata.namespace = "shop";
    await gateway.update([
      ...[openai, routeFor("plain", openai), modelRoute("small", openai), theirs, shop],
      budgetPolicy("cap", [edge], { tokens: 3 * EACH, per: "Target" }),
      budgetPolicy("shop/cap", [shop], { tokens: 1e9, per: "Target" }),
      trafficPolicy("shop/lift", [shop], { apiKeyAuth: { disable: {} }, extProc: { disable: {} } }),
    ]);
    const paths = [`/shop${CHAT}`, CHAT, `/plain${CHAT}`];
    const statuses = [];
    for (const path of [...paths, ...paths])
      statuses.push(await statusOf(path, "red", { ...question, model: "small" }));
    expect(statuses).to.eql([200, 200, 200, 429, 429, 429]);

    const page = await registry.getSingleMetricAsString("envoy_backends_budget_refusals_total");
    expect(new Set(page.match(/(?<=policy=")[^"]+/g))).to.have.all.keys("default/cap", "shop/cap");
    expect(page).to.include('{policy="default/cap",reason="spent"} 3');
  });
});
