import { once } from "node:events";
import { connect, createServer } from "node:net";
import { createServer as createTlsServer } from "node:tls";
import { createGzip } from "node:zlib";
import Anthropic, { toFile } from "@anthropic-ai/sdk";
import { expect } from "chai";
import OpenAI from "openai";
import { Registry } from "prom-client";
import { silentLogger } from "../../lib/runtime/logger.js";
import { aiBackend, llmPolicy, member, withRoutes } from "../support/ai-backends.js";
import { createAuthority } from "../support/certificates.js";
import { eventually } from "../support/eventually.js";
import { startGateway } from "../support/gateway.js";
import { freePort, listen } from "../support/http.js";
import { failWith, startProvider } from "../support/provider.js";

const MEMBER = "x-envoy-backends-member";
const question = { model: "m", max_tokens: 10, messages: [{ role: "user", content: "Hi" }] };
const json = (status, body) => (_request, response) =>
  response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));

describe("the members of an AI Backend, through Envoy", () => {
  const registry = new Registry();
  const warnings = [];
  let gateway;
  let started = [];
  let count = 0;
  let name;

  async function provider(kind, intercept) {
    started.push(Object.assign(await startProvider({ kind, token: "token" }), { intercept }));
    return started.at(-1);
  }

  function deploy(members, spec) {
    const backend = aiBackend(name, members);
    return gateway.update([...withRoutes([backend]), ...(spec ? [llmPolicy(backend, spec)] : [])]);
  }

  const url = () => `http://127.0.0.1:${gateway.port}/${name}`;
  const openai = () => new OpenAI({ baseURL: url(), apiKey: "unused", maxRetries: 0 });
  const anthropic = () => new Anthropic({ baseURL: url(), apiKey: "unused", maxRetries: 0 });
  const post = (path, body = question) => gateway.send({ path: `/${name}/v1${path}`, body });
  const failure = (promise) => promise.then(expect.fail, (error) => error);

  /** The counts of this Backend's attempts, as "MEMBER OUTCOME". */
  async function attempts() {
    const { values } = await registry.getSingleMetric("envoy_backends_ai_attempts_total").get();
    const own = values.filter(({ labels }) => labels.backend === `default/${name}`);
    return Object.fromEntries(
      own.map(({ labels, value }) => [`${labels.member.split("/")[3]} ${labels.outcome}`, value]),
    );
  }

  before(async () => {
    const logger = { ...silentLogger, warn: (fields, message) => warnings.push({ ...fields, message }) };
    gateway = await startGateway([], { processor: { registry, logger } });
  });

  beforeEach(() => {
    name = `ai${++count}`;
  });

  afterEach(async () => {
    await Promise.all(started.map((server) => server.close()));
    started = [];
  });

  after(() => gateway?.stop());

  it("get the inference calls that their provider has, with a form's bytes as they were sent", async () => {
    const server = await provider("openai", json(200, {}));
    await deploy(member(server));
    const file = () => toFile(Buffer.from([0, 255, 13, 10, 1]), "a.bin");
    await openai().moderations.create({ input: "Hi" });
    await openai().images.generate({ prompt: "A cat" });
    await openai().images.edit({ prompt: "A hat", image: await file() });
    await openai().audio.speech.create({ model: "m", voice: "alloy", input: "Hi" });
    await openai().audio.transcriptions.create({ model: "m", file: await file() });
    await post("/rerank");
    const calls = [
      "moderations",
      "images/generations",
      "images/edits",
      "audio/speech",
      "audio/transcriptions",
      "rerank",
    ];
    expect(server.requests.map(({ url }) => url)).to.eql(calls.map((call) => `/v1/${call}`));
    const { body, headers } = server.requests[4];
    const form = await new Response(body, { headers: { "content-type": headers["content-type"] } }).formData();
    expect([...new Uint8Array(await form.get("file").arrayBuffer())]).to.eql([0, 255, 13, 10, 1]);
  });

  it("get their pinned model in a form, whose other fields stay", async () => {
    const server = await provider("openai", json(200, {}));
    await deploy(member(server, { model: "whisper-1" }));
    const bytes = [0, 255, 13, 10, 45, 45];
    const file = () => toFile(Buffer.from(bytes), "größe.bin");
    await openai().audio.transcriptions.create({ model: "dear", Model: "dear", language: "de", file: await file() });
    await openai().audio.transcriptions.create({ language: "de", file: await file() });
    expect(server.requests).to.have.length(2);
    for (const { body, headers } of server.requests) {
      const form = await new Response(body, { headers: { "content-type": headers["content-type"] } }).formData();
      expect([...form.keys()]).to.eql(["model", "language", "file"]);
      expect([form.get("model"), form.get("language"), form.get("file").name]).to.eql(["whisper-1", "de", "größe.bin"]);
      expect([...new Uint8Array(await form.get("file").arrayBuffer())]).to.eql(bytes);
    }
    const headers = { "content-type": "multipart/form-data; boundary=x" };
    const posing = await gateway.send({ path: `/${name}/v1/images/edits`, headers, body: '{"model":"dear"}' });
    expect([posing.status, server.requests.length]).to.eql([400, 2]);
  });

  it("get no other call of the SDKs, whose clients get 404 in their own shape", async () => {
    const server = await provider("openai");
    await deploy(member(server));
    const ofOpenAi = [
      openai().files.list(),
      openai().batches.create({}),
      openai().responses.retrieve("resp_1"),
      openai().beta.threads.messages.create("thread_1", { role: "user", content: "Hi" }),
    ];
    for (const { status, code } of await Promise.all(ofOpenAi.map(failure)))
      expect([status, code]).to.eql([404, "unknown_call"]);
    const ofAnthropic = [
      anthropic().messages.countTokens(question),
      anthropic().messages.batches.create({ requests: [] }),
    ];
    for (const { status, error } of await Promise.all(ofAnthropic.map(failure))) {
      expect([status, error.error.type]).to.eql([404, "not_found_error"]);
    }
    expect(server.requests).to.eql([]);
  });

  it("are skipped for a call that they lack, and the last that has it gives the answer", async () => {
    const servers = [await provider("anthropic"), await provider("openai", failWith(502)), await provider("anthropic")];
    await deploy(servers.map((server) => [member(server)]));
    const reply = await post("/moderations");
    expect([reply.status, reply.headers[MEMBER]]).to.eql([502, `Backend/default/${name}/openai-1-0`]);
    expect((await post("/files")).status).to.equal(404);
    expect(servers.map(({ requests }) => requests.length)).to.eql([0, 1, 0]);
    await eventually(async () =>
      expect(await attempts()).to.eql({ "anthropic-0-0 skipped": 1, "openai-1-0 failure": 1 }),
    );
  });

  for (const [delayMs, ends] of [
    [30, "connects"],
    [300, "connects"],
    [300, "fails"],
  ]) {
    it(`are skipped while their connection is pending, if it ${ends} after ${delayMs} ms`, async () => {
      let received = 0;
      const onSocket = (socket) => socket.on("error", () => {}).on("data", ({ length }) => (received += length));
      const tls = await listen(createTlsServer(createAuthority().issue("slow"), onSocket));
      const relay = (socket) => socket.pipe(connect(tls.port, tls.host).on("error", () => {})).pipe(socket);
      const delay = (socket) =>
        setTimeout(
          ends === "fails" ? () => socket.destroy() : relay,
          delayMs,
          socket.on("error", () => {}),
        );
      const { host, port, ...slow } = await listen(createServer(delay));
      started.push(tls, slow);
      const hostOverride = { host, port, insecureSkipVerify: true };
      const members = [
        member({ kind: "anthropic" }, {}, { hostOverride }),
        member(await provider("openai", json(200, {}))),
      ];
      const annotations = { "envoy-backends/tls-ports": `${port}` };
      await gateway.update(
        withRoutes([
          aiBackend(
            name,
            members.map((each) => [each]),
            annotations,
          ),
        ]),
      );
      const reply = await post("/moderations");
      expect([reply.status, reply.headers[MEMBER], received]).to.eql([200, `Backend/default/${name}/openai-1-0`, 0]);
    });
  }

  it("are left for a policy's statuses and after its timeout, and each attempt is counted", async () => {
    const refusing = await provider("openai", failWith(401));
    const silent = await provider("openai", () => true);
    const closed = { host: "127.0.0.1", port: await freePort() };
    const members = [refusing, closed, silent, await provider("openai")].map((server) => [member(server)]);
    await deploy(members, { failover: { statusCodes: [401], attemptTimeout: "1500ms" } });
    const reply = await post("/chat/completions");
    expect([reply.status, reply.headers[MEMBER]]).to.eql([200, `Backend/default/${name}/openai-3-0`]);
    const expected = {
      "openai-0-0 failure": 1,
      "openai-1-0 no_reply": 1,
      "openai-2-0 no_reply": 1,
      "openai-3-0 success": 1,
    };
    await eventually(async () => expect(await attempts()).to.eql(expected));

    await gateway.update([]);
    expect(await attempts()).to.eql({});
  });

  it("are named in the log once Envoy has left them out", async () => {
    const [failing, sound] = [await provider("openai", failWith(500)), await provider("openai")];
    await deploy([[member(failing), member(sound)]]);
    for (let sent = 0; sent < 60; sent++) await post("/chat/completions");
    const named = warnings.filter(({ backend }) => backend === `default/${name}`);
    expect(named.map(({ member }) => member)).to.eql([`Backend/default/${name}/openai-0-0`]);
  });

  describe("whose replies are converted", () => {
    const chunk = (delta, finish_reason = null) =>
      `data: ${JSON.stringify({ choices: [{ index: 0, delta, finish_reason }] })}\n\n`;
    const converted = async () =>
      Number((await gateway.envoy.admin("/stats?filter=ext_proc.convert.streams_started")).match(/\d+\s*$/)?.[0] ?? 0);

    it("cost no other request a stream or a changed byte", async () => {
      const server = await provider("openai");
      await deploy(member(server), { formats: ["OpenAIChat"] });
      const before = await converted();
      const body = '{ "model" : "m", "messages": [], "n": 1.0 }';
      const reply = await post("/chat/completions", body);
      expect(server.requests[0].body.toString()).to.equal(body);
      expect(await converted()).to.equal(before);
      const other = await post("/messages");
      expect(other.json().content).to.eql([{ type: "text", text: "Hello from openai" }]);
      expect(await converted()).to.equal(before + 1);
      for (const { headers } of [reply, other]) {
        expect(Object.keys(headers).filter((header) => header.startsWith("x-envoy-backends"))).to.eql([MEMBER]);
      }
    });

    it("send each event of a gzipped stream on before the next has come", async () => {
      let gzip;
      const server = await provider("openai", (_request, response) => {
        response.writeHead(200, { "content-type": "text/event-stream", "content-encoding": "gzip" });
        gzip = createGzip();
        gzip.pipe(response);
        gzip.write(chunk({ content: "One" }));
        gzip.flush();
        return true;
      });
      await deploy(member(server));
      const stream = anthropic().messages.stream(question);
      await once(stream, "text");
      gzip.end(`${chunk({ content: " two" }, "stop")}data: [DONE]\n\n`);
      expect(await stream.finalText()).to.equal("One two");
    });

    it("may send a plain reply of many megabytes", async () => {
      const content = "x".repeat(8_000_000);
      await deploy(
        member(await provider("openai", json(200, { choices: [{ message: { content }, finish_reason: "stop" }] }))),
      );
      expect((await anthropic().messages.create(question)).content[0].text).to.have.length(content.length);
    });

    it("give the client 502 for a page that is no reply", async () => {
      await deploy(member(await provider("openai", (_request, response) => response.end("<html>"))));
      const { status, error } = await failure(anthropic().messages.create(question));
      expect([status, error.error.message]).to.eql([
        502,
        "The server's reply cannot be read: the body is not valid JSON.",
      ]);
    });

    it("leave the reply of a later member that needs no conversion as it is", async () => {
      const body = { type: "message", content: [], unknown_field: 1 };
      const servers = [await provider("openai", failWith(503)), await provider("anthropic", json(200, body))];
      await deploy(servers.map((server) => [member(server)]));
      expect((await post("/messages")).json()).to.eql(body);
      expect(servers[1].requests[0].json).to.eql(question);
    });
  });
});
