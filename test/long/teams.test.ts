import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "chai";
import { CLIENTS, failureOf, MODES } from "../support/chat-clients.js";
import { eventually } from "../support/eventually.js";
import { send } from "../support/http.js";
import { failWith } from "../support/provider.js";
import { keyOf, startTeamGateway } from "../support/team-gateway.js";

const ID = "x-envoy-backends-request-id";
const POOL = "inferencepool_default_llama_0";
const AT_POD = { backend: POOL, member: "InferencePool/default/llama" };
const SPILLED = { backend: POOL, member: "Backend/default/claude/anthropic" };
const STATED = { outcome: "complete", inputTokens: 7, outputTokens: 3 };
const BUDGET = 5_000_000;

const chat = (more) => ({
  model: "llama",
  max_tokens: 5,
  messages: [{ role: "user", content: "secret-prompt" }],
  ...more,
});

describe("teams that share a gateway with every feature at once", () => {
  let gateway;
  let pod;
  let sent = 0;

  before(async () => {
    const teams = ["red", "blue", "leaver", "greedy", "spender"];
    gateway = await startTeamGateway({
      teams,
      tokens: BUDGET,
      queue: { maxRequests: 1 },
      flags: ["--drain-seconds=20"],
    });
    pod = gateway.pod;
  });
  afterEach(() => Object.assign(pod, { onRequest: undefined, betweenEvents: undefined }));
  after(() => gateway?.stop());

  function ask(team, more = {}, { headers, ...options } = {}) {
    sent++;
    const request = { port: gateway.port, path: "/v1/chat/completions", body: chat(more), ...options };
    return send({ ...request, headers: { authorization: `Bearer ${keyOf(team)}`, ...headers } });
  }

  const lineWith = (fields) =>
    eventually(
      () => gateway.lines().find((line) => Object.keys(fields).every((key) => line[key] === fields[key])) ?? false,
    );
  const lineOf = async (reply) => lineWith({ requestId: (await reply).headers[ID] });
  const metricShows = (line) =>
    eventually(async () => (await gateway.metrics()).includes(`\nenvoy_backends_${line}\n`));
  const queued = (count) => metricShows(`queue_requests{pool="${POOL}"} ${count}`);

  async function fillPod() {
    pod.isFull = true;
    await metricShows(`picker_waiting_requests{pool="${POOL}"} 1`);
  }

  /** Starts a stream, which stops after its first words until `resume` is called. */
  async function pausedStream(team, more = {}) {
    const reply = ask(team, { stream: true, ...more });
    const resume = await new Promise((paused) => {
      pod.betweenEvents = () => new Promise(paused);
    });
    pod.betweenEvents = undefined;
    return { reply, resume };
  }

  it("accounts for the official clients' requests, plain, streamed and converted, beside a large one", async () => {
    const large = ask("red", { stream: true, user: "x ".repeat(2e6) });
    for (const format of ["OpenAIResponses", "AnthropicMessages"]) {
      for (const [, onText] of MODES) {
        const { ask: askWithSdk, requests, read } = CLIENTS[format];
        const connection = { url: `http://127.0.0.1:${gateway.port}`, apiKey: keyOf("blue") };
        sent++;
        expect(read(await askWithSdk(connection, { ...requests.plain, model: "llama" }, onText)).text).to.equal(
          "Hello from pod",
        );
      }
    }
    expect(await lineOf(large)).to.include({ ...AT_POD, ...STATED, consumer: "red", attempts: 1, queueMs: 0 });
    await metricShows(`tokens_total{backend="${POOL}",model="llama",consumer="blue",type="output"} 12`);
  });

  it("gives a client the stream that the Pod would have, and lets it choose neither its name nor its id", async () => {
    const direct = await send({ port: pod.port, path: "/v1/chat/completions", body: chat({ stream: true }) });
    const headers = { "x-request-id": "mine", [ID]: "mine", "x-llm-d-inference-fairness-id": "blue" };
    const reply = await ask("red", { stream: true, user: "blue" }, { headers });
    expect(reply.text).to.equal(direct.text);
    expect(reply.headers[ID]).to.have.length(36);
    expect(await lineOf(reply)).to.include({ ...STATED, consumer: "red" });
  });

  it("counts a request once that spills from a failing Pod", async () => {
    pod.onRequest = failWith(500);
    expect(await lineOf(ask("red", { stream: true }))).to.include({ ...SPILLED, ...STATED, attempts: 2 });
  });

  it("logs a guard's refusal under the pool, and an unknown model under no backend", async () => {
    expect(await lineOf(ask("nobody"))).to.include({ backend: POOL, status: 401 });
    expect(await lineOf(ask("red", { model: "none" })))
      .to.include({ status: 404 })
      .and.not.have.property("backend");
  });

  it("charges nothing to a client that leaves the queue, spills its overflow, and logs each wait", async () => {
    await fillPod();
    const leaving = new AbortController();
    const left = failureOf(ask("leaver", { max_tokens: 2 * BUDGET }, { signal: leaving.signal }));
    await queued(1);
    await sleep(100);
    leaving.abort();
    await left;
    const line = await lineWith({ consumer: "leaver" });
    expect(line).to.include({ outcome: "incomplete", inputTokens: 0 });
    expect(line.queueMs).to.be.at.least(100);

    // Only one request at a time may exceed the budget, so this one passes only if the first has given its place back.
    await queued(0);
    const waiting = ask("leaver", { max_tokens: 2 * BUDGET });
    await queued(1);
    expect(await lineOf(ask("leaver"))).to.include({ ...SPILLED, ...STATED, attempts: 1 });
    await sleep(100);
    pod.isFull = false;
    expect(await lineOf(waiting)).to.include({ ...AT_POD, ...STATED });
    expect((await lineOf(waiting)).queueMs).to.be.at.least(100);
  });

  it("charges an estimate to a client that leaves once a Pod has its request", async () => {
    const leaving = new AbortController();
    pod.onRequest = () => leaving.abort() ?? true;
    await failureOf(ask("blue", {}, { signal: leaving.signal }));
    const line = await lineWith({ consumer: "blue", outcome: "incomplete" });
    expect(line).to.include({ estimated: true, inputTokens: Math.ceil(JSON.stringify(chat()).length / 4) });
    expect(line).to.have.property("queueMs");
  });

  it("reserves for a chat whatever its path calls it", async () => {
    const greedy = { max_tokens: 2 * BUDGET };
    const { reply, resume } = await pausedStream("greedy", greedy);
    for (const path of ["/v1/tokenize", "/v1/messages/count_tokens", "/v1/embeddings"]) {
      const line = await lineOf(ask("greedy", { ...greedy, model: "claude" }, { path }));
      expect(line, path).to.include({ status: 429, details: "token_budget_reserved" });
    }
    resume();
    await lineOf(reply);
    const served = ask("greedy", { ...greedy, model: "claude" }, { path: "/v1/tokenize" });
    expect(await lineOf(served)).to.include({ ...STATED, operation: "chat" });
  });

  it("refuses the team that has spent its budget on every model, and names it in the span", async () => {
    const usage = { prompt_tokens: BUDGET, completion_tokens: 1 };
    pod.onRequest = (_, response) =>
      response.setHeader("content-type", "application/json").end(JSON.stringify({ usage }));
    await ask("spender");
    pod.onRequest = undefined;
    const refused = await ask("spender", { model: "claude" });
    expect([refused.status, refused.json().error.code]).to.eql([429, "token_budget_exceeded"]);
    // These also fill Envoy's batch of spans.
    for (let count = 0; count < 4; count++) expect((await ask("red")).status).to.equal(200);
    const isRefused = ({ attributes }) => attributes["guid:x-request-id"] === refused.headers[ID];
    const { name, attributes } = await eventually(() => gateway.collector.spans.find(isRefused) ?? false);
    expect([name, attributes["envoy_backends.consumer"]]).to.eql(["chat claude", "spender"]);
  });

  it("ends a stream whose pool is deleted, and brings none of the pool's token series back", async () => {
    const { reply, resume } = await pausedStream("red");
    const hasSeries = async () => (await gateway.metrics()).includes(`backend="${POOL}"`);
    gateway.apply((objects) => objects.filter(({ metadata }) => !metadata.name.startsWith("llama")));
    await eventually(async () => !(await hasSeries()));
    resume();
    expect(await lineOf(reply)).to.include({ ...AT_POD, ...STATED });
    expect(await hasSeries()).to.equal(false);
    gateway.apply((objects) => objects);
    await eventually(async () => (await ask("red")).status === 200);
  });

  it("serves an open and a waiting request after SIGTERM, and has logged each request once with no secret", async () => {
    const { reply, resume } = await pausedStream("red");
    await fillPod();
    const waiting = ask("blue", { stream: true });
    await queued(1);
    const metrics = await gateway.metrics();
    const exited = gateway.serve.stop();
    await gateway.serve.waitFor(/letting open requests finish/);
    pod.isFull = false;
    resume();
    for (const each of [reply, waiting]) expect(await lineOf(each)).to.include({ ...AT_POD, ...STATED });
    expect(await exited).to.equal(0);
    expect(gateway.serve.stderr).not.to.include("Segmentation fault");

    const ids = gateway.lines().map(({ requestId }) => requestId);
    expect([ids.length, new Set(ids).size]).to.eql([sent, sent]);
    const { stdout, stderr } = gateway.serve;
    expect([stdout, stderr, metrics, ...gateway.collector.bodies].join()).not.to.match(/secret-(?:key|prompt)/);
  });
});
