import Anthropic from "@anthropic-ai/sdk";
import { expect } from "chai";
import OpenAI from "openai";
import { startGateway } from "../support/gateway.js";
import { freePort } from "../support/http.js";
import { startModelServer } from "../support/model-server.js";
import { routeTo } from "../support/objects.js";
import { inferenceModel, llmPolicy, namesPicker, pickerService, podsOf, serverPool, v1Pool } from "../support/pools.js";
import { REPLIES } from "../support/provider-replies.js";
import { startSteeredPicker } from "../support/steered-picker.js";

const CHAT = { model: "chat", max_tokens: 50, messages: [{ role: "user", content: "Hi" }] };

describe("the formats of a pool, through Envoy", () => {
  let pod;
  let picker;
  let gateway;
  const baseOf = (pool) => `http://127.0.0.1:${gateway.port}/${pool}`;
  const anthropic = (pool) => new Anthropic({ baseURL: baseOf(pool), apiKey: "key", maxRetries: 0 });
  const openai = (pool) => new OpenAI({ baseURL: `${baseOf(pool)}/v1`, apiKey: "key", maxRetries: 0 });
  const errorOf = (promise) => promise.then(expect.fail, (error) => error);
  const sent = () => pod.requests.map(({ url, body }) => [url, JSON.parse(body).model]);
  const replyAs = (format, call) => (_request, response) => {
    const reply = REPLIES[format][call]({ model: "chat", json: {}, pieces: ["Hello"] });
    response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(reply));
  };

  before(async () => {
    pod = await startModelServer({ name: "pod" });
    const closedPort = await freePort();
    picker = await startSteeredPicker("theirs", undefined, [`127.0.0.1:${closedPort},${pod.address}`]);
    const speaking = (pool, formats) => [pool, ...podsOf(pool, [pod]), llmPolicy(pool, { formats }), routeTo(pool)];
    const [chat, plain] = [serverPool("chat", pod.port), v1Pool("plain", [pod.port])];
    gateway = await startGateway([
      ...speaking(chat, ["OpenAIChat"]),
      inferenceModel("chat", chat),
      inferenceModel("old", chat, { targetModels: [{ name: "much-newer" }] }),
      ...speaking(v1Pool("messages", [pod.port]), ["Gemini", "AnthropicMessages"]),
      ...speaking(v1Pool("gemini", [pod.port]), ["Gemini"]),
      ...speaking(v1Pool("theirs", [closedPort, pod.port], namesPicker("theirs")), ["OpenAIChat"]),
      ...pickerService("theirs", picker.port),
      ...[plain, ...podsOf(plain, [pod]), routeTo(plain)],
    ]);
  });
  afterEach(() => Object.assign(pod, { requests: [], onRequest: undefined }));
  after(async () => {
    await gateway?.stop();
    await Promise.all([pod.close(), picker.close()]);
  });

  it("serves Anthropic's client from Pods that speak OpenAI chat, under the model's new name", async () => {
    const { data, response } = await anthropic("chat")
      .messages.create({ ...CHAT, model: "old" })
      .withResponse();
    expect(data.content[0].text).to.equal("Hello from pod");
    expect(response.headers.get("x-envoy-backends-member")).to.equal("LLMServerPool/default/chat");
    expect(sent()).to.eql([["/chat/v1/chat/completions", "much-newer"]]);
  });

  it("converts a stream", async () => {
    expect(await anthropic("chat").messages.stream(CHAT).finalText()).to.equal("Hello from pod");
  });

  it("converts anew for a second Pod, behind someone else's picker", async () => {
    expect((await anthropic("theirs").messages.create(CHAT)).content[0].text).to.equal("Hello from pod");
    expect(sent()).to.eql([["/theirs/v1/chat/completions", "chat"]]);
  });

  it("converts to Messages before Gemini, and to Gemini with the model in the path", async () => {
    const hello = async (pool) => (await openai(pool).chat.completions.create(CHAT)).choices[0].message.content;
    pod.onRequest = replyAs("anthropic", "messages");
    expect(await hello("messages")).to.equal("Hello");
    pod.onRequest = replyAs("google", "generateContent");
    expect(await hello("gemini")).to.equal("Hello");
    expect(sent()).to.eql([
      ["/messages/v1/messages", "chat"],
      ["/gemini/v1beta/models/chat:generateContent", undefined],
    ]);
    expect(pod.requests[0].headers["anthropic-version"]).to.equal("2023-06-01");
  });

  it("leaves a request in the pool's own format its bytes, and opens no further stream for it", async () => {
    const streams = () => gateway.envoy.admin("/stats?filter=(prepare|convert).streams_started");
    const [before, body] = [await streams(), ' {"model": "chat",  "seed": 12345678901234567890}'];
    expect((await gateway.send({ path: "/chat/v1/chat/completions", body })).status).to.equal(200);
    expect(pod.requests[0].body.toString()).to.equal(body);
    expect(await streams())
      .to.equal(before)
      .and.to.include("prepare.streams_started");
  });

  it("answers 404 to another call of a format that the pool lacks, and 400 to what cannot be converted", async () => {
    const { max_tokens: _, ...counted } = CHAT;
    const lacked = await errorOf(anthropic("chat").messages.countTokens(counted));
    expect([lacked.status, lacked.error.error.type]).to.eql([404, "not_found_error"]);
    const refused = await errorOf(anthropic("chat").messages.create({ ...CHAT, novelty: 1 }));
    expect([refused.status, refused.error.type]).to.eql([400, "error"]);
    expect(refused.message).to.include("novelty");
    expect(pod.requests).to.eql([]);
  });

  it("answers 404 to a lacked call that names its model in the path, though the picker finds none in the body", async () => {
    const body = JSON.stringify({ contents: [{ parts: [{ text: "Hi" }] }] });
    const statusOf = async (path) => (await gateway.send({ path, body })).status;
    for (const call of ["generateContent", "streamGenerateContent?alt=sse", "countTokens"]) {
      expect(await statusOf(`/chat/v1beta/models/chat:${call}`), call).to.equal(404);
    }
    expect(await statusOf("/chat/model/chat/converse")).to.equal(404);
    expect([await statusOf("/chat/v1/chat/completions"), await statusOf("/chat/v1/messages")]).to.eql([400, 400]);
    expect(pod.requests).to.eql([]);
  });

  it("gives the picker's refusals the client's shape", async () => {
    const unknown = { ...CHAT, model: "unknown" };
    expect((await errorOf(anthropic("chat").messages.create(unknown))).error.error.type).to.equal("not_found_error");
    expect((await errorOf(openai("chat").chat.completions.create(unknown))).code).to.equal("model_not_found");
  });

  it("lists the declared models to both clients, and asks a Pod where any name will do", async () => {
    for (const client of [openai("chat"), anthropic("chat")]) {
      expect((await client.models.list()).data.map(({ id }) => id)).to.eql(["chat", "old"]);
    }
    expect(pod.requests).to.eql([]);
    const { headers } = await gateway.send({ path: "/plain/v1/models" });
    expect([headers["x-served-by"], headers["x-envoy-backends-member"]]).to.eql(["pod", undefined]);
  });
});
