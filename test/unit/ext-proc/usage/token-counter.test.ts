import { brotliCompressSync, gzipSync } from "node:zlib";
import { expect } from "chai";
import { Registry } from "prom-client";
import { createTokenCounter } from "../../../../lib/ext-proc/usage/token-counter.js";
import { createUsageMetrics } from "../../../../lib/ext-proc/usage/usage-metrics.js";
import { UsageReader } from "../../../../lib/ext-proc/usage/usage-reader.js";
import { eventually } from "../../../support/eventually.js";
import { headerMessage, metricValue } from "../../../support/picker-client.js";

const events = (...items) => items.map((item) => `data: ${JSON.stringify(item)}\r\n\r\n`).join("");
const gemini = (candidatesTokenCount) => ({
  modelVersion: "mé",
  usageMetadata: { promptTokenCount: 11, candidatesTokenCount, thoughtsTokenCount: 2 },
});
const openAi = { model: "mé", usage: { prompt_tokens: 11, completion_tokens: 5 } };

const REPLIES = {
  "an OpenAI reply": JSON.stringify({ choices: [{ usage: { prompt_tokens: 99 } }], ...openAi }),
  "an OpenAI stream": `${events({ usage: null }, openAi)}data: [DONE]\n\n`,
  "a Responses stream": events({ response: { model: "mé", usage: { input_tokens: 11, output_tokens: 5 } } }),
  "an Anthropic stream, whose usage comes in two events": events(
    { message: { model: "mé", usage: { input_tokens: 1, cache_read_input_tokens: 10, output_tokens: 1 } } },
    { usage: { input_tokens: null, output_tokens: 5 } },
  ),
  "a Gemini stream that lacks its last blank line": events(gemini(1), gemini(3)).trimEnd(),
  "a Gemini array": JSON.stringify([gemini(1), gemini(3)]),
};

describe("token counting", () => {
  for (const [name, text] of Object.entries(REPLIES)) {
    it(`reads ${name}, wherever it is split`, () => {
      const bytes = Buffer.from(text);
      for (let at = 0; at <= bytes.length; at++) {
        const reader = new UsageReader(text.startsWith("data:") ? "events" : "document");
        reader.write(bytes.subarray(0, at));
        reader.write(bytes.subarray(at));
        reader.end();
        expect(reader.reading).to.nested.include({ model: "mé", "usage.input": 11, "usage.output": 5, isFinal: true });
      }
    });
  }

  function setUp() {
    const registry = new Registry();
    const counter = createTokenCounter(createUsageMetrics(registry));
    function count(body, headers = {}, request = {}) {
      const reply = counter(
        "b",
        headerMessage({ ":status": "200", "content-type": "application/json", ...headers }),
        headerMessage(request),
      );
      reply?.write(Buffer.from(body));
      reply?.end();
    }
    return { registry, count };
  }

  it("reads compressed replies", async () => {
    const { registry, count } = setUp();
    count(gzipSync(JSON.stringify(openAi)), { "content-encoding": "gzip" });
    count(brotliCompressSync(JSON.stringify(openAi)), { "content-encoding": "br" });
    await eventually(async () => (await metricValue(registry, "tokens_total", { type: "input" })) === 22);
  });

  it("says how many successful replies it could not count", async () => {
    const { registry, count } = setUp();
    count("{}");
    count("not JSON");
    count("not gzip", { "content-encoding": "gzip" });
    count("", { "content-encoding": "zstd" });
    count(JSON.stringify(openAi), { ":status": "500" });
    count('{"data":[]}', {}, { ":method": "GET", ":path": "/v1/models" });
    await eventually(async () => (await metricValue(registry, "uncounted_replies_total")) === 4);
    expect(await metricValue(registry, "tokens_total")).to.equal(0);
  });
});
