import { expect } from "chai";
import fc from "fast-check";
import { gemini } from "../../../../lib/ext-proc/formats/gemini/format.js";
import { FormatError } from "../../../../lib/ext-proc/formats/neutral/fields.js";
import { collectReply } from "../../../../lib/ext-proc/formats/neutral/reply.js";
import { call, chunkLengths, cut, eventsOf, reasoning, text } from "../../../support/neutral-model.js";

const { server } = gemini;
const own = (value) => ({ issuer: "Gemini", value });
const response = (parts, finishReason?, more = {}) => ({
  candidates: [{ content: { role: "model", parts }, finishReason }],
  ...more,
});
const sse = (data, separator = "\r\n") => `data: ${JSON.stringify(data)}${separator}${separator}`;
const plain = (body) => collectReply(server.readReply(body));
const streamed = (...responses) => eventsOf(server, ...responses.map((each) => sse(each)));
const CALL = { functionCall: { name: "f", args: { a: 1 } } };

describe("a reply from Gemini", () => {
  it("gives thoughts, text and calls, and counts thoughts as output", () => {
    const parts = [
      { text: "hm", thought: true },
      { text: "a" },
      { executableCode: {} },
      { text: "b" },
      { ...CALL, thoughtSignature: "S" },
      { functionCall: { id: "c2", name: "g" } },
    ];
    const usageMetadata = {
      promptTokenCount: 10,
      toolUsePromptTokenCount: 1,
      cachedContentTokenCount: 4,
      candidatesTokenCount: 20,
      thoughtsTokenCount: 5,
    };
    expect(plain(response(parts, "STOP", { usageMetadata, responseId: "r", modelVersion: "m" }))).to.eql({
      id: "r",
      model: "m",
      parts: [reasoning("hm"), text("ab"), call("", "f", '{"a":1}', { signature: own("S") }), call("c2", "g")],
      reason: "toolCalls",
      usage: { input: 11, output: 25, cacheRead: 4, reasoning: 5 },
    });
  });

  it("keeps a streamed call's signature, and ends with toolCalls when STOP comes in a later event", () => {
    expect(streamed(response([{ ...CALL, thoughtSignature: "S" }]), response([{ text: "" }], "STOP"))).to.eql([
      { type: "start", id: "", model: "" },
      { type: "toolCall", id: "", name: "f", signature: own("S") },
      { type: "toolArguments", text: '{"a":1}' },
      { type: "end", reason: "toolCalls" },
    ]);
  });

  it("gives a text's signature after the whole text, whichever piece had it", () => {
    const first = [response([{ text: "a", thoughtSignature: "S" }]), response([{ text: "b" }], "STOP")];
    const last = [response([{ text: "ab" }]), response([{ text: "", thoughtSignature: "S" }], "STOP")];
    for (const responses of [first, last]) {
      expect(collectReply(streamed(...responses)).parts).to.eql([text("ab"), reasoning("", own("S"))]);
    }
  });

  it("gives nothing for half an event, and the text as soon as the event is whole", () => {
    const [reader, bytes] = [server.readStream(), Buffer.from(sse(response([{ text: "a" }])))];
    expect(reader.write(bytes.subarray(0, 30))).to.eql([]);
    expect(reader.write(bytes.subarray(30)).at(-1)).to.eql(text("a"));
  });

  it("gives an event that ends in carriage returns without waiting for the next", () => {
    const events = server.readStream().write(Buffer.from(sse(response([{ text: "a" }]), "\r")));
    expect(events.at(-1)).to.eql(text("a"));
  });

  it("takes a CRLF that is cut in two for one line end", () => {
    const events = eventsOf(server, 'data: {"candidates":\r', "", '\ndata: [{"finishReason":"STOP"}]}\r\n\r\n');
    expect(events.at(-1)).to.eql({ type: "end", reason: "complete" });
  });

  it("overwrites running totals, also after the finish reason", () => {
    const events = streamed(
      response([{ text: "a" }], undefined, {
        usageMetadata: { promptTokenCount: 9, cachedContentTokenCount: 4, candidatesTokenCount: 1 },
      }),
      response([], "STOP", { usageMetadata: { trafficType: "ON_DEMAND" } }),
      { usageMetadata: { cachedContentTokenCount: 4, candidatesTokenCount: 3 } },
    );
    expect(events.at(-1).usage).to.eql({ input: 9, output: 3, cacheRead: 4 });
  });

  it("maps finish reasons, and takes an unknown one for a stop", () => {
    const reasons = ["MAX_TOKENS", "CONTINUATION", "SAFETY", "RECITATION", "NEW_REASON", undefined];
    expect(reasons.map((reason) => plain(response([CALL], reason)).reason)).to.eql([
      "length",
      "length",
      "filtered",
      "filtered",
      "toolCalls",
      "toolCalls",
    ]);
    expect(plain({ candidates: [{ finishReason: "OTHER" }] })).to.eql({
      id: "",
      model: "",
      parts: [],
      reason: "complete",
    });
  });

  it("is filtered and empty for a blocked prompt", () => {
    const blocked = { promptFeedback: { blockReason: "JAILBREAK" }, usageMetadata: { promptTokenCount: 12 } };
    const expected = { id: "", model: "", parts: [], reason: "filtered", usage: { input: 12, output: 0 } };
    expect([plain(blocked), collectReply(streamed(blocked))]).to.eql([expected, expected]);
  });

  it("is an error if the model's call was malformed", () => {
    const error = {
      status: 502,
      code: "malformed_function_call",
      message: "The model stopped with MALFORMED_FUNCTION_CALL.",
    };
    expect(server.readReply(response([], "MALFORMED_FUNCTION_CALL"))).to.eql([{ type: "error", error }]);
  });

  it("passes on an error in the stream, with its status", () => {
    const events = streamed(response([{ text: "a" }]), {
      error: { code: 503, message: "Busy", status: "UNAVAILABLE" },
    });
    expect(events.slice(1)).to.eql([
      text("a"),
      { type: "error", error: { status: 503, code: "unavailable", message: "Busy" } },
    ]);
  });

  it("has no end if the stream stops before a finish reason", () => {
    expect(streamed(response([{ text: "a" }], "FINISH_REASON_UNSPECIFIED")).at(-1)).to.eql(text("a"));
  });

  it("may be a list of responses", () => {
    expect(plain([response([{ text: "a" }]), response([{ text: "b" }], "MAX_TOKENS")])).to.deep.include({
      parts: [text("ab")],
      reason: "length",
    });
  });

  it("is refused by name if it is no reply, or holds media", () => {
    expect(() => server.readReply({ choices: [] })).to.throw(FormatError, "candidates is required");
    expect(() => server.readReply(response([{ inlineData: {} }]))).to.throw(
      FormatError,
      "parts[0].inlineData is media",
    );
  });

  it("is the same when streamed, with any line ends and cut at any bytes", () => {
    const words = fc.array(fc.string({ unit: "grapheme", minLength: 1, maxLength: 4 }), { minLength: 1, maxLength: 3 });
    const signature = fc.option(fc.base64String({ minLength: 4 }), { nil: undefined });
    const spoken = fc.tuple(words, fc.boolean(), signature).map(([pieces, thought, thoughtSignature]) => ({
      whole: { text: pieces.join(""), thought, thoughtSignature },
      pieces: [...pieces.map((text) => ({ text, thought })), { text: "", thought, thoughtSignature }],
    }));
    const called = fc.tuple(words, signature).map(([list, thoughtSignature]) => {
      const whole = { functionCall: { name: "f", args: { list } }, thoughtSignature };
      return { whole, pieces: [whole] };
    });
    const ending = { usageMetadata: { promptTokenCount: 3, candidatesTokenCount: 4 } };
    const parts = fc.array(fc.oneof(spoken, called), { maxLength: 5 });
    const property = fc.property(
      parts,
      fc.constantFrom("\n", "\r", "\r\n"),
      chunkLengths,
      (parts, separator, lengths) => {
        const responses = [
          ...parts.flatMap(({ pieces }) => pieces.map((piece) => response([piece]))),
          response([], "STOP", ending),
        ];
        const bytes = Buffer.from(responses.map((each) => sse(each, separator)).join(""));
        const whole = response(
          parts.map((part) => part.whole),
          "STOP",
          ending,
        );
        expect(collectReply(eventsOf(server, ...cut(bytes, lengths)))).to.eql(plain(whole));
      },
    );
    fc.assert(property, { seed: 1, numRuns: 150 });
  });
});

describe("Gemini's errors", () => {
  it("are read from a list too, with the delay in whole seconds", () => {
    const details = [{ violations: [] }, { "@type": "type.googleapis.com/google.rpc.RetryInfo", retryDelay: "34.2s" }];
    const body = { error: { code: 429, message: "Quota", status: "RESOURCE_EXHAUSTED", details } };
    const expected = { message: "Quota", code: "resource_exhausted", retryAfterSeconds: 35 };
    expect([body, [body]].map(server.readError)).to.eql([expected, expected]);
  });

  it("say nothing if they have another shape", () => {
    for (const body of [undefined, null, [], 3, { error: { message: 1, details: [null, { retryDelay: "soon" }] } }]) {
      expect(server.readError(body)).to.eql({});
    }
  });

  it("are written with Google's name for the status", () => {
    const names = [400, 403, 404, 413, 500, 502, 504].map(
      (status) => gemini.errorBody({ status, message: "" }).error.status,
    );
    expect(names.join(" ")).to.equal(
      "INVALID_ARGUMENT PERMISSION_DENIED NOT_FOUND INVALID_ARGUMENT INTERNAL UNAVAILABLE DEADLINE_EXCEEDED",
    );
  });
});
