import { EventStreamCodec } from "@smithy/eventstream-codec";
import { expect } from "chai";
import fc from "fast-check";
import { bedrock } from "../../../../lib/ext-proc/formats/bedrock/format.js";
import { FormatError } from "../../../../lib/ext-proc/formats/neutral/fields.js";
import { MAX_EVENT_BYTES, MAX_KEPT_BYTES } from "../../../../lib/ext-proc/formats/neutral/limits.js";
import { collectReply } from "../../../../lib/ext-proc/formats/neutral/reply.js";
import { call, chunkLengths, cut, eventsOf, reasoning, text } from "../../../support/neutral-model.js";

const { server } = bedrock;
const codec = new EventStreamCodec(
  (bytes) => Buffer.from(bytes).toString(),
  (text) => Buffer.from(text),
);

function frame(values, body) {
  const headers = Object.fromEntries(Object.entries(values).map(([name, value]) => [name, { type: "string", value }]));
  return codec.encode({ headers, body: Buffer.from(body) });
}

const event = (type, payload) =>
  frame({ ":message-type": "event", ":event-type": type }, JSON.stringify({ ...payload, p: "abc" }));
const delta = (contentBlockIndex, delta) => event("contentBlockDelta", { contentBlockIndex, delta });
const startCall = (contentBlockIndex, toolUseId) =>
  event("contentBlockStart", { contentBlockIndex, start: { toolUse: { toolUseId, name: "f" } } });
const stop = (stopReason) => event("messageStop", { stopReason });
const START = event("messageStart", { role: "assistant" });
const own = (value, more = {}) => ({ issuer: "BedrockConverse", value, ...more });
const reply = (content, stopReason, more = {}) => ({
  output: { message: { role: "assistant", content } },
  stopReason,
  ...more,
});
const plain = (body) => collectReply(server.readReply(body));
const streamed = (...frames) => eventsOf(server, Buffer.concat([START, ...frames])).slice(1);

describe("a reply from Bedrock", () => {
  it("gives each kind of block, and counts cached tokens as input", () => {
    const content = [
      { reasoningContent: { reasoningText: { text: "signed", signature: "S" } } },
      { reasoningContent: { redactedContent: "UkVE" } },
      { reasoningContent: { reasoningText: { text: "unsigned" } } },
      { text: "a" },
      { somethingNew: {} },
      { citationsContent: { content: [{ text: "b" }] } },
      { toolUse: { toolUseId: "t1", name: "f", input: { a: 1 } } },
    ];
    const usage = { inputTokens: 10, outputTokens: 5, cacheReadInputTokens: 100, cacheWriteInputTokens: 1000 };
    expect(plain(reply(content, "tool_use", { usage }))).to.eql({
      id: "",
      model: "",
      parts: [
        reasoning("signed", own("S")),
        reasoning("", own("UkVE", { redacted: true })),
        reasoning("unsigned"),
        text("ab"),
        call("t1", "f", '{"a":1}'),
      ],
      reason: "toolCalls",
      usage: { input: 1110, output: 5, cacheRead: 100, cacheWrite: 1000 },
    });
  });

  it("maps stop reasons, a guardrail's among them", () => {
    const reasons = [
      "end_turn",
      "max_tokens",
      "model_context_window_exceeded",
      "guardrail_intervened",
      "content_filtered",
      "new",
    ];
    expect(reasons.map((reason) => plain(reply([], reason)).reason)).to.eql([
      "complete",
      "length",
      "length",
      "filtered",
      "filtered",
      "complete",
    ]);
    const stopped = reply([], "stop_sequence", { additionalModelResponseFields: { stop_sequence: "END" } });
    expect(plain(stopped)).to.include({ reason: "complete", stopSequence: "END" });
  });

  it("is an error if the model's call was malformed", () => {
    expect(streamed(stop("malformed_tool_use")).at(-1).error).to.include({ status: 502, code: "malformed_tool_use" });
  });

  it("is refused if it is no reply", () => {
    expect(() => server.readReply({ Output: {} })).to.throw(FormatError, "output is required");
  });

  it("has an error's message under either spelling", () => {
    expect([{ message: "a" }, { Message: "b" }, null].map(server.readError)).to.eql([
      { message: "a" },
      { message: "b" },
      {},
    ]);
  });
});

describe("a stream from Bedrock", () => {
  it("ends with the counts that follow messageStop", () => {
    const reader = server.readStream();
    expect(reader.write(Buffer.concat([START, delta(0, { text: "a" }), stop("end_turn")])).at(-1)).to.eql(text("a"));
    expect(reader.write(event("metadata", { usage: { inputTokens: 1, outputTokens: 2 } }))).to.eql([
      { type: "end", reason: "complete", usage: { input: 1, output: 2 } },
    ]);
  });

  it("ends without counts if none come, but not before messageStop or inside a frame", () => {
    expect(streamed(event("somethingNew", {}), stop("end_turn"))).to.eql([{ type: "end", reason: "complete" }]);
    expect(streamed(delta(0, { text: "a" }))).to.eql([text("a")]);
    expect(streamed(stop("end_turn"), START.subarray(0, 20))).to.eql([]);
  });

  it("gives a call without input an empty object", () => {
    expect(
      streamed(startCall(0, "t1"), delta(0, { toolUse: { input: "" } }), startCall(1, "t2"), stop("tool_use")),
    ).to.eql([
      { type: "toolCall", id: "t1", name: "f" },
      { type: "toolArguments", text: "{}" },
      { type: "toolCall", id: "t2", name: "f" },
      { type: "toolArguments", text: "{}" },
      { type: "end", reason: "toolCalls" },
    ]);
  });

  it("never gives one call the input of another", () => {
    const events = streamed(startCall(0, "t1"), startCall(1, "t2"), delta(0, { toolUse: { input: "{}" } }));
    expect(events.at(-1).error.message).to.include("a tool's input is outside its block");
  });

  it("passes on an exception with its status, and an error of the transport", () => {
    const throttled = frame(
      { ":message-type": "exception", ":exception-type": "throttlingException" },
      '{"message":"Slow down"}',
    );
    const failed = frame({ ":message-type": "error", ":error-code": "InternalError", ":error-message": "Oops" }, "");
    expect([throttled, failed].map((each) => streamed(delta(0, { text: "a" }), each))).to.eql([
      [text("a"), { type: "error", error: { status: 429, code: "throttling_exception", message: "Slow down" } }],
      [text("a"), { type: "error", error: { status: 502, code: "internal_error", message: "Oops" } }],
    ]);
  });

  it("gives nothing of a frame that has any byte changed, and all that came before it", () => {
    const good = delta(0, { text: "b" });
    for (let index = 0; index < good.length; index++) {
      const bad = Buffer.from(good);
      bad[index] ^= 1;
      const [first, ...rest] = streamed(delta(0, { text: "a" }), bad, stop("end_turn"));
      expect([first, rest.filter(({ type }) => type !== "error")]).to.eql([text("a"), []]);
      // A longer length leaves the reader waiting for the rest of the frame.
      if (index >= 4) expect(rest[0].error.message).to.include("wrong checksum");
    }
  });

  it("refuses a frame from its length alone", () => {
    const messages = [MAX_EVENT_BYTES + 1, 4, 0].map((length) => {
      const bytes = Buffer.alloc(4);
      bytes.writeUInt32BE(length);
      return server.readStream().write(bytes)[0].error.message;
    });
    expect(messages.map((message) => /longer|shorter/.exec(message)[0])).to.eql(["longer", "shorter", "shorter"]);
  });

  it("keeps no signature past the limit", () => {
    const size = 2 ** 20;
    const piece = delta(0, { reasoningContent: { signature: "s".repeat(size) } });
    const events = eventsOf(server, ...Array(MAX_KEPT_BYTES / size + 1).fill(piece));
    expect(events.at(-1).error.message).to.include("a signature is longer");
  });

  it("is the same as the plain reply when cut at any bytes, with or without the stops of blocks", () => {
    const words = fc.array(fc.string({ unit: "grapheme", minLength: 1, maxLength: 4 }), { minLength: 1, maxLength: 3 });
    const base64 = (text) => Buffer.from(text).toString("base64");
    const thought = (reasoningContent) => ({ reasoningContent });
    const kinds = [
      (pieces) => [{ text: pieces.join("") }, pieces.map((text) => ({ text }))],
      (pieces) => [thought({ reasoningText: { text: pieces.join("") } }), pieces.map((text) => thought({ text }))],
      (pieces) => [
        thought({ reasoningText: { text: "hm", signature: pieces.join("") } }),
        [thought({ text: "hm" }), ...pieces.map((signature) => thought({ signature }))],
      ],
      (pieces) => [
        thought({ redactedContent: base64(pieces.join("")) }),
        pieces.map((each) => thought({ redactedContent: base64(each) })),
      ],
      (pieces) => [
        { toolUse: { toolUseId: "t", name: "f", input: { pieces } } },
        ['{"pieces":', JSON.stringify(pieces), "}"].map((input) => ({ toolUse: { input } })),
      ],
    ];
    const blocks = fc.array(
      fc.tuple(fc.constantFrom(...kinds), words).map(([kind, pieces]) => kind(pieces)),
      { maxLength: 5 },
    );
    const usage = { inputTokens: 3, outputTokens: 4 };
    const property = fc.property(blocks, fc.boolean(), chunkLengths, (blocks, hasStops, lengths) => {
      const frames = blocks.flatMap(([whole, deltas], index) => [
        ...(whole.toolUse ? [startCall(index, "t")] : []),
        ...deltas.map((each) => delta(index, each)),
        ...(hasStops ? [event("contentBlockStop", { contentBlockIndex: index })] : []),
      ]);
      const bytes = Buffer.concat([START, ...frames, stop("end_turn"), event("metadata", { usage })]);
      const whole = reply(
        blocks.map(([block]) => block),
        "end_turn",
        { usage },
      );
      expect(collectReply(eventsOf(server, ...cut(bytes, lengths)))).to.eql(plain(whole));
    });
    fc.assert(property, { seed: 1, numRuns: 100 });
  });
});
