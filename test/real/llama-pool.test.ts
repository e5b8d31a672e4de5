import Anthropic from "@anthropic-ai/sdk";
import { expect } from "chai";
import { llmPolicy } from "../support/ai-backends.js";
import { failureOf } from "../support/chat-clients.js";
import { startGateway } from "../support/gateway.js";
import { freePort } from "../support/http.js";
import { describeWithAddresses } from "../support/loopback.js";
import { backendRef, route, rule } from "../support/objects.js";
import { podsOf, v1Pool } from "../support/pools.js";
import { llamaServerBinary, modelFile } from "./install.js";
import { startLlamaServer } from "./llama-server.js";

const QUESTION = {
  model: "smollm",
  max_tokens: 24,
  system: "Answer in one sentence.",
  messages: [{ role: "user", content: "What is the capital of France?" }],
  // The model then says the same each time.
  temperature: 0,
};

describeWithAddresses(
  "Anthropic's client, through Envoy, with a pool of two llama.cpp servers that speak OpenAI chat",
  () => {
    const servers = [];
    let gateway, messages;

    before(async function () {
      this.timeout(30 * 60_000);
      const [binary, model, port] = [llamaServerBinary(), await modelFile(), await freePort()];
      for (const last of [1, 2]) {
        servers.push(await startLlamaServer({ binary, model, name: `llama-${last}`, host: `127.0.0.${last}`, port }));
      }
      const pool = v1Pool("llama", [port]);
      gateway = await startGateway([
        pool,
        route("llama", [rule("/", backendRef(pool))]),
        ...podsOf(pool, servers),
        llmPolicy(pool, { formats: ["OpenAIChat"] }),
      ]);
      ({ messages } = new Anthropic({ baseURL: `http://127.0.0.1:${gateway.port}`, apiKey: "unused", maxRetries: 0 }));
    });

    afterEach("the servers got only chat calls", () => {
      const calls = servers.flatMap((server) => server.calls);
      expect([...new Set(calls.map(({ method, url }) => `${method} ${url}`))]).to.deep.equal([
        "POST /v1/chat/completions",
      ]);
      for (const { json } of calls)
        expect(json.messages[0]).to.deep.equal({ role: "system", content: QUESTION.system });
    });

    after(async () => {
      await gateway?.stop();
      await Promise.all(servers.map((server) => server.close()));
    });

    it("gets a plain reply", async () => {
      const reply = await messages.create(QUESTION);
      expect(reply).to.include({ type: "message", role: "assistant", stop_reason: "end_turn" });
      expect(reply.content.map(({ type }) => type)).to.deep.equal(["text"]);
      expect(reply.content[0].text).to.include("Paris");
      expect(reply.usage.input_tokens).to.be.above(10);
      expect(reply.usage.output_tokens).to.be.within(2, QUESTION.max_tokens);
    });

    it("gets the same reply as a stream, piece by piece", async () => {
      const pieces = [];
      const streamed = await messages
        .stream(QUESTION)
        .on("text", (piece) => pieces.push(piece))
        .finalMessage();
      const plain = await messages.create(QUESTION);
      const outcome = ({ content, stop_reason, usage }) => ({
        text: content[0].text,
        stop_reason,
        input: usage.input_tokens + (usage.cache_read_input_tokens ?? 0),
        output: usage.output_tokens,
      });
      expect(outcome(streamed)).to.deep.equal(outcome(plain));
      expect(pieces.length).to.be.above(2);
    });

    it("is told when max_tokens cut the reply off", async () => {
      const reply = await messages.create({ ...QUESTION, max_tokens: 2 });
      expect([reply.stop_reason, reply.usage.output_tokens]).to.deep.equal(["max_tokens", 2]);
    });

    it("gets JSON that fits its schema", async () => {
      const schema = {
        type: "object",
        properties: { isEuropean: { type: "boolean" } },
        required: ["isEuropean"],
        additionalProperties: false,
      };
      const reply = await messages.create({
        ...QUESTION,
        max_tokens: 60,
        output_config: { format: { type: "json_schema", schema } },
      });
      expect(JSON.parse(reply.content[0].text)).to.have.all.keys("isEuropean");
    });

    it("gets the server's refusal in Anthropic's shape", async () => {
      const error = await failureOf(
        messages.create({ ...QUESTION, messages: [{ role: "user", content: "word ".repeat(5000) }] }),
      );
      expect(error).to.be.instanceOf(Anthropic.BadRequestError);
      expect(error.error).to.nested.include({ type: "error", "error.type": "invalid_request_error" });
      expect(error.error.error.message).to.include("context size");
    });

    it("is served by both servers", async () => {
      const written = () => Promise.all(servers.map((server) => server.tokensWritten()));
      const before = await written();
      const ask = (_, index) => ({
        ...QUESTION,
        max_tokens: 8,
        messages: [{ role: "user", content: `Count from ${index}.` }],
      });
      const replies = await Promise.all(
        Array.from({ length: 16 }, ask).map((body) => messages.stream(body).finalMessage()),
      );
      const shares = (await written()).map((total, index) => total - before[index]);
      for (const share of shares) expect(share).to.be.above(0);
      expect(shares[0] + shares[1]).to.equal(replies.reduce((sum, { usage }) => sum + usage.output_tokens, 0));
    });
  },
);
