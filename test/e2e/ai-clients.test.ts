import Anthropic from "@anthropic-ai/sdk";
import { GoogleGenAI } from "@google/genai";
import { expect } from "chai";
import OpenAI, { AzureOpenAI } from "openai";
import { aiBackend, member, PASSTHROUGH, PROVIDER_KINDS, withRoutes } from "../support/ai-backends.js";
import { startGateway } from "../support/gateway.js";
import { startProvider } from "../support/provider.js";

const messages = [{ role: "user", content: "Hi" }];
const MODELS = {
  openai: "client-model",
  azureopenai: "deployment",
  anthropic: "client-model",
  gemini: "gemini-model",
  vertexai: "google/vertex-model",
};

describe("the providers' official clients, through Envoy", () => {
  const providers = {};
  let gateway;

  const url = (name) => `http://127.0.0.1:${gateway.port}/${name}`;
  const openai = (name, apiKey = "client-key") => new OpenAI({ baseURL: `${url(name)}/v1`, apiKey, maxRetries: 0 });
  const anthropic = (name, apiKey = "client-key") => new Anthropic({ baseURL: url(name), apiKey, maxRetries: 0 });
  const google = (name, apiKey = "client-key", vertexai = false) =>
    new GoogleGenAI({ vertexai, apiKey, httpOptions: { baseUrl: url(name) } }).models;
  const azure = (name, apiKey = "client-key") =>
    new AzureOpenAI({ endpoint: url(name), apiKey, apiVersion: "2023-05-15", maxRetries: 0 });

  /** Reads a stream whose provider sends the rest only once the client has the first piece of text. */
  async function piecesOf(kind, open, textOf) {
    let release;
    const received = new Promise((resolve) => {
      release = resolve;
    });
    providers[kind].betweenEvents = () => received;
    const pieces = [];
    for await (const event of await open()) {
      if (!textOf(event)) continue;
      pieces.push(textOf(event));
      release();
    }
    return pieces;
  }

  before(async () => {
    for (const kind of PROVIDER_KINDS) providers[kind] = await startProvider({ kind, token: `${kind}-token` });
    const backends = Object.values(providers).flatMap((provider) => [
      aiBackend(provider.kind, member(provider)),
      aiBackend(`${provider.kind}-passthrough`, member(provider, { authToken: PASSTHROUGH })),
    ]);
    const pinned = aiBackend("anthropic-pinned", member(providers.anthropic, { model: "pinned" }));
    gateway = await startGateway(withRoutes([...backends, pinned]));
  });

  after(async () => {
    await gateway?.stop();
    await Promise.all(Object.values(providers).map((provider) => provider.close()));
  });

  for (const kind of PROVIDER_KINDS) {
    it(`openai chats with ${kind}, plain and streamed`, async () => {
      const { completions } = openai(kind).chat;
      const reply = await completions.create({ model: "client-model", messages });
      expect(reply.choices[0].message.content).to.equal(`Hello from ${kind}`);
      expect(reply.model).to.equal(MODELS[kind]);

      const open = () => completions.create({ model: "client-model", messages, stream: true });
      const pieces = await piecesOf(kind, open, (chunk) => chunk.choices[0]?.delta.content);
      expect(pieces).to.deep.equal(["Hello", ` from ${kind}`]);
    });

    it(`openai's own key passes through to ${kind}`, async () => {
      const client = openai(`${kind}-passthrough`, `${kind}-token`);
      const reply = await client.chat.completions.create({ model: "client-model", messages });
      expect(reply.choices[0].message.content).to.equal(`Hello from ${kind}`);
    });
  }

  for (const [name, client] of [
    ["openai at openai", () => openai("openai")],
    ["openai at azureopenai", () => openai("azureopenai")],
    ["AzureOpenAI at azureopenai", () => azure("azureopenai")],
    ["AzureOpenAI with its own key", () => azure("azureopenai-passthrough", "azureopenai-token")],
  ]) {
    it(`${name} makes the other calls`, async () => {
      const { completions, embeddings, responses, models } = client();
      expect((await completions.create({ model: "m", prompt: "Hi" })).choices[0].text).to.match(/^Hello from/);
      expect((await embeddings.create({ model: "m", input: "Hi" })).data[0].embedding).to.deep.equal([0.25, 0.5]);
      expect((await responses.create({ model: "m", input: "Hi" })).output_text).to.match(/^Hello from/);
      expect((await models.list()).data[0].id).to.equal("listed-model");
    });
  }

  it("openai embeds and lists models at gemini", async () => {
    const { embeddings, models } = openai("gemini");
    expect((await embeddings.create({ model: "m", input: "Hi" })).data[0].embedding).to.deep.equal([0.25, 0.5]);
    expect((await models.list()).data[0].id).to.equal("listed-model");
  });

  for (const [name, key, model] of [
    ["anthropic", "client-key", "client-model"],
    ["anthropic-pinned", "client-key", "pinned"],
    ["anthropic-passthrough", "anthropic-token", "client-model"],
  ]) {
    it(`@anthropic-ai/sdk works with ${name}, plain and streamed`, async () => {
      const client = anthropic(name, key);
      const request = { model: "client-model", max_tokens: 10, messages };
      const reply = await client.messages.create(request);
      expect([reply.model, reply.content[0].text]).to.deep.equal([model, "Hello from anthropic"]);

      const open = () => client.messages.stream(request);
      expect(await piecesOf("anthropic", open, (event) => event.delta?.text)).to.deep.equal([
        "Hello",
        " from anthropic",
      ]);
      expect((await client.messages.countTokens({ model: "m", messages })).input_tokens).to.equal(7);
      expect((await client.models.list({ limit: 5 })).data[0].id).to.equal("listed-model");
      expect(providers.anthropic.requests.at(-1).url).to.equal("/v1/models?limit=5");
    });
  }

  for (const [kind, name, key] of [
    ["gemini", "gemini", "client-key"],
    ["gemini", "gemini-passthrough", "gemini-token"],
    ["vertexai", "vertexai", "client-key"],
  ]) {
    it(`@google/genai works with ${name}, plain and streamed`, async () => {
      const models = google(name, key, kind === "vertexai");
      const request = { model: "client-model", contents: "Hi" };
      const reply = await models.generateContent(request);
      expect([reply.modelVersion, reply.text]).to.deep.equal([
        MODELS[kind].replace("google/", ""),
        `Hello from ${kind}`,
      ]);

      const open = () => models.generateContentStream(request);
      expect(await piecesOf(kind, open, (chunk) => chunk.text)).to.deep.equal(["Hello", ` from ${kind}`]);
      expect((await models.countTokens(request)).totalTokens).to.equal(7);
      expect((await models.embedContent(request)).embeddings[0].values).to.deep.equal([0.25, 0.5]);
      expect((await models.list()).page[0].name).to.equal("models/listed-model");
    });
  }
});
