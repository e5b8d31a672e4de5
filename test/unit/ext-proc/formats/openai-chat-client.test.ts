import { expect } from "chai";
import { APIError } from "openai";
import { FormatError } from "../../../../lib/ext-proc/formats/neutral/fields.js";
import { MAX_KEPT_BYTES } from "../../../../lib/ext-proc/formats/neutral/limits.js";
import { collectReply } from "../../../../lib/ext-proc/formats/neutral/reply.js";
import { openAiChat } from "../../../../lib/ext-proc/formats/openai-chat/format.js";
import { all, call, end, SIGNED_REPLY, START, sdkAnswering, text } from "./openai-clients.js";

const side = openAiChat.client;
const HI = { role: "user", content: "Hi" };
const ASK = { model: "m", messages: [HI] };
const read = (fields) => side.readRequest({ ...ASK, ...fields }).request;
const partsOf = (message) => read({ messages: [HI, message] }).turns[1].parts;
const tool = (name, more = {}) => ({ type: "function", function: { name, ...more } });

describe("a request in OpenAI's chat format", () => {
  it("gives its settings to the neutral model", () => {
    const schema = { type: "object" };
    const request = read({
      tools: [tool("find", { description: "Finds.", parameters: schema, strict: true })],
      tool_choice: tool("find"),
      parallel_tool_calls: false,
      response_format: { type: "json_schema", json_schema: { name: "out", schema, strict: true } },
      reasoning_effort: "low",
      max_tokens: 5,
      max_completion_tokens: 9,
      temperature: 0,
      top_p: 0.5,
      top_k: 4,
      stop: "END",
      seed: 0,
      presence_penalty: 1,
      frequency_penalty: 2,
      user: "u",
      stream: true,
    });
    expect(request).to.eql({
      model: "m",
      system: [],
      turns: [{ role: "user", parts: [text("Hi")] }],
      tools: [{ name: "find", description: "Finds.", parameters: schema, strict: true }],
      toolChoice: { name: "find" },
      parallelToolCalls: false,
      output: { type: "schema", name: "out", schema, strict: true },
      reasoning: { effort: "low" },
      maxTokens: 9,
      temperature: 0,
      topP: 0.5,
      topK: 4,
      stop: ["END"],
      seed: 0,
      presencePenalty: 1,
      frequencyPenalty: 2,
      user: "u",
      stream: true,
    });
  });

  it("may hold defaults and hints", () => {
    const defaults = { n: 1, logprobs: false, logit_bias: {}, modalities: ["text"], stop: [], presence_penalty: 0 };
    expect(read({ ...defaults, audio: null, store: true, metadata: { a: "b" } })).to.eql(read({}));
  });

  it("may say that an assistant's message is no prefill, as Mistral's SDK does", () => {
    const said = (prefix) => read({ messages: [HI, { role: "assistant", content: "So", prefix }] });
    expect(said(false)).to.eql(said(undefined));
    expect(() => said(true)).to.throw(FormatError, "messages[1].prefix");
  });

  it("keeps every system message, in order", () => {
    const says = (role, content) => ({ role, content });
    const { system, turns } = read({
      messages: [says("system", "A"), says("developer", "B"), HI, says("system", "C")],
    });
    expect(system).to.eql([text("A"), text("B")]);
    expect(turns[1]).to.eql({ role: "system", parts: [text("C")] });
  });

  it("reads empty arguments as an empty object", () => {
    const parts = partsOf({
      role: "assistant",
      content: "",
      tool_calls: [{ id: "a", ...tool("f", { arguments: "" }) }],
    });
    expect(parts).to.eql([{ type: "toolCall", id: "a", name: "f", arguments: "{}" }]);
  });

  it("pairs a legacy function's result with its call", () => {
    const result = { role: "function", name: "f", content: "42" };
    const request = read({
      messages: [HI, { role: "assistant", function_call: { name: "f", arguments: "{}" } }, result, result],
      functions: [{ name: "f" }],
      function_call: { name: "f" },
    });
    expect(request).to.deep.include({ tools: [{ name: "f" }], toolChoice: { name: "f" }, parallelToolCalls: false });
    expect(request.turns.slice(1).map(({ parts }) => parts)).to.eql([
      [{ type: "toolCall", id: "call_function_1", name: "f", arguments: "{}" }],
      [{ type: "toolResult", callId: "call_function_1", content: [text("42")] }],
      [text("The function f returned:"), text("42")],
    ]);
  });

  it("reads cache marks on parts, messages, results, tools and the request", () => {
    const cache_control = { type: "ephemeral" };
    const request = read({
      cache_control,
      tools: [{ ...tool("f"), cache_control }],
      messages: [
        { role: "system", content: [{ ...text("A"), cache_control: { ...cache_control, ttl: "1h" } }] },
        { ...HI, cache_control },
        { role: "tool", tool_call_id: "a", content: [{ ...text("B"), prompt_cache_breakpoint: { mode: "explicit" } }] },
      ],
    });
    expect(request).to.deep.include({ cache: {}, tools: [{ name: "f", cache: {} }] });
    expect([request.system, ...request.turns.map(({ parts }) => parts)]).to.eql([
      [{ ...text("A"), cache: { ttl: "1h" } }],
      [{ ...text("Hi"), cache: {} }],
      [{ type: "toolResult", callId: "a", content: [text("B")], cache: {} }],
    ]);
  });

  it("reads images and files", () => {
    const content = [
      { type: "image_url", image_url: { url: "https://example.com/a", detail: "low" } },
      { type: "file", file: { filename: "a", file_data: "JVBERi0=" } },
      { type: "file", file: { file_data: "data:image/png;base64,AA==" } },
    ];
    const base64 = (mediaType, data) => ({ type: "base64", mediaType, data });
    expect(partsOf({ role: "user", content })).to.eql([
      {
        type: "image",
        source: { type: "url", url: "https://example.com/a" },
        detail: "low",
        field: "messages[1].content[0]",
      },
      { type: "document", source: base64("application/pdf", "JVBERi0="), name: "a", field: "messages[1].content[1]" },
      { type: "image", source: base64("image/png", "AA=="), field: "messages[1].content[2]" },
    ]);
  });

  it("offers only the allowed tools", () => {
    const tool_choice = { type: "allowed_tools", allowed_tools: { mode: "required", tools: [tool("b")] } };
    expect(read({ tools: [tool("a"), tool("b")], tool_choice })).to.deep.include({
      tools: [{ name: "b" }],
      toolChoice: "required",
    });
  });

  it("reads other gateways' settings for reasoning", () => {
    expect(read({ reasoning: { max_tokens: 2000 } }).reasoning).to.eql({ budgetTokens: 2000 });
    expect(read({ thinking: { type: "adaptive" } }).reasoning).to.eql({});
    expect(read({ reasoning: { enabled: false } }).reasoning).to.eql({ effort: "none" });
  });

  it("takes unmarked signatures for those of the server that writes each field", () => {
    const extra_content = { google: { thought_signature: "G" } };
    const tool_calls = [{ id: "a", ...tool("f"), extra_content }];
    expect(partsOf({ role: "assistant", reasoning_content: "So.", reasoning_signature: "S", tool_calls })).to.eql([
      { type: "reasoning", text: "So.", signature: { issuer: "OpenAIChat", value: "S" } },
      { type: "toolCall", id: "a", name: "f", arguments: "{}", signature: { issuer: "Gemini", value: "G" } },
    ]);
  });

  const saying = (part) => ({ messages: [{ role: "user", content: [part] }] });
  for (const [fields, message] of [
    [{ n: 2 }, "n cannot be converted unless it is 1"],
    [{ logprobs: true }, "logprobs cannot be converted"],
    [{ logit_bias: { 1: 1 } }, "logit_bias cannot be converted"],
    [{ web_search_options: {} }, "web_search_options cannot be converted"],
    [{ messages: [] }, "messages is required"],
    [{ messages: [{ ...HI, extra: 1 }] }, "messages[0].extra cannot be converted"],
    [{ messages: [{ role: "user", content: 1 }] }, "messages[0].content must be a string or a list"],
    [{ messages: [{ role: "tool", content: "" }] }, "messages[0].tool_call_id is required"],
    [{ tools: [{ type: "custom", custom: {} }] }, 'tools[0].type is "custom"'],
    [saying({ type: "input_audio" }), 'messages[0].content[0].type is "input_audio"'],
    [saying({ type: "file", file: { file_id: "f" } }), "messages[0].content[0].file.file_id cannot be converted"],
  ]) {
    it(`is refused when ${message}`, () => expect(() => read(fields)).to.throw(FormatError, message));
  }
});

describe("a reply in OpenAI's chat format", () => {
  const usage = {
    prompt_tokens: 10,
    completion_tokens: 7,
    total_tokens: 17,
    prompt_tokens_details: { cached_tokens: 4, cache_write_tokens: 2 },
    completion_tokens_details: { reasoning_tokens: 3 },
  };
  const ways = {
    plain: (sdk, body) => sdk.chat.completions.parse(body),
    streamed: (sdk, body) =>
      sdk.chat.completions.stream({ ...body, stream_options: { include_usage: true } }).finalChatCompletion(),
  };
  for (const [way, complete] of Object.entries(ways)) {
    it(`comes back whole, with each signature in its place, when ${way}`, async () => {
      const { sdk, requests } = sdkAnswering(side, SIGNED_REPLY);
      const ask = { ...ASK, tools: [tool("find", { strict: true })] };
      const reply = await complete(sdk, ask);
      const [{ message, finish_reason }] = reply.choices;
      expect(reply).to.deep.include({ id: "r1", model: "m", usage });
      expect([message.content, finish_reason]).to.eql(["Let me look 👀.Now.", "tool_calls"]);
      await complete(sdk, { ...ask, messages: [HI, message] });
      expect(requests[1].turns[1].parts).to.eql(collectReply(SIGNED_REPLY).parts);
    });

    it(`gives a client of legacy functions its first call when ${way}`, async () => {
      const { sdk } = sdkAnswering(side, [
        START,
        ...call("a", "f", "{", "}"),
        ...call("b", "g", "{}"),
        end("toolCalls"),
      ]);
      const [{ message, finish_reason }] = (await complete(sdk, { ...ASK, functions: [{ name: "f" }] })).choices;
      expect([message.function_call, message.tool_calls]).to.eql([{ name: "f", arguments: "{}" }, undefined]);
      expect(finish_reason).to.equal("function_call");
    });
  }

  it("comes back whole from the Agents SDK, which copies the message's fields into its text", () => {
    const { content, ...rest } = side.writeReply(collectReply(SIGNED_REPLY), {}).choices[0].message;
    const message = { role: "assistant", content: [{ ...text(content), ...rest }], tool_calls: rest.tool_calls };
    expect(partsOf(message)).to.eql(collectReply(SIGNED_REPLY).parts);
  });

  it("serves the SDK's tool runner, which drops all signatures", async () => {
    const { sdk, requests } = sdkAnswering(side, SIGNED_REPLY, [START, text("Done."), end("complete")]);
    const tools = [tool("find", { function: () => "found", parameters: {} })];
    expect(await sdk.chat.completions.runTools({ ...ASK, tools, stream: true }).finalContent()).to.equal("Done.");
    const types = requests[1].turns.map(({ parts }) => parts.map(({ type }) => type).join());
    expect(types).to.eql(["text", "text,toolCall,toolCall", "toolResult", "toolResult"]);
  });

  it("numbers streamed calls from 0, and opens each with empty arguments", async () => {
    const events = [START, text("So"), ...["a", "b", "c"].flatMap((id) => call(id, "f", "{}")), end("toolCalls")];
    const chunks = await all(sdkAnswering(side, events).sdk.chat.completions.create({ ...ASK, stream: true }));
    const pieces = chunks.flatMap(({ choices }) => choices[0].delta.tool_calls ?? []);
    expect(pieces.map((piece) => `${piece.index}${piece.function.arguments}`)).to.eql([
      "0",
      "0{}",
      "1",
      "1{}",
      "2",
      "2{}",
    ]);
    expect(chunks.filter((chunk) => "usage" in chunk)).to.eql([]);
  });

  it("streams reasoning as it comes, and its signatures in one delta", async () => {
    const chunks = await all(sdkAnswering(side, SIGNED_REPLY).sdk.chat.completions.create({ ...ASK, stream: true }));
    const valuesOf = (key) => chunks.flatMap(({ choices }) => choices[0].delta[key] ?? []);
    expect(valuesOf("reasoning_content")).to.eql(["First ", "thought.", 'A "second".']);
    expect(valuesOf("reasoning_signature")).to.have.length(1);
  });

  it("names each reason for its end", () => {
    const reasonFor = (reason) => side.writeReply(collectReply([START, end(reason)]), {}).choices[0].finish_reason;
    expect(["complete", "length", "filtered"].map(reasonFor)).to.eql(["stop", "length", "content_filter"]);
  });

  it("makes the SDK throw an error that comes in a stream", async () => {
    const error = { status: 529, code: "overloaded", message: "Busy." };
    const { sdk } = sdkAnswering(side, [START, text("So"), { type: "error", error }]);
    const thrown = await all(sdk.chat.completions.create({ ...ASK, stream: true })).catch((error) => error);
    expect(thrown).to.be.instanceOf(APIError).and.include({ message: "Busy.", code: "overloaded" });
  });

  it("keeps no more reasoning than the limit", () => {
    const write = side.writeStream({});
    expect(() => write({ type: "reasoning", text: "a".repeat(MAX_KEPT_BYTES + 1) })).to.throw(
      FormatError,
      "to be kept",
    );
  });

  it("loses its signatures, and no others, on the way to a chat server", () => {
    const { message } = side.writeReply(collectReply(SIGNED_REPLY), {}).choices[0];
    const own = { reasoning_content: "So.", reasoning_signature: "S", tool_calls: [null, { extra_content: { a: 1 } }] };
    const body = { messages: [message, structuredClone(own), null] };
    side.removeForeignSignatures(body);
    const tool_calls = [
      { id: "a", ...tool("find", { arguments: '{"q":1}' }) },
      { id: "b", ...tool("find", { arguments: "{}" }) },
    ];
    expect(body.messages).to.eql([
      { role: "assistant", content: "Let me look 👀.Now.", refusal: null, tool_calls },
      own,
      null,
    ]);
    for (const odd of [null, [], { messages: 1 }]) expect(() => side.removeForeignSignatures(odd)).not.to.throw();
  });
});
