import { expect } from "chai";
import fc from "fast-check";
import { convertRequest } from "../../../../lib/ext-proc/conversion/convert-request.js";
import { FormatError } from "../../../../lib/ext-proc/formats/neutral/fields.js";
import { MAX_KEPT_BYTES } from "../../../../lib/ext-proc/formats/neutral/limits.js";
import { collectReply } from "../../../../lib/ext-proc/formats/neutral/reply.js";
import { openAiChat } from "../../../../lib/ext-proc/formats/openai-chat/format.js";

const side = openAiChat.server;
const OPENAI = { provider: "openai", selfHosted: false };
const POOL = { selfHosted: true };

const text = (text) => ({ type: "text", text });
const user = (...parts) => ({ role: "user", parts });
const assistant = (...parts) => ({ role: "assistant", parts });
const call = (id, name = "f", text = "{}") => ({ type: "toolCall", id, name, arguments: text });
const result = (callId, ...content) => ({ type: "toolResult", callId, content });
const wireCall = (id, name = "f", text = "{}") => ({ id, type: "function", function: { name, arguments: text } });
const write = (fields, target = OPENAI) =>
  side.writeRequest({ model: "m", system: [], turns: [user(text("Hi"))], tools: [], stream: false, ...fields }, target);

describe("a request for a server of OpenAI's chat format", () => {
  it("has all the settings", () => {
    const schema = { type: "object", properties: { a: {} } };
    const body = write({
      system: [text("A"), { ...text("B"), cache: {} }],
      tools: [{ name: "f", description: "F.", parameters: schema, strict: true }, { name: "g" }],
      toolChoice: { name: "f" },
      parallelToolCalls: false,
      output: { type: "schema", schema },
      reasoning: { budgetTokens: 5000 },
      maxTokens: 9,
      temperature: 0,
      topP: 0.5,
      topK: 3,
      stop: ["END"],
      seed: 1,
      presencePenalty: 1,
      frequencyPenalty: 2,
      user: "u",
      stream: true,
    });
    expect(body).to.eql({
      model: "m",
      messages: [
        { role: "system", content: "A\n\nB" },
        { role: "user", content: "Hi" },
      ],
      tools: [
        { type: "function", function: { name: "f", description: "F.", parameters: schema, strict: true } },
        { type: "function", function: { name: "g", description: "", parameters: { type: "object", properties: {} } } },
      ],
      tool_choice: { type: "function", function: { name: "f" } },
      parallel_tool_calls: false,
      response_format: { type: "json_schema", json_schema: { name: "output", schema } },
      reasoning_effort: "medium",
      max_completion_tokens: 9,
      temperature: 0,
      top_p: 0.5,
      stop: ["END"],
      seed: 1,
      presence_penalty: 1,
      frequency_penalty: 2,
      user: "u",
      stream: true,
      stream_options: { include_usage: true },
    });
  });

  it("names the token limit as each server takes it", () => {
    const keyFor = (target, model = "m") => Object.keys(write({ model, maxTokens: 9 }, target)).at(-1);
    const azure = (apiVersion) => ({ provider: "azureopenai", apiVersion, selfHosted: false });
    for (const target of [POOL, { ...OPENAI, ...POOL }, azure("2024-06-01")])
      expect(keyFor(target)).to.equal("max_tokens");
    for (const target of [azure("2024-10-21"), azure("v1")]) expect(keyFor(target)).to.equal("max_completion_tokens");
    expect(keyFor(POOL, "gpt-5-mini")).to.equal("max_completion_tokens");
  });

  it("has the nearest effort that the model takes", () => {
    const effortFor = (model, effort, target = OPENAI) =>
      write({ model, reasoning: { effort } }, target).reasoning_effort;
    expect(effortFor("gpt-4o", "high")).to.equal(undefined);
    expect(effortFor("o3", "none")).to.equal("low");
    expect(effortFor("gpt-5-mini", "none")).to.equal("minimal");
    expect(effortFor("gpt-5.2", "xhigh")).to.equal("xhigh");
    expect(effortFor("qwen", "max", POOL)).to.equal("high");
    expect(effortFor("gpt-5-chat-latest", "high")).to.equal(undefined);
    expect(effortFor("gpt-5.2", "minimal")).to.equal("low");
    expect(["gpt-5.1", "gpt-5.4", "gpt-5.6"].map((model) => effortFor(model, "max"))).to.eql(["high", "xhigh", "max"]);
  });

  it("switches reasoning off beside tools from GPT-5.4, whether or not the client asked for it", () => {
    const effortFor = (model, reasoning?) => write({ model, reasoning, tools: [{ name: "f" }] }).reasoning_effort;
    expect(effortFor("gpt-5.2", { effort: "high" })).to.equal("high");
    expect([effortFor("gpt-5.4-mini", { effort: "high" }), effortFor("gpt-6-sol")]).to.eql(["none", "none"]);
  });

  it("has no sampling settings for a model of OpenAI's that reasons", () => {
    const sampling = { temperature: 0, topP: 0.5, presencePenalty: 1, frequencyPenalty: 1 };
    const sent = ([model, effort]) =>
      Object.keys(write({ model, reasoning: effort && { effort }, ...sampling })).filter((key) =>
        /temp|top|pen/.test(key),
      );
    for (const each of [["o3"], ["gpt-5", "none"], ["gpt-5.2", "low"], ["gpt-5.6"]]) expect(sent(each)).to.eql([]);
    for (const each of [["gpt-4o", "low"], ["gpt-5.2"], ["gpt-5.6", "none"]]) expect(sent(each)).to.have.length(4);
  });

  it("lowers a token limit to the model's own, where that is known", () => {
    const limitFor = (model) => write({ model, maxTokens: 128_000 }).max_completion_tokens;
    expect(["gpt-4o-mini", "gpt-4.1", "o3", "gpt-5", "m"].map(limitFor)).to.eql([
      16_384, 32_768, 100_000, 128_000, 128_000,
    ]);
  });

  it("leaves out or shortens what OpenAI would refuse", () => {
    const body = write({ toolChoice: "auto", parallelToolCalls: false, topK: 1, user: "u".repeat(150) });
    expect(body).to.have.keys("model", "messages", "user");
    expect(body.user).to.match(/^[0-9a-f]{64}$/);
    expect(write({ topK: 1 }, POOL).top_k).to.equal(1);
    expect(() => write({ stop: [..."abcde"] })).to.throw(FormatError, "stop sequences");
  });

  it("has results straight after their calls, and their images after them", () => {
    const image = { type: "image", source: { type: "base64", mediaType: "image/png", data: "AA==" }, field: "x" };
    const turns = [
      assistant(call("a")),
      assistant(text("And"), call("b")),
      user(text("Wait"), result("a", image)),
      assistant(text("Waiting")),
      user({ ...result("b", text("No such city")), isError: true }),
    ];
    expect(write({ turns }).messages).to.eql([
      { role: "assistant", content: "And", tool_calls: [wireCall("a"), wireCall("b")] },
      { role: "tool", tool_call_id: "a", content: "The result is attached to the next message." },
      { role: "tool", tool_call_id: "b", content: "Error: No such city" },
      {
        role: "user",
        content: [
          text("Attached to the result of a:"),
          { type: "image_url", image_url: { url: "data:image/png;base64,AA==" } },
        ],
      },
      { role: "user", content: "Wait" },
      { role: "assistant", content: "Waiting" },
    ]);
  });

  it("has a later system message only where no chat template can refuse it", () => {
    const turns = [user(text("A")), { role: "system", parts: [text("B")] }, user(text("C"))];
    expect(write({ turns }).messages.map(({ role }) => role)).to.eql(["user", "system", "user"]);
    expect(write({ turns }, POOL).messages).to.eql([{ role: "user", content: "A\n\nB\n\nC" }]);
  });

  it("has documents as files or text, and refuses their URLs", () => {
    const document = (source) => ({ type: "document", source, name: "a", field: "input[0]" });
    const inline = (mediaType) => document({ type: "base64", mediaType, data: "SGk=" });
    expect(write({ turns: [user(inline("application/pdf"), inline("text/csv"))] }).messages[0].content).to.eql([
      { type: "file", file: { filename: "a", file_data: "data:application/pdf;base64,SGk=" } },
      text("a:\nHi"),
    ]);
    const turns = [user(document({ type: "url", url: "https://example.com/a.pdf" }))];
    expect(() => write({ turns })).to.throw(FormatError, "input[0] is a document's URL");
  });

  it("hands back reasoning and signatures only to a server that may have written them", () => {
    const signed = (part, issuer) => ({ ...part, signature: { issuer, value: issuer } });
    const thought = (text) => ({ type: "reasoning", text });
    const parts = [
      thought("Own"),
      signed(thought("Other"), "AnthropicMessages"),
      signed(call("a"), "Gemini"),
      signed(call("b"), "OpenAIChat"),
    ];
    const messageFor = (target) => write({ turns: [assistant(...parts)] }, target).messages[0];
    const withSignature = (id, thought_signature) => ({
      ...wireCall(id),
      extra_content: { google: { thought_signature } },
    });
    expect(messageFor(OPENAI)).to.eql({ role: "assistant", content: null, tool_calls: [wireCall("a"), wireCall("b")] });
    expect(messageFor(POOL)).to.eql({
      role: "assistant",
      content: "",
      reasoning_content: "Own",
      tool_calls: [wireCall("a"), withSignature("b", "OpenAIChat")],
    });
    expect(messageFor({ provider: "gemini" }).tool_calls[0]).to.eql(
      withSignature("a", "skip_thought_signature_validator"),
    );
  });

  it("wraps damaged arguments for a server that parses them", () => {
    const turns = [assistant(call("a", "f", '{"a'))];
    expect(write({ turns }, POOL).messages[0].tool_calls).to.eql([wireCall("a", "f", '{"invalid_json":"{\\"a"}')]);
  });

  it("has one short id for a call and its result where the client's carries a signature", () => {
    const call_id = `call_1__thought__${"A".repeat(900)}`;
    const input = [
      { type: "function_call", call_id, name: "f" },
      { type: "function_call_output", call_id, output: "ok" },
    ];
    const { body } = convertRequest(JSON.stringify({ input }), {
      client: "OpenAIResponses",
      server: "OpenAIChat",
      target: OPENAI,
    });
    expect(body.messages[0].tool_calls[0].id)
      .to.match(/^\w{1,40}$/)
      .and.equal(body.messages[1].tool_call_id);
  });
});

const HEAD = { id: "r", model: "m" };
const delta = (delta, finish_reason = null) => ({ ...HEAD, choices: [{ index: 0, delta, finish_reason }] });
const piece = (index, id, name, text) => delta({ tool_calls: [{ index, id, function: { name, arguments: text } }] });
const plain = (message, finish_reason = "stop", usage = undefined) => ({
  ...HEAD,
  choices: [{ message, finish_reason }],
  usage,
});
const bytesOf = (chunks) =>
  Buffer.from(chunks.map((chunk) => `data: ${typeof chunk === "string" ? chunk : JSON.stringify(chunk)}\n\n`).join(""));

function eventsOf(pieces) {
  const [reader, events] = [side.readStream(), []];
  const isOver = () => events.some(({ type }) => type === "end" || type === "error");
  for (const bytes of pieces) if (!isOver()) events.push(...reader.write(bytes));
  return isOver() ? events : [...events, ...reader.end()];
}
const streamed = (...chunks) => eventsOf([bytesOf(chunks)]);
const replyOf = (body) => collectReply(side.readReply(body));

describe("a reply from a server of OpenAI's chat format", () => {
  it("gives its reasoning, text, calls and usage, and ends for its calls even if it says stop", () => {
    const tool_calls = [
      { ...wireCall("a", "f", ""), extra_content: { google: { thought_signature: "G" } } },
      wireCall("b", "g", { x: 1 }),
    ];
    const usage = {
      prompt_tokens: 10,
      completion_tokens: 5,
      prompt_tokens_details: { cached_tokens: 3, cache_write_tokens: 2 },
      completion_tokens_details: { reasoning_tokens: 4 },
    };
    expect(
      replyOf(plain({ content: "So", reasoning: "Hm", reasoning_content: "Hm", tool_calls }, "stop", usage)),
    ).to.eql({
      ...HEAD,
      parts: [
        { type: "reasoning", text: "Hm" },
        text("So"),
        { ...call("a"), signature: { issuer: "OpenAIChat", value: "G" } },
        call("b", "g", '{"x":1}'),
      ],
      reason: "toolCalls",
      usage: { input: 10, output: 5, cacheRead: 3, cacheWrite: 2, reasoning: 4 },
    });
  });

  it("ends for the right reason", () => {
    const reasonOf = (message, reason) => replyOf(plain(message, reason)).reason;
    expect(reasonOf({ tool_calls: [wireCall("a", "f", '{"a')] }, "length")).to.equal("length");
    expect(reasonOf({}, "content_filter")).to.equal("filtered");
    expect(reasonOf({ refusal: "No." }, "stop")).to.equal("filtered");
    for (const reason of ["eos", "tool_calls", null]) expect(reasonOf(null, reason)).to.equal("complete");
  });

  it("counts the reasoning that only the total shows", () => {
    const { usage } = replyOf(plain({}, "stop", { prompt_tokens: 5, completion_tokens: 2, total_tokens: 20 }));
    expect(usage).to.eql({ input: 5, output: 15, reasoning: 13 });
  });

  it("may have a list as its content", () => {
    const content = [{ type: "thinking", thinking: [text("Hm")] }, text("So")];
    expect(replyOf(plain({ content })).parts).to.eql([{ type: "reasoning", text: "Hm" }, text("So")]);
  });

  it("may have its structured output as an object", () => {
    expect(replyOf(plain({ content: { a: 1 } })).parts).to.eql([text('{"a":1}')]);
  });

  it("is no reply without a choice", () => {
    expect(() => side.readReply({ choices: [] })).to.throw(FormatError, "choices is required");
  });

  const [ONE, TWO] = ['{"a":"}"}', '{"b":2}'];
  for (const [habit, chunks, parts] of [
    [
      "interleaves calls and text",
      [
        piece(0, "a", "f", '{"a":"}'),
        piece(1, "b", "g", '{"b"'),
        delta({ content: "So" }),
        piece(1, "", "", ":2}"),
        piece(0, "", "", '"}'),
      ],
      [call("a", "f", ONE), call("b", "g", TWO), text("So")],
    ],
    [
      "gives every call the index 0",
      [piece(0, "a", "f", ONE), piece(0, "b", "f", ""), piece(0, null, null, TWO)],
      [call("a", "f", ONE), call("b", "f", TWO)],
    ],
    [
      "gives no index and no id",
      [piece(null, null, "f", ONE), piece(null, null, "f", ""), piece(null, null, null, TWO)],
      [call("", "f", ONE), call("", "f", TWO)],
    ],
    [
      "gives every call one id",
      [piece(0, "a", "f", ONE), piece(1, "a", "f", TWO)],
      [call("a", "f", ONE), call("", "f", TWO)],
    ],
    ["gives every piece a new id", [piece(0, "a", "f", "{"), piece(0, "b", "", "}")], [call("a")]],
    ["counts pieces in the index", [piece(0, "a", "f", "{"), piece(1, null, null, "}")], [call("a")]],
    [
      "repeats the id and name",
      [piece(0, "a", "f", "{"), piece(0, "a", "f", "}"), piece(0, "a", "f", "")],
      [call("a")],
    ],
    ["repeats the whole call", [piece(0, "a", "f", "{"), piece(0, "", "", "}"), piece(0, "a", "f", "{}")], [call("a")]],
    [
      "sends a name in pieces",
      [piece(0, "a", "get_", ""), piece(0, null, "time", ""), piece(0, null, null, "{}")],
      [call("a", "get_time")],
    ],
    ["sends no arguments", [piece(0, "a", "f"), piece(1, "b", "g")], [call("a"), call("b", "g")]],
    [
      "sends empty arguments before the real ones",
      [piece(0, "a", "f", "{}"), piece(0, null, null, TWO)],
      [call("a", "f", TWO)],
    ],
    ["begins with Azure's empty chunk", [{ id: "", model: "", choices: [] }, delta({ content: "So" })], [text("So")]],
  ]) {
    it(`is read from a stream that ${habit}`, () => {
      expect(collectReply(streamed(...chunks, delta({}, "stop"), "[DONE]"))).to.deep.include({ ...HEAD, parts });
    });
  }

  it("passes on each call's arguments as they come, and a ping for what must wait", () => {
    const reader = side.readStream();
    const typesFor = (chunk) => reader.write(bytesOf([chunk])).map(({ type }) => type);
    expect(typesFor(piece(0, "a", "f", '{"a":'))).to.eql(["start", "toolCall", "toolArguments"]);
    expect(typesFor(piece(1, "b", "f", '{"a":'))).to.eql(["ping"]);
    expect(typesFor(piece(0, "", "", "1}"))).to.eql(["toolArguments", "toolCall", "toolArguments"]);
  });

  it("takes the last of each count, and needs no [DONE]", () => {
    const first = { prompt_tokens: 9, completion_tokens: 1, prompt_cache_hit_tokens: 4 };
    const events = streamed(
      { ...delta({}, "stop"), usage: first },
      { choices: [], usage: { prompt_tokens: 9, completion_tokens: 3 } },
    );
    expect(events.at(-1)).to.eql({ type: "end", reason: "complete", usage: { input: 9, output: 3, cacheRead: 4 } });
  });

  it("has no end if its stream breaks off", () => {
    expect(streamed(delta({ content: "So" }))).to.eql([{ type: "start", ...HEAD }, text("So")]);
  });

  it("ends with an error that comes in its stream", () => {
    const after = (chunk) => streamed(delta({ content: "So" }), chunk, "[DONE]").slice(2);
    const error = (status, code, message) => [{ type: "error", error: { status, code, message } }];
    expect(after({ error: { message: "Slow.", code: "rate_limit_exceeded" } })).to.eql(
      error(429, "rate_limit_exceeded", "Slow."),
    );
    expect(after({ object: "error", message: "Long.", type: "BadRequest", code: 400 })).to.eql(
      error(400, "BadRequest", "Long."),
    );
    expect(after(delta({}, "abort"))).to.eql(error(502, "server_error", "The server failed during its reply."));
    expect(after("{")[0].error.code).to.equal("invalid_reply");
  });

  it("holds back no more than the limit", () => {
    const large = bytesOf([delta({ content: "a".repeat(MAX_KEPT_BYTES / 4) })]);
    const events = eventsOf([bytesOf([piece(0, "a", "f", "{")]), large, large, large, large]);
    expect(events.at(-1).error.message).to.include("to be kept");
  });

  it("says what its error is, in each server's shape", () => {
    expect(side.readError([{ error: { message: "M", code: 400, status: "INVALID" } }])).to.eql({
      message: "M",
      code: "INVALID",
    });
    for (const body of [{ error: "M" }, { detail: "M" }, { message: "M" }])
      expect(side.readError(body)).to.eql({ message: "M" });
    for (const body of [undefined, 1, [], { error: [] }]) expect(side.readError(body)).to.eql({});
  });

  it("is the same plain and streamed, however the calls interleave and the bytes are cut", () => {
    const words = fc.string({ unit: fc.constantFrom(...'a é👀\n\\"{}'), maxLength: 8 });
    const texts = fc.array(
      fc.dictionary(words, fc.oneof(words, fc.constant({}))).map((value) => JSON.stringify(value)),
      { maxLength: 4 },
    );
    const property = fc.property(
      words,
      words,
      texts,
      fc.infiniteStream(fc.nat(60)),
      (reasoning, content, texts, numbers) => {
        const next = (below) => numbers.next().value % below;
        const calls = texts.map((text, index) => wireCall(`c${index}`, `f${index}`, text));
        const chunks = [delta({ reasoning }), ...[...content].map((content) => delta({ content }))];
        chunks.push(...calls.map(({ id, function: { name } }, index) => piece(index, id, name, "")));
        for (const left = [...texts]; left.some(Boolean); ) {
          const [index, length] = [next(left.length), 1 + next(9)];
          chunks.push(piece(index, null, null, left[index].slice(0, length)));
          left[index] = left[index].slice(length);
        }
        const usage = { prompt_tokens: 3, completion_tokens: 2 };
        const [bytes, pieces] = [bytesOf([...chunks, delta({}, "stop"), { choices: [], usage }, "[DONE]"]), []];
        for (let at = 0; at < bytes.length; at += pieces.at(-1).length)
          pieces.push(bytes.subarray(at, at + 1 + next(61)));
        const reply = replyOf(plain({ reasoning, content, tool_calls: calls }, "stop", usage));
        expect(reply.parts.flatMap((part) => part.arguments ?? [])).to.eql(texts);
        expect(collectReply(eventsOf(pieces))).to.eql(reply);
      },
    );
    fc.assert(property, { seed: 14, numRuns: 100 });
  });
});
