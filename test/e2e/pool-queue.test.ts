import { expect } from "chai";
import { Registry } from "prom-client";
import { createAffinityScheduler } from "../../lib/ext-proc/index.js";
import { aiBackend, member } from "../support/ai-backends.js";
import { eventually } from "../support/eventually.js";
import { startGateway } from "../support/gateway.js";
import { bearer, issuer } from "../support/guards.js";
import { gatewayExtension, trafficPolicy } from "../support/kgateway-policies.js";
import { modelRoute } from "../support/model-routes.js";
import { startModelServer } from "../support/model-server.js";
import { mountPicker } from "../support/mounted-picker.js";
import { routeTo, secret } from "../support/objects.js";
import { metricValue } from "../support/picker-client.js";
import { inferenceModel, llmPolicy, namesPicker, pickerService, podsOf, poolMember, v1Pool } from "../support/pools.js";
import { startProvider } from "../support/provider.js";

const MEMBER = "x-envoy-backends-member";
const FAIRNESS = "x-llm-d-inference-fairness-id";
const OBJECTIVE = "x-llm-d-inference-objective";

describe("a pool with a queue, through Envoy", () => {
  const registry = new Registry();
  const accounts = [];
  const tokens = issuer("tokens");
  let pod;
  let hosted;
  let picker;
  let gateway;
  let objects;
  let scheduled = [];
  let backlog = 10;

  /** Requests race each other from the picker to the Pod, so their order is noted here. */
  function scheduler() {
    const real = createAffinityScheduler();
    const schedule = (request, endpoints, count) => {
      const chosen = real.schedule(request, endpoints, count);
      if (chosen !== "shed") scheduled.push(...request.prompt.map((raw) => JSON.parse(Buffer.from(raw))[0].content));
      return chosen;
    };
    return { ...real, schedule };
  }

  function pool(name, queue, { spec = {}, policy = {}, guard } = {}) {
    const object = v1Pool(name, [pod.port], spec);
    const route = routeTo(object);
    return [
      ...[object, ...podsOf(object, [pod]), route, llmPolicy(object, { queue, ...policy })],
      inferenceModel(`${name}-old`, object, { modelName: "old", targetModels: [{ name: "newer" }] }),
      poolMember("InferenceObjective", `${name}-urgent`, object, { priority: 10 }),
      poolMember("InferenceObjective", `${name}-batch`, object, { priority: -5 }),
      ...(guard ? [trafficPolicy(name, [route], guard)] : []),
    ];
  }

  before(async () => {
    [pod, hosted] = await Promise.all([startModelServer({ name: "pod" }), startProvider({ token: "key" })]);
    const duplex = pool("duplex", { maxWait: "20s" }, { spec: namesPicker("picker") });
    // This picker has no policy among its objects, as one in a Deployment of its own has none.
    picker = await mountPicker(duplex.filter(({ kind }) => kind !== "LLMPolicy"));
    const spills = { failover: { fallbackRef: { name: "hosted" } } };
    objects = [
      ...[aiBackend("hosted", member(hosted)), secret("keys", { red: "red-key", blue: "blue-key" })],
      gatewayExtension("tokens", { jwt: { providers: [tokens.provider()] } }),
      ...pool("open", {}, { policy: { formats: ["OpenAIChat"] } }),
      ...pool("keyed", { maxRequests: 4 }, { guard: { apiKeyAuth: { secretRef: { name: "keys" } } } }),
      ...pool("signed", {}, { guard: { jwtAuth: { extensionRef: { name: "tokens" } } } }),
      ...pool("brief", { maxWait: "300ms", maxBytes: 10_000 }),
      ...pool("spills", { maxWait: "300ms", maxBytes: 10_000 }, { policy: spills }),
      ...pool("plain", undefined),
      modelRoute("by-name", v1Pool("open")),
      ...[...duplex, ...pickerService("picker", picker.port)],
    ];
    gateway = await startGateway(objects, {
      translate: { requestLog: true },
      processor: { registry, scheduler, poolGracePeriodMs: 0, onLlmRequest: (account) => accounts.push(account) },
    });
  });
  beforeEach(async () => {
    // A number of its own for each test tells a scrape of this load from one of an earlier test's.
    const waiting = ++backlog;
    pod.load = { running: 1, waiting };
    // A request without a body is never held, and makes the picker scrape its pool often.
    const headers = { "api-key": "red-key", ...bearer(tokens.token()) };
    const names = objects.filter(({ kind }) => kind === "InferencePool").map(({ metadata }) => metadata.name);
    await Promise.all(names.map((name) => gateway.send({ path: `/${name}/health`, headers })));
    await eventually(async () => (await metric("picker_waiting_requests")) === waiting * (names.length - 1));
    await eventually(async () => (await picker.metric("waiting_requests")) === waiting);
    [pod.requests, scheduled] = [[], []];
    registry.resetMetrics();
  });
  after(async () => {
    await gateway?.stop();
    await Promise.all([pod, hosted, picker].map((server) => server?.close()));
  });

  const idOf = (name) => `inferencepool_default_${name}_0`;
  const metric = (name, labels?) => metricValue(registry, name, labels);
  const outcomes = (outcome) => metric("queue_outcomes_total", { outcome });
  const untilWaiting = (count) => eventually(async () => (await metric("queue_requests")) === count);
  const textsAtPod = () => pod.requests.map(({ body }) => JSON.parse(body).messages[0].content);

  function ask(name, content = "Hi", { call = "chat/completions", model = "chat", ...more } = {}) {
    const body = { model, max_tokens: 5, messages: [{ role: "user", content }] };
    return gateway.send({ path: `/${name}/v1/${call}`, body, ...more });
  }

  /** Sends each request once the one before it is waiting, so that their order is known. */
  async function line(name, requests) {
    const replies = [];
    for (const [content, headers] of requests) {
      replies.push(ask(name, content, { headers }));
      await untilWaiting(replies.length);
    }
    return replies;
  }

  /** Gives the Pod room, and returns the prompts in the order in which they left the queue. */
  async function serveInOrder(replies) {
    pod.load = {};
    expect((await Promise.all(replies)).map(({ status }) => status)).to.eql(replies.map(() => 200));
    expect(textsAtPod()).to.have.members(scheduled);
    return scheduled;
  }

  it("holds requests while the Pod is full, and then sends them by priority and in turns", async () => {
    const replies = await line("open", [
      ["batch", { [OBJECTIVE]: "open-batch" }],
      ...["a1", "a2", "a3", "b1", "b2"].map((text) => [text, { [FAIRNESS]: text[0] }]),
      ["urgent", { [OBJECTIVE]: "open-urgent", [FAIRNESS]: "a" }],
    ]);
    expect(pod.requests).to.eql([]);
    expect(await serveInOrder(replies)).to.eql(["urgent", "a1", "b1", "a2", "b2", "a3", "batch"]);
    expect([await outcomes("dispatched"), await metric("picker_shed_total")]).to.eql([7, 0]);
  });

  it("takes turns by API key whatever the client claims, and makes room for a light consumer", async () => {
    const from = (team, text) => [text, { "api-key": `${team}-key`, [FAIRNESS]: text }];
    const replies = await line(
      "keyed",
      ["r1", "r2", "r3", "r4"].map((text) => from("red", text)),
    );
    const refused = await ask("keyed", "r5", { headers: from("red", "r5")[1] });
    expect([refused.status, refused.json().error.code, refused.headers["retry-after"]]).to.eql([
      429,
      "queue_full",
      "1",
    ]);
    const light = ask("keyed", "b1", { headers: from("blue", "b1")[1] });
    expect((await replies.pop()).status).to.equal(429);
    expect(await serveInOrder([...replies, light])).to.eql(["r1", "b1", "r2", "r3"]);
    expect(await outcomes("overflowed")).to.equal(2);
  });

  it("gives the tokens that name nobody one turn between them", async () => {
    const from = (sub, text) => [text, { ...bearer(tokens.token({ sub })), [FAIRNESS]: text }];
    const replies = await line("signed", [from(undefined, "x1"), from(undefined, "x2"), from("ada", "ada")]);
    expect(await serveInOrder(replies)).to.eql(["x1", "ada", "x2"]);
  });

  it("drops a request whose client has left", async () => {
    const client = new AbortController();
    const left = ask("open", "x".repeat(200_000), { signal: client.signal }).catch(({ name }) => name);
    await untilWaiting(1);
    expect(await metric("picker_buffered_bytes")).to.be.above(200_000);
    client.abort();
    await untilWaiting(0);
    expect([await left, await outcomes("abandoned"), await metric("picker_buffered_bytes")]).to.eql([
      "AbortError",
      1,
      0,
    ]);
    expect(await serveInOrder([ask("open", "stayed")])).to.eql(["stayed"]);
  });

  it("answers 429 in the client's shape after maxWait, and accounts for the wait", async () => {
    const { status, headers, json } = await ask("brief", "Hi", { call: "messages" });
    expect([status, json().type, json().error.type]).to.eql([429, "error", "rate_limit_error"]);
    const account = await accountOf(headers);
    expect(account.details).to.equal("queue_timeout");
    expect(account.queueMs).to.be.at.least(300);
    expect([await outcomes("timed_out"), await metric("picker_shed_total")]).to.eql([1, 1]);
    expect(await registry.metrics()).to.include(`queue_wait_seconds_bucket{le="0.25",pool="${idOf("brief")}"} 0`);
  });

  it("refuses a body that is too large to wait, and takes it when there is room", async () => {
    const large = () => ask("brief", "x".repeat(20_000));
    expect((await large()).json().error.code).to.equal("queue_full");
    pod.load = {};
    await eventually(async () => (await large()).status === 200);
    expect(await outcomes("immediate")).to.equal(1);
  });

  it("spills to the fallback after maxWait, and when the queue is full", async () => {
    const replies = await Promise.all([ask("spills", "Hi", { model: "old" }), ask("spills", "x".repeat(20_000))]);
    for (const { status, headers } of replies) {
      expect([status, headers[MEMBER], headers["x-envoy-backends-reply"]]).to.eql([
        200,
        "Backend/default/hosted/openai",
        undefined,
      ]);
    }
    expect(hosted.requests.map(({ body }) => JSON.parse(body).model)).to.have.members(["old", "chat"]);
    expect((await accountOf(replies[0].headers)).queueMs).to.be.at.least(300);
    await eventually(async () => (await metric("pool_spills_total", { cause: "full" })) === 2);
  });

  it("renames, converts and meters a request that has waited", async () => {
    const reply = ask("open", "Hi", { call: "messages", model: "old" });
    await untilWaiting(1);
    pod.load = {};
    const { json, headers } = await reply;
    expect([json().content[0].text, JSON.parse(pod.requests[0].body).model]).to.eql(["Hello from pod", "newer"]);
    const account = await accountOf(headers);
    expect([account.queueMs > 0, account.outputTokens]).to.eql([true, 2]);
    await eventually(async () => (await metric("picker_requests_in_flight")) === 0);
  });

  it("holds a request that was routed by its model", async () => {
    const reply = gateway.send({
      path: "/v1/chat/completions",
      body: { model: "by-name", messages: [{ content: "Hi" }] },
    });
    await untilWaiting(1);
    expect(await serveInOrder([reply])).to.eql(["Hi"]);
  });

  it("holds a body in full duplex at a picker that the pool names, and warns that this must be ours", async () => {
    const reply = ask("duplex", "x".repeat(300_000), { model: "old" });
    await eventually(async () => (await picker.metric("buffered_bytes")) > 300_000);
    expect(pod.requests).to.eql([]);
    pod.load = {};
    expect([(await reply).json().model, textsAtPod()[0].length]).to.eql(["newer", 300_000]);
    const found = gateway.translation.diagnostics.filter(({ message }) => message.includes("queue"));
    expect(found.map(({ object, code }) => [object.name, code])).to.eql([["duplex", "IgnoredField"]]);
  });

  it("sends or sheds at once in a pool without a queue", async () => {
    const replies = [await ask("plain"), await ask("plain", "Hi", { headers: { [OBJECTIVE]: "plain-batch" } })];
    expect([replies[0].status, replies[1].json().error.code]).to.eql([200, "overloaded"]);
    expect(await metric("queue_outcomes_total")).to.equal(0);
  });

  it("lets requests wait on when the policy changes, and turns them away with their pool and its series", async () => {
    const [reply] = await line("open", [["waiting"]]);
    const isPolicy = ({ metadata }) => metadata.name === "open-llm";
    const hasty = (policy) => ({ ...policy, spec: { ...policy.spec, queue: { maxWait: "1ms" } } });
    await gateway.update(objects.map((each) => (isPolicy(each) ? hasty(each) : each)));
    expect((await ask("open")).json().error.code).to.equal("queue_timeout");
    expect(await metric("queue_requests")).to.equal(1);

    await gateway.update(objects.filter(({ kind, metadata }) => kind !== "InferencePool" || metadata.name !== "open"));
    expect((await reply).json().error.code).to.equal("no_ready_endpoint");
    const ownSeries = new RegExp(`^envoy_backends_(queue|picker)_.*${idOf("open")}`, "m");
    await eventually(async () => !ownSeries.test(await registry.metrics()));
    await gateway.update(objects);
  });

  // A processor cannot be undrained, so this comes last.
  it("decides the waiting requests as if there were no queue when the processor drains", async () => {
    const replies = await line("open", [["critical"], ["sheddable", { [OBJECTIVE]: "open-batch" }]]);
    gateway.processor.drain();
    const statuses = (await Promise.all([...replies, ask("open")])).map(({ status }) => status);
    expect([statuses, await outcomes("drained")]).to.eql([[200, 429, 200], 2]);
  });

  function accountOf(headers) {
    return eventually(
      () => accounts.find(({ requestId }) => requestId === headers["x-envoy-backends-request-id"]) ?? false,
    );
  }
});
