import { expect } from "chai";
import { anthropic } from "../../../../lib/ext-proc/formats/anthropic/format.js";
import { FormatError } from "../../../../lib/ext-proc/formats/neutral/fields.js";
import { collectReply } from "../../../../lib/ext-proc/formats/neutral/reply.js";
import { seededRandom } from "../../../support/seeded-random.js";

const { server } = anthropic;
const [MANUAL, ADAPTIVE, NEWEST] = ["claude-haiku-4-5-20251001", "claude-opus-4-6", "claude-opus-5-5"];
const OWN = { issuer: "AnthropicMessages", value: "c2ln" };
const text = (text) => ({ type: "text", text });
const user = (...parts) => ({ role: "user", parts });
const assistant = (...parts) => ({ role: "assistant", parts });
const system = (words) => ({ role: "system", parts: [text(words)] });
const call = (id, args = "{}") => ({ type: "toolCall", id, name: "f", arguments: args });
const result = (callId, ...content) => ({ type: "toolResult", callId, content });
const reasoning = (signature?) => ({ type: "reasoning", text: "Hm", signature });
const HI = user(text("Hi"));
const tools = [{ name: "f" }];

function write(fields, target = {}) {
  const request = { model: MANUAL, system: [], turns: [HI], tools: [], stream: false, ...fields };
  return server.writeRequest(request, { selfHosted: false, ...target });
}
const contents = (...turns) => write({ turns }).messages.map(({ content }) => content);
/** All but the conversation. */
function settings(fields, target = {}) {
  const { model, max_tokens, messages, tools, tool_choice, ...rest } = write(fields, target);
  return rest;
}

describe("writing a request for an Anthropic server", () => {
  it("writes a whole request", () => {
    const parameters = { type: "object", properties: { n: { type: "integer", minimum: 1 } } };
    const fields = { system: [text("S")], tools: [{ name: "f", description: "D", parameters }], stream: true };
    expect(write({ ...fields, stop: ["\n", "END"], user: "u", seed: 1, parallelToolCalls: false })).to.deep.equal({
      model: MANUAL,
      max_tokens: 32_000,
      system: [text("S")],
      messages: [{ role: "user", content: [text("Hi")] }],
      tools: [{ name: "f", description: "D", input_schema: parameters }],
      tool_choice: { type: "auto", disable_parallel_tool_use: true },
      stop_sequences: ["END"],
      metadata: { user_id: "u" },
      stream: true,
    });
  });

  it("keeps every system prompt, in order", () => {
    const body = write({ system: [text("A"), text("B")], turns: [HI, system("C")] });
    expect(body.system).to.deep.equal([text("A"), text("B"), text("C")]);
  });

  it("keeps a later system prompt in the conversation for a model that binds its thinking", () => {
    const body = write({ model: NEWEST, turns: [HI, system("A"), assistant(text("Ok")), system("B"), HI] });
    expect(body).to.not.have.property("system");
    expect(body.messages.map(({ role, content }) => `${role} ${content[0].text}`)).to.deep.equal([
      "user Hi",
      "system A",
      "assistant Ok",
      "user Hi",
      "system B",
    ]);
  });

  it("puts the results of parallel calls in one message, before its text", () => {
    const failed = { ...result("b", text("")), isError: true };
    expect(
      contents(HI, assistant(call("a"), call("b")), user(result("a", text("1"))), HI, user(failed))[2],
    ).to.deep.equal([
      { type: "tool_result", tool_use_id: "a", content: [text("1")] },
      { type: "tool_result", tool_use_id: "b", content: [text("...")], is_error: true },
      text("Hi"),
    ]);
  });

  it("sends empty arguments as an empty input", () => {
    expect(contents(HI, assistant(text(""), call("a", "")), user(result("a")))[1]).to.deep.equal([
      { type: "tool_use", id: "a", name: "f", input: {} },
    ]);
  });

  it("gives a repeated id a suffix, in the call and in its result", () => {
    const turns = [
      HI,
      assistant(call("a")),
      user(result("a")),
      assistant(call("a"), call("a")),
      user(result("a"), result("a")),
    ];
    const ids = contents(...turns)
      .slice(1)
      .map((blocks) => blocks.map((block) => block.id ?? block.tool_use_id));
    expect(ids).to.deep.equal([["a"], ["a"], ["a_1", "a_2"], ["a_1", "a_2"]]);
  });

  it("takes no id that carries another server's signature", () => {
    expect(["toolu_01-A", "call_1__thought__Zz+/=="].map((id) => server.toolCallIds.test(id))).to.deep.equal([
      true,
      false,
    ]);
  });

  it("declares the tools of the history when the request has none, and forbids them", () => {
    expect(write({ turns: [HI, assistant(call("a"), call("b")), user(result("a"), result("b"))] })).to.deep.include({
      tools: [{ name: "f", input_schema: { type: "object", properties: {} } }],
      tool_choice: { type: "none" },
    });
    expect(write({ toolChoice: "auto" })).to.have.all.keys("model", "max_tokens", "messages");
  });

  it("writes each choice of tool", () => {
    const choices = ["none", "required", { name: "f" }].map(
      (toolChoice) => write({ tools, toolChoice, parallelToolCalls: false }).tool_choice,
    );
    expect(choices).to.deep.equal([
      { type: "none" },
      { type: "any", disable_parallel_tool_use: true },
      { type: "tool", name: "f", disable_parallel_tool_use: true },
    ]);
  });

  it("begins with the user, and makes no prefill of a blank last turn", () => {
    const filler = [text("...")];
    expect(contents(assistant(text("Hello")), user(text(" ")))).to.deep.equal([filler, [text("Hello")], filler]);
  });

  it("trims a prefill, and sends it without thinking", () => {
    const body = write({ turns: [HI, assistant(reasoning(OWN), text("It is \n"))], reasoning: {} });
    expect([body.messages[1].content, body.thinking]).to.deep.equal([[text("It is")], undefined]);
  });

  it("replays only its own reasoning, and never as the end of a message", () => {
    const parts = [
      reasoning(),
      reasoning({ issuer: "Gemini", value: "x" }),
      reasoning(OWN),
      reasoning({ ...OWN, redacted: true }),
    ];
    expect(contents(HI, assistant(...parts, text("Ok"), reasoning(OWN)), HI)[1]).to.deep.equal([
      { type: "thinking", thinking: "Hm", signature: "c2ln" },
      { type: "redacted_thinking", data: "c2ln" },
      text("Ok"),
    ]);
    expect(contents(HI, assistant(reasoning()), HI)).to.deep.equal([[text("Hi"), text("Hi")]]);
  });

  it("switches manual thinking off for a tool turn whose thinking block is gone", () => {
    const thinkingWith = (model, ...parts) =>
      write({ model, tools, reasoning: {}, turns: [HI, assistant(...parts, call("a")), user(result("a"))] }).thinking
        ?.type;
    expect([
      thinkingWith(MANUAL),
      thinkingWith(MANUAL, reasoning()),
      thinkingWith(MANUAL, reasoning(OWN)),
      thinkingWith(ADAPTIVE),
    ]).to.deep.equal([undefined, undefined, "enabled", "adaptive"]);
  });

  const budget = (budget_tokens) => ({ thinking: { type: "enabled", budget_tokens } });
  const effort = (effort) => ({ output_config: { effort } });
  for (const [model, fields, expected] of [
    [MANUAL, { reasoning: { effort: "low" }, temperature: 0.2 }, budget(2048)],
    [MANUAL, { reasoning: { effort: "high" }, maxTokens: 4000 }, budget(3000)],
    [MANUAL, { reasoning: { budgetTokens: 10 } }, budget(1024)],
    [MANUAL, { reasoning: { effort: "high" }, maxTokens: 1024 }, {}],
    [MANUAL, { reasoning: { effort: "none" } }, {}],
    [MANUAL, { reasoning: {}, tools, toolChoice: "required" }, {}],
    ["claude-3-5-haiku-latest", { reasoning: {} }, {}],
    [ADAPTIVE, { reasoning: { effort: "xhigh" } }, { thinking: { type: "adaptive" }, ...effort("max") }],
    [ADAPTIVE, { reasoning: { effort: "minimal" }, tools, toolChoice: { name: "f" } }, effort("low")],
    [
      NEWEST,
      { reasoning: { budgetTokens: 5000 } },
      { thinking: { type: "adaptive", display: "summarized" }, ...effort("medium") },
    ],
    [NEWEST, { reasoning: { effort: "none" } }, effort("low")],
    ["claude-opus-5", { reasoning: { effort: "none" } }, { thinking: { type: "disabled" } }],
    ["claude-sonnet-5-5", { reasoning: { effort: "none" } }, { thinking: { type: "between_tools" } }],
    ["claude-sonnet-4-20250514", { temperature: 1.5, topP: 0.9, topK: 4 }, { temperature: 1, top_p: 0.9, top_k: 4 }],
    [ADAPTIVE, { temperature: 0, topP: 1, topK: -1 }, { temperature: 0 }],
    [ADAPTIVE, { temperature: 1, topP: 0.5 }, { top_p: 0.5 }],
    ["claude-opus-4-7", { temperature: 0.7, topP: 0.9, topK: 4 }, {}],
    ["claude-mythos-preview", { temperature: 0.7 }, {}],
  ]) {
    it(`fits ${JSON.stringify(fields)} to ${model}`, () => {
      expect(settings({ model, ...fields })).to.deep.equal(expected);
    });
  }

  it("sends no sampling parameter under the API version that refuses them", () => {
    const under = (apiVersion) => settings({ temperature: 1 }, { apiVersion });
    expect([under("2023-06-01"), under("2026-10-21")]).to.deep.equal([{ temperature: 1 }, {}]);
  });

  it("supplies a max_tokens that the model takes", () => {
    const limits = [
      write({ model: "claude-3-haiku-20240307" }),
      write({ model: "claude-3-5-sonnet-latest", maxTokens: 100_000 }),
      write({ model: "claude-opus-4-1", reasoning: { effort: "max" } }),
      write({ model: NEWEST, maxTokens: 100_000 }),
      write({ model: "qwen3" }, { selfHosted: true }),
      write({ model: "qwen3", reasoning: { effort: "high" } }, { selfHosted: true }),
    ].map(({ max_tokens }) => max_tokens);
    expect(limits).to.deep.equal([4096, 8192, 32_000, 100_000, 8192, 24_576]);
  });

  it("keeps the last four cache marks, and puts no short one before a long one", () => {
    const marked = (cache) => ({ ...text("a"), cache });
    const parts = [marked({}), marked({}), marked({ ttl: "1h" }), marked({}), text("b")];
    const body = write({ tools: [{ name: "f", cache: {} }], turns: [user(...parts)], cache: {} });
    const [short, long] = [{ type: "ephemeral" }, { type: "ephemeral", ttl: "1h" }];
    expect([...body.tools, ...body.messages[0].content, body].map(({ cache_control }) => cache_control)).to.deep.equal([
      undefined,
      undefined,
      long,
      long,
      short,
      undefined,
      short,
    ]);
  });

  it("writes images and documents, and refuses by name what Anthropic cannot read", () => {
    const media = (type, source) => ({ type, source, field: "messages[0].content[1]" });
    const inline = (mediaType) => ({ type: "base64", mediaType, data: "SGk=" });
    const url = { type: "url", url: "https://example.com/a" };
    const parts = [
      media("image", url),
      { ...media("document", inline("application/pdf")), name: "a" },
      media("document", inline("text/csv")),
    ];
    expect(contents(user(...parts))[0]).to.deep.equal([
      { type: "image", source: url },
      { type: "document", source: { type: "base64", media_type: "application/pdf", data: "SGk=" }, title: "a" },
      { type: "document", source: { type: "text", media_type: "text/plain", data: "Hi" } },
    ]);
    for (const source of [inline("image/heic"), { type: "url", url: "gs://bucket/a.png" }]) {
      expect(() => contents(user(media("image", source)))).to.throw(FormatError, /^messages\[0\]\.content\[1\] /);
    }
  });

  it("hashes a user's email address", () => {
    expect(write({ user: "a@example.com" }).metadata.user_id).to.match(/^[0-9a-f]{64}$/);
  });
});

describe("fitting a schema to an Anthropic server", () => {
  const object = (properties, more = {}) => ({ type: "object", properties, ...more });
  const CLOSED = { additionalProperties: false };
  const output = (schema, strict?) => settings({ output: { type: "schema", schema, strict } });

  it("closes objects, and describes the keywords that Anthropic lacks", () => {
    const kept = { type: "string", format: "date", pattern: "^\\d+$", enum: ["1"] };
    const schema = object(
      {
        minimum: { type: "integer", minimum: 1, description: "N" },
        kept,
        either: { oneOf: [{ $ref: "#/$defs/A" }, { type: "null" }] },
      },
      { $schema: "x", $defs: { A: object({ list: { type: "array", items: kept, minItems: 2 } }) } },
    );
    const list = { type: "array", items: kept, description: 'Must also satisfy: {"minItems":2}' };
    expect(output(schema).output_config.format).to.deep.equal({
      type: "json_schema",
      schema: object(
        {
          minimum: { type: "integer", description: 'N\n\nMust also satisfy: {"minimum":1}' },
          kept,
          either: { anyOf: [{ $ref: "#/$defs/A" }, { type: "null" }] },
        },
        { $defs: { A: object({ list }, CLOSED) }, ...CLOSED },
      ),
    });
  });

  it("keeps a property named __proto__", () => {
    const properties = JSON.parse('{"__proto__":{"type":"string"}}');
    expect(Object.keys(output(object(properties)).output_config.format.schema.properties)).to.deep.equal(["__proto__"]);
  });

  for (const [name, schema] of [
    ["refers to itself", object({ next: { $ref: "#" } })],
    [
      "has a recursive definition",
      object({ a: { $ref: "#/$defs/A" } }, { $defs: { A: object({ a: { $ref: "#/$defs/A" } }) } }),
    ],
    ["takes any keys", object({ map: { type: "object", additionalProperties: { type: "string" } } })],
    ["takes any value", object({ value: {} })],
    [
      "has too many optional properties",
      object(Object.fromEntries(Array.from({ length: 25 }, (_, i) => [i, { type: "string" }]))),
    ],
  ]) {
    it(`does not have Anthropic enforce a schema that ${name}`, () => {
      expect(output(schema)).to.have.all.keys("system");
      expect(output(schema).system[0].text).to.include(JSON.stringify(schema));
      expect(() => output(schema, true)).to.throw(FormatError, "set strict to false");
      expect(write({ tools: [{ name: "f", parameters: schema, strict: true }] }).tools).to.deep.equal([
        { name: "f", input_schema: schema },
      ]);
    });
  }

  it("asks for a JSON object in words", () => {
    const { system } = settings({ system: [text("S")], output: { type: "json" } });
    expect(system.map(({ text }) => text.slice(0, 32))).to.deep.equal(["S", "Reply with one valid JSON object"]);
  });

  it("makes at most 20 tools strict", () => {
    const many = Array.from({ length: 21 }, (_, i) => ({
      name: `f${i}`,
      strict: true,
      parameters: object({}, CLOSED),
    }));
    expect(write({ tools: many }).tools.map(({ strict }) => strict)).to.deep.equal([
      ...Array(20).fill(true),
      undefined,
    ]);
  });

  it("describes a union at the top of a tool's schema", () => {
    expect(
      write({ tools: [{ name: "f", parameters: { anyOf: [{ required: ["a"] }] } }] }).tools[0].input_schema,
    ).to.deep.equal({
      type: "object",
      description: 'Must also satisfy: {"anyOf":[{"required":["a"]}]}',
    });
  });
});

describe("reading an Anthropic server's reply", () => {
  const begin = (usage?) => ({ type: "message_start", message: { id: "r", model: "m", content: [], usage } });
  const finish = (stop_reason, usage?) => [
    { type: "message_delta", delta: { stop_reason }, usage },
    { type: "message_stop" },
  ];
  const block = (index, content_block, ...deltas) => [
    { type: "content_block_start", index, content_block },
    ...deltas.map((delta) => ({ type: "content_block_delta", index, delta })),
    { type: "content_block_stop", index },
  ];
  const use = (id) => ({ type: "tool_use", id, name: "f", input: {} });
  const json = (partial_json) => ({ type: "input_json_delta", partial_json });
  const bytesOf = (events) =>
    Buffer.from(events.map((event) => `event:${event.type}\ndata:${JSON.stringify(event)}\n\n`).join(""));
  function readAll(...events) {
    const reader = server.readStream();
    return [...reader.write(bytesOf(events)), ...reader.end()];
  }

  it("keeps streamed calls apart, and gives no arguments for the opening input", () => {
    const calls = [...block(0, use("a"), json(""), json('{"n":'), json("1}")), ...block(1, use("b"), json(""))];
    expect(readAll(begin(), { type: "ping" }, ...calls, ...finish("tool_use"))).to.deep.equal([
      { type: "start", id: "r", model: "m" },
      { type: "ping" },
      { type: "toolCall", id: "a", name: "f" },
      { type: "toolArguments", text: '{"n":' },
      { type: "toolArguments", text: "1}" },
      { type: "toolCall", id: "b", name: "f" },
      { type: "toolArguments", text: "{}" },
      { type: "end", reason: "toolCalls" },
    ]);
  });

  it("overwrites the counts that come again, and counts the cache as input", () => {
    const first = { input_tokens: 10, cache_read_input_tokens: 5, cache_creation_input_tokens: 2, output_tokens: 1 };
    const last = {
      input_tokens: null,
      cache_read_input_tokens: 5,
      output_tokens: 9,
      output_tokens_details: { thinking_tokens: 4 },
    };
    expect(readAll(begin(first), ...finish("end_turn", last)).at(-1).usage).to.deep.equal({
      input: 17,
      output: 9,
      cacheRead: 5,
      cacheWrite: 2,
      reasoning: 4,
    });
  });

  it("passes over events, blocks and deltas that it does not know", () => {
    const events = [
      { type: "news" },
      ...block(0, { type: "server_tool_use" }, json("{}")),
      ...block(1, text("A"), { type: "citations_delta" }),
    ];
    expect(collectReply(readAll(begin(), ...events, ...finish("end_turn"))).parts).to.deep.equal([text("A")]);
  });

  for (const [stop_reason, expected] of [
    ["stop_sequence", { reason: "complete", stopSequence: "END" }],
    ["max_tokens", { reason: "length" }],
    ["model_context_window_exceeded", { reason: "length" }],
    ["refusal", { reason: "filtered" }],
    ["constructor", { reason: "complete" }],
  ]) {
    it(`reads the stop reason ${stop_reason}`, () => {
      const events = server.readReply({ content: [], stop_reason, stop_sequence: expected.stopSequence ?? null });
      expect(events.at(-1)).to.deep.equal({ type: "end", ...expected });
    });
  }

  it("ends with an error where the schema was not enforced", () => {
    const stop_reason = "schema_enforcement_failed";
    for (const events of [
      server.readReply({ content: [use("a")], stop_reason }),
      readAll(begin(), ...finish(stop_reason)),
    ]) {
      expect(events.at(-1).error).to.include({ status: 502, code: stop_reason });
    }
  });

  it("gives an error in a stream the status of its type", () => {
    for (const [type, status] of [
      ["overloaded_error", 529],
      ["rate_limit_error", 429],
      ["new_error", 502],
    ]) {
      expect(
        readAll(begin(), { type: "error", error: { type, message: "No." } }, ...finish("end_turn")).slice(1),
      ).to.deep.equal([{ type: "error", error: { status, code: type, message: "No." } }]);
    }
  });

  it("invents no end for a stream that was cut off", () => {
    const types = (...events) => readAll(begin(), ...block(0, text("A")), ...events).map(({ type }) => type);
    expect(types()).to.deep.equal(["start", "text"]);
    expect(types(finish("end_turn")[0])).to.deep.equal(["start", "text", "end"]);
  });

  it("reports a stream that is out of order, and a body that is no reply", () => {
    const late = { type: "content_block_delta", index: 0, delta: json("{}") };
    for (const events of [block(0, text("A")), [begin(), begin()], [begin(), ...block(0, use("a")), late]]) {
      expect(readAll(...events).at(-1).error.code).to.equal("invalid_reply");
    }
    expect(() => server.readReply({ choices: [] })).to.throw(FormatError, "content is required");
  });

  it("reads an error's body, whatever its shape", () => {
    const bodyOf = (message) => ({ type: "error", error: { type: "invalid_request_error", message } });
    expect(
      [bodyOf("No."), bodyOf("prompt is too long: 9 > 8"), { error: "No." }, null].map(server.readError),
    ).to.deep.equal([
      { message: "No.", code: "invalid_request_error" },
      { message: "prompt is too long: 9 > 8", code: "context_length_exceeded" },
      { message: "No.", code: undefined },
      { message: undefined, code: undefined },
    ]);
  });

  it("makes the plain reply of a stream that is cut at any bytes", () => {
    for (let seed = 1; seed <= 100; seed++) {
      const random = seededRandom(seed);
      const below = (limit) => Math.floor(random() * limit);
      const words = () => Array.from({ length: below(6) }, () => ["a", "é", "😀", "\n", '"'][below(5)]).join("");
      const pieces = (whole) => whole.match(new RegExp(`.{1,${1 + below(4)}}`, "gsu")) ?? [];
      const content = Array.from({ length: below(6) }, (_, i) =>
        [
          text(words()),
          { type: "thinking", thinking: words(), signature: `s${i}` },
          { type: "redacted_thinking", data: `r${i}` },
          { ...use(`t${i}`), input: { words: words() } },
        ].at(below(4)),
      );
      const events = content.flatMap((whole, i) => {
        if (whole.type === "text")
          return block(i, text(""), ...pieces(whole.text).map((text) => ({ type: "text_delta", text })));
        if (whole.type === "tool_use") return block(i, use(whole.id), ...pieces(JSON.stringify(whole.input)).map(json));
        if (whole.type !== "thinking") return block(i, whole);
        const deltas = pieces(whole.thinking).map((thinking) => ({ type: "thinking_delta", thinking }));
        return block(i, { type: "thinking", thinking: "" }, ...deltas, {
          type: "signature_delta",
          signature: whole.signature,
        });
      });
      const usage = { input_tokens: below(99), output_tokens: below(99) };
      const bytes = bytesOf([begin({ ...usage, output_tokens: 1 }), ...events, ...finish("end_turn", usage)]);
      const [reader, read] = [server.readStream(), []];
      for (let start = 0, end = 0; start < bytes.length; start = end) {
        end += 1 + below(40);
        read.push(...reader.write(bytes.subarray(start, end)));
      }
      const plain = server.readReply({ id: "r", model: "m", content, stop_reason: "end_turn", usage });
      expect(collectReply(read), `seed ${seed}`).to.deep.equal(collectReply(plain));
    }
  });
});
