import { expect } from "chai";
import { MAX_KEPT_BYTES } from "../../lib/ext-proc/formats/neutral/limits.js";
import { llmPolicy, member, withRoutes } from "../support/ai-backends.js";
import { CLIENTS } from "../support/chat-clients.js";
import { startGateway } from "../support/gateway.js";
import { backend } from "../support/objects.js";
import { startStrictServer } from "../support/servers/strict-server.js";

const MEBIBYTE = 2 ** 20;
const PATHS = { OpenAIChat: "chat/completions", OpenAIResponses: "responses", AnthropicMessages: "messages" };

describe("large converted replies, through Envoy", function () {
  this.timeout(120_000);
  let server, gateway;

  before(async () => {
    server = await startStrictServer("gemini");
    const llm = { host: server.host, port: server.port, ...member(server, { model: "gemini-3-flash" }).provider };
    const gemini = backend("gemini", { type: "AI", ai: { llm } });
    const objects = withRoutes([gemini, llmPolicy(gemini, { formats: ["Gemini"] })]);
    gateway = await startGateway(objects, { translate: { kgateway: "2.1" } });
  });

  after(async () => {
    await gateway?.stop();
    await server?.close();
  });

  /** The status, and the end of the body. */
  async function outcomeFor(format, stream) {
    const body = JSON.stringify({ model: "m", ...CLIENTS[format].requests.tools, stream });
    const { status, bytes } = await gateway.send({ path: `/gemini/v1/${PATHS[format]}`, body });
    return `${status} ${bytes.subarray(-3000)}`;
  }

  function plainOf(size, gzip) {
    const rewrite = ({ chunks: [json], ...head }) => ({
      ...head,
      chunks: [json, Buffer.alloc(size - json.length, " ")],
    });
    server.faults = { gzip, rewrite };
    return outcomeFor("OpenAIChat", false);
  }

  it("converts a plain reply as large as the limit, and no larger one, compressed or not", async () => {
    for (const gzip of [false, true]) expect(await plainOf(MAX_KEPT_BYTES, gzip)).to.match(/^200 .*Let me look/);
    expect(await plainOf(MAX_KEPT_BYTES + 1, false)).to.match(/^500 /);
    expect(await plainOf(MAX_KEPT_BYTES + 1, true))
      .to.match(/^502 /)
      .and.include(String(MAX_KEPT_BYTES));
  });

  describe("a stream with more text than may be kept", () => {
    before(() => {
      const event = `data: ${JSON.stringify({ candidates: [{ content: { parts: [{ text: "x".repeat(MEBIBYTE) }] } }] })}\n\n`;
      const texts = Array(MAX_KEPT_BYTES / MEBIBYTE + 1).fill(event);
      server.faults = { rewrite: ({ chunks, ...head }) => ({ ...head, chunks: [...texts, ...chunks] }) };
    });

    it("reaches a client whose format keeps nothing", async () => {
      expect(await outcomeFor("OpenAIChat", true)).to.include('"finish_reason":"tool_calls"');
      expect(await outcomeFor("AnthropicMessages", true)).to.include('"stop_reason":"tool_use"');
    });

    it("fails for a client of Responses, whose last event repeats the reply", async () => {
      expect(await outcomeFor("OpenAIResponses", true))
        .to.include("response.failed")
        .and.include(String(MAX_KEPT_BYTES));
    });
  });
});
