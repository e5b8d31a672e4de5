import { gzipSync } from "node:zlib";
import { expect } from "chai";
import fc from "fast-check";
import { chargeFor } from "../../../../lib/ext-proc/usage/estimate.js";
import { MeteredReply } from "../../../../lib/ext-proc/usage/metered-reply.js";
import { framingOf } from "../../../../lib/ext-proc/usage/usage-reader.js";
import { frame } from "../../../support/servers/bedrock.js";

const COUNTS = { prompt_tokens: 11, completion_tokens: 5 };
const delta = (content, more = {}) => ({ choices: [{ delta: { content }, ...more }], usage: null });
const events = (...items) => items.map((item) => `data: ${JSON.stringify(item)}\n\n`).join("");

/** What the client gets, and the reply that has read it. */
async function pass(chunks, { framing = "events", encoding = undefined, hides = false, ends = true } = {}) {
  const reply = new MeteredReply(framing, encoding, hides);
  const passed = [];
  for (const [index, chunk] of chunks.entries()) {
    const bytes = Buffer.from(chunk);
    passed.push((await reply.read(bytes, ends && index === chunks.length - 1)) ?? bytes);
  }
  reply.close();
  return { text: Buffer.concat(passed).toString(), reply };
}

describe("hiding the event with a stream's usage", () => {
  const lines = fc.oneof(
    fc.string({ unit: "grapheme" }).map((text) => [`data: ${JSON.stringify(delta(text))}`]),
    fc.constantFrom(
      [": keep-alive"],
      ["event: chunk", 'data: {"choices":', 'data: [{"delta":{"content":"two lines"}}]}'],
      [`data: ${JSON.stringify(delta(events({ choices: [], usage: COUNTS })))}`],
      [`data: ${JSON.stringify({ ...delta("with text"), usage: { prompt_tokens: 11 } })}`],
    ),
  );
  const usageLines = fc.constantFrom(
    [`data: ${JSON.stringify({ choices: [], usage: COUNTS })}`],
    ["id: 7", `data:${JSON.stringify({ choices: [{ delta: { content: "" } }], usage: COUNTS })}`],
  );
  const streams = fc.record({
    before: fc.array(lines, { maxLength: 5 }),
    usage: usageLines,
    after: fc.constantFrom("", "data: [DONE]", "data: [DONE]\n\n"),
    lineEnd: fc.constantFrom("\n", "\r\n", "\r"),
    encoding: fc.constantFrom(undefined, undefined, undefined, "gzip"),
    cuts: fc.oneof(fc.array(fc.nat(), { maxLength: 12 }), fc.constant("everywhere")),
  });

  it("gives the same bytes and counts however the stream is cut", async () => {
    const property = fc.asyncProperty(streams, async ({ before, usage, after, lineEnd, encoding, cuts }) => {
      const event = (each) => [...each, "", ""].join(lineEnd);
      const [head, tail] = [before.map(event).join(""), after.replaceAll("\n", lineEnd)];
      const plain = Buffer.from(head + event(usage) + tail);
      const sent = encoding ? gzipSync(plain) : plain;
      const offsets = cuts === "everywhere" ? [...sent.keys()] : cuts.map((cut) => cut % (sent.length + 1));
      const starts = [0, ...offsets.sort((a, b) => a - b)];
      const chunks = starts.map((start, index) => sent.subarray(start, starts[index + 1]));
      const { text, reply } = await pass(chunks, { encoding, hides: true });
      expect(text).to.equal(head + tail);
      expect(reply.reading).to.deep.include({ usage: { input: 11, output: 5 }, isFinal: true });
    });
    await fc.assert(property, { seed: 1, numRuns: 200, includeErrorInReport: true });
  });

  it("keeps an event that also has a finish reason or an error", async () => {
    const text = events({ ...delta("", { finish_reason: "stop" }), usage: COUNTS }, { error: {}, usage: COUNTS });
    expect((await pass([text], { hides: true })).text).to.equal(text);
  });
});

describe("the tokens of a reply", () => {
  const details = { prompt_tokens_details: { cached_tokens: 8 }, completion_tokens_details: { reasoning_tokens: 3 } };
  const cases = {
    "OpenAI's chat": [{ usage: { ...COUNTS, ...details, total_tokens: 16 } }, { cacheRead: 8, reasoning: 3 }],
    "Gemini's compatible call, which has its thinking in the total alone": [
      { usage: { prompt_tokens: 11, completion_tokens: 2, total_tokens: 16 } },
      { reasoning: 3 },
    ],
    Responses: [
      {
        usage: {
          ...{ input_tokens: 11, input_tokens_details: { cached_tokens: 8 } },
          ...{ output_tokens: 5, output_tokens_details: { reasoning_tokens: 3 } },
        },
      },
      { cacheRead: 8, reasoning: 3 },
    ],
    Anthropic: [
      { usage: { input_tokens: 1, cache_read_input_tokens: 8, cache_creation_input_tokens: 2, output_tokens: 5 } },
      { cacheRead: 8, cacheWrite: 2 },
    ],
    Gemini: [
      {
        usageMetadata: {
          promptTokenCount: 11,
          cachedContentTokenCount: 8,
          candidatesTokenCount: 2,
          thoughtsTokenCount: 3,
        },
      },
      { cacheRead: 8, reasoning: 3 },
    ],
    Bedrock: [
      {
        usage: { inputTokens: 1, cacheReadInputTokens: 8, cacheWriteInputTokens: 2, outputTokens: 5, totalTokens: 16 },
      },
      { cacheRead: 8, cacheWrite: 2 },
    ],
  };
  for (const [name, [body, parts]] of Object.entries(cases)) {
    it(`include the cached and reasoning ones, and name those apart, for ${name}`, async () => {
      const { reply } = await pass([JSON.stringify(body)], { framing: "document" });
      expect(chargeFor(reply.reading, 99)).to.eql({ input: 11, output: 5, ...parts });
    });
  }

  it("are read from Bedrock's binary events", async () => {
    const bytes = Buffer.concat([
      frame("event", "contentBlockDelta", { delta: { text: "Hi" } }),
      frame("event", "messageStop", { stopReason: "end_turn" }),
      frame("event", "metadata", { usage: { inputTokens: 11, outputTokens: 5 } }),
    ]);
    const framing = framingOf("application/vnd.amazon.eventstream");
    const { reply } = await pass([bytes.subarray(0, 20), bytes.subarray(20)], { framing, ends: false });
    expect(chargeFor(reply.reading, 99)).to.eql({ input: 11, output: 5 });
  });

  const abandoned = async (...items) => chargeFor((await pass([events(...items)], { ends: false })).reply.reading, 99);

  it("are estimated by the bytes of text, or by the events if those are more", async () => {
    expect(await abandoned(delta("é".repeat(10)))).to.eql({
      input: 99,
      output: 5,
      estimated: { input: 99, output: 5 },
    });
    expect(await abandoned(delta("a"), delta(""), delta("b"), delta("c"))).to.include({ output: 3 });
  });

  it("keep what an abandoned stream has stated", async () => {
    const start = { type: "message_start", message: { usage: { input_tokens: 11, output_tokens: 1 } } };
    const charge = await abandoned(start, { type: "content_block_delta", delta: { thinking: "x".repeat(40) } });
    expect(charge).to.eql({ input: 11, output: 10, estimated: { input: 0, output: 9 } });
  });

  it("begin with the first text, and not with the first event", async () => {
    expect((await pass([events(delta(""))], { ends: false })).reply.firstTokenAt).to.equal(undefined);
    expect((await pass([events(delta(""), delta("a"))], { ends: false })).reply.firstTokenAt).to.be.a("number");
  });
});
