import { expect } from "chai";
import { gemini } from "../../../../lib/ext-proc/formats/gemini/format.js";
import { FormatError } from "../../../../lib/ext-proc/formats/neutral/fields.js";
import { printJson } from "../../../../lib/ext-proc/formats/neutral/json-text.js";
import { openAiChat } from "../../../../lib/ext-proc/formats/openai-chat/format.js";
import {
  assistant,
  bodyFor,
  call,
  inline,
  linked,
  reasoning,
  result,
  text,
  user,
} from "../../../support/neutral-model.js";

const write = (fields, provider = "gemini") =>
  bodyFor(gemini.server, { model: "gemini-2.5-flash", ...fields }, provider);
const contents = (...turns) => write({ turns }).contents;
const own = (value) => ({ issuer: "Gemini", value });
const HI = user(text("Hi"));
const PLACEHOLDER = "skip_thought_signature_validator";

describe("a request for Gemini", () => {
  it("has neither the model nor the choice to stream", () => {
    expect(write({ stream: true, user: "u" })).to.eql({ contents: [{ role: "user", parts: [{ text: "Hi" }] }] });
  });

  it("keeps every system prompt, in order", () => {
    const { systemInstruction } = write({
      system: [text("a"), text("b")],
      turns: [HI, { role: "system", parts: [text("c")] }],
    });
    expect(systemInstruction).to.eql({ parts: [{ text: "a" }, { text: "b" }, { text: "c" }] });
  });

  it("merges neighbours, also across a turn that has nothing to send", () => {
    expect(contents(HI, assistant(reasoning("hm"), text(" ")), user(text("again")))).to.eql([
      { role: "user", parts: [{ text: "Hi" }, { text: "again" }] },
    ]);
  });

  it("begins with the user, and ends with the user if the client's did", () => {
    const filler = { role: "user", parts: [{ text: "..." }] };
    expect(contents(assistant(text("Hello")), user(text("")))).to.eql([
      filler,
      { role: "model", parts: [{ text: "Hello" }] },
      filler,
    ]);
    expect(write({ system: [text("Greet")], turns: [] }).contents).to.eql([filler]);
    expect(() => contents()).to.throw(FormatError, "messages must not be empty");
  });

  it("puts results in a user entry of their own, in the order of the calls and under their names", () => {
    const calls = assistant(call("1", "weather", '{"city":"Oslo"}'), call("2", "time", ""));
    expect(
      contents(
        HI,
        calls,
        user(result("2", "late", { isError: true })),
        user(text("Go on"), result("1", [text("a"), text("b")])),
      ).slice(1),
    ).to.eql([
      {
        role: "model",
        parts: [
          { functionCall: { name: "weather", args: { city: "Oslo" } }, thoughtSignature: PLACEHOLDER },
          { functionCall: { name: "time", args: {} } },
        ],
      },
      {
        role: "user",
        parts: [
          { functionResponse: { name: "weather", response: { output: "a\nb" } } },
          { functionResponse: { name: "time", response: { error: "late" } } },
        ],
      },
      { role: "user", parts: [{ text: "Go on" }] },
    ]);
  });

  it("pairs calls that share an id with their results in order", () => {
    const [, , { parts }] = contents(
      HI,
      assistant(call("0", "a"), call("0", "b")),
      user(result("0", "A"), result("0", "B")),
    );
    expect(parts.map(({ functionResponse: { name, response } }) => name + response.output)).to.eql(["aA", "bB"]);
  });

  it("refuses a call without a result, and a result without a call", () => {
    expect(() => contents(HI, assistant(call("1", "f")), HI)).to.throw(FormatError, "the tool f with no result");
    expect(() => contents(user(result("1", "x")))).to.throw(FormatError, "answers no call");
  });

  it("keeps long integers and the key __proto__ in arguments", () => {
    const args = '{"__proto__":{"id":12345678901234567890}}';
    const request = { model: "", system: [], tools: [], turns: [HI, assistant(call("1", "f", args))] };
    expect(printJson(gemini.server.writeRequest(request, {}))).to.include(`"args":${args}`);
  });

  for (const [provider, model, id] of [
    ["gemini", "gemini-2.5-pro", undefined],
    ["gemini", "gemini-3-pro-preview", "c1"],
    ["vertexai", "gemini-2.5-pro", undefined],
    ["vertexai", "gemini-3-pro-preview", "c1"],
  ]) {
    it(`${id ? "sends" : "leaves out"} call ids for ${model} on ${provider}`, () => {
      const [, asked, answered] = write(
        { model, turns: [HI, assistant(call("c1", "f")), user(result("c1", ""))] },
        provider,
      ).contents;
      expect([asked.parts[0].functionCall.id, answered.parts[0].functionResponse.id]).to.eql([id, id]);
    });
  }

  describe("signatures", () => {
    const signatures = (...parts) => contents(HI, assistant(...parts))[1].parts.map((part) => part.thoughtSignature);

    it("go back on the call that had one, and on no other", () => {
      expect(signatures(call("1", "f", "{}", { signature: own("S") }), call("2", "f"))).to.eql(["S", undefined]);
    });

    it("go back on the text that had one, without the summary of the thoughts", () => {
      expect(contents(HI, assistant(reasoning("hm"), text("Yes"), reasoning("", own("S"))))[1].parts).to.eql([
        { text: "Yes", thoughtSignature: "S" },
      ]);
      expect(signatures(text("a"), reasoning("", own("S")), call("1", "f"))).to.eql(["S", PLACEHOLDER]);
    });

    it("of thoughts go on what follows them", () => {
      expect(signatures(text("a"), reasoning("hm", own("S")), call("1", "f"))).to.eql([undefined, "S"]);
    });

    it("of another issuer give way to the placeholder", () => {
      const signature = { issuer: "AnthropicMessages", value: "X" };
      expect(signatures(reasoning("hm", signature), text("a"), call("1", "f", "{}", { signature }))).to.eql([
        undefined,
        PLACEHOLDER,
      ]);
    });
  });

  describe("media", () => {
    const PNG = { inlineData: { mimeType: "image/png", data: "AAAA" } };

    it("is sent inline or by URL, always with a type that Gemini takes", () => {
      const parts = [
        inline("image", "image/png"),
        inline("document", "application/octet-stream", { name: "notes.md" }),
        linked("image", "gs://bucket/a.webp"),
        linked("image", "https://example.com/photo?id=1"),
        linked("document", "https://example.com/paper"),
      ];
      expect(contents(user(...parts))[0].parts).to.eql([
        PNG,
        { inlineData: { mimeType: "text/plain", data: "AAAA" } },
        { fileData: { mimeType: "image/webp", fileUri: "gs://bucket/a.webp" } },
        { fileData: { mimeType: "image/jpeg", fileUri: "https://example.com/photo?id=1" } },
        { fileData: { mimeType: "application/pdf", fileUri: "https://example.com/paper" } },
      ]);
    });

    it("stays in a result for Gemini 3, and follows the results for older models", () => {
      const turns = [HI, assistant(call("1", "f")), user(result("1", [text("see"), inline("image", "image/png")]))];
      const response = { name: "f", response: { output: "see" } };
      expect(write({ model: "gemini-3-flash", turns }).contents.slice(2)).to.eql([
        { role: "user", parts: [{ functionResponse: { id: "1", ...response, parts: [PNG] } }] },
      ]);
      expect(contents(...turns).slice(2)).to.eql([
        { role: "user", parts: [{ functionResponse: response }] },
        { role: "user", parts: [PNG] },
      ]);
    });
  });

  it("sends a tool's schema whole, as parametersJsonSchema", () => {
    const parameters = { type: "object", properties: { a: { $ref: "#/$defs/a" } }, additionalProperties: false };
    expect(
      write({
        tools: [
          { name: "f", description: "F", parameters, strict: true },
          { name: "g", description: "" },
        ],
      }).tools,
    ).to.eql([
      { functionDeclarations: [{ name: "f", description: "F", parametersJsonSchema: parameters }, { name: "g" }] },
    ]);
  });

  it("has a mode for each tool choice, and none without tools", () => {
    const config = (toolChoice) => write({ tools: [{ name: "f" }], toolChoice }).toolConfig?.functionCallingConfig;
    expect([undefined, "auto", "none", "required", { name: "f" }].map(config)).to.eql([
      undefined,
      { mode: "AUTO" },
      { mode: "NONE" },
      { mode: "ANY" },
      { mode: "ANY", allowedFunctionNames: ["f"] },
    ]);
    expect(write({ toolChoice: "auto" })).to.have.keys("contents");
  });

  it("carries sampling and structured output", () => {
    const schema = { type: "object", properties: { a: { type: "string" } } };
    const same = { temperature: 0, topP: 0.5, topK: 3, seed: 7, presencePenalty: 0.5, frequencyPenalty: -1 };
    expect(write({ ...same, maxTokens: 9, stop: ["x"], output: { type: "schema", schema } }).generationConfig).to.eql({
      ...same,
      maxOutputTokens: 9,
      stopSequences: ["x"],
      responseMimeType: "application/json",
      responseJsonSchema: schema,
    });
    expect(write({ output: { type: "json" } }).generationConfig).to.eql({ responseMimeType: "application/json" });
  });

  it("asks for JSON in words beside tools before Gemini 3, or refuses if the client wants a guarantee", () => {
    const [tools, output] = [[{ name: "f" }], { type: "schema", schema: { type: "object" } }];
    const body = write({ tools, output });
    expect(body).to.not.have.property("generationConfig");
    expect(body.systemInstruction.parts[0].text).to.include('JSON Schema: {"type":"object"}');
    expect(() => write({ tools, output: { ...output, strict: true } })).to.throw(FormatError, "comes with tools");
    expect(write({ model: "gemini-3-flash", tools, output }).generationConfig.responseJsonSchema).to.eql(output.schema);
  });

  it("has a legacy function's result in a user entry, under the function's name", () => {
    const messages = [
      { role: "user", content: "Hi" },
      { role: "assistant", function_call: { name: "f", arguments: "{}" } },
      { role: "function", name: "f", content: "done" },
    ];
    expect(contents(...openAiChat.client.readRequest({ messages }).request.turns).at(-1)).to.eql({
      role: "user",
      parts: [{ functionResponse: { name: "f", response: { output: "done" } } }],
    });
  });

  it("leaves out idle settings, and fits others to Gemini's ranges", () => {
    const fields = {
      presencePenalty: 0,
      frequencyPenalty: 0,
      topK: -1,
      stop: [""],
      seed: 2 ** 32 + 5,
      maxTokens: 128_000,
    };
    expect(write(fields).generationConfig).to.eql({ seed: 5, maxOutputTokens: 65_536 });
  });

  const shown = { includeThoughts: true };
  for (const [model, reasoning, expected] of [
    ["gemini-2.0-flash", { effort: "high" }, undefined],
    ["gemini-2.5-flash", {}, { ...shown, thinkingBudget: -1 }],
    ["gemini-2.5-flash", { effort: "none" }, { thinkingBudget: 0 }],
    ["gemini-2.5-flash", { budgetTokens: 0 }, { thinkingBudget: 0 }],
    ["gemini-2.5-flash", { effort: "max" }, { ...shown, thinkingBudget: 24_576 }],
    ["gemini-2.5-flash-lite", { budgetTokens: 100 }, { ...shown, thinkingBudget: 512 }],
    ["models/gemini-2.5-pro", { effort: "none" }, { thinkingBudget: 128 }],
    ["gemini-2.5-pro", { budgetTokens: 60_000 }, { ...shown, thinkingBudget: 32_768 }],
    ["gemini-3-pro-preview", {}, shown],
    ["gemini-3-pro-preview", { effort: "medium" }, { ...shown, thinkingLevel: "HIGH" }],
    ["gemini-3.1-pro-preview", { budgetTokens: 4000 }, { ...shown, thinkingLevel: "MEDIUM" }],
    ["gemini-3.1-pro-preview", { effort: "none" }, { thinkingLevel: "LOW" }],
    ["gemini-3-flash-preview", { effort: "minimal" }, { ...shown, thinkingLevel: "MINIMAL" }],
    ["gemini-3.7-flash", { effort: "minimal" }, { ...shown, thinkingLevel: "LOW" }],
    ["gemini-flash-latest", { effort: "xhigh" }, { ...shown, thinkingLevel: "HIGH" }],
    ["my-tuned-model", { effort: "low" }, { ...shown, thinkingBudget: 2048 }],
  ]) {
    it(`fits the reasoning ${JSON.stringify(reasoning)} to ${model}`, () => {
      expect(write({ model, reasoning }).generationConfig?.thinkingConfig).to.eql(expected);
    });
  }
});
