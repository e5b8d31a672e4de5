import Anthropic from "@anthropic-ai/sdk";
import { expect } from "chai";
import { anthropic } from "../../../../lib/ext-proc/formats/anthropic/format.js";
import { FormatError } from "../../../../lib/ext-proc/formats/neutral/fields.js";
import { parseJson, printJson } from "../../../../lib/ext-proc/formats/neutral/json-text.js";
import { MAX_KEPT_BYTES } from "../../../../lib/ext-proc/formats/neutral/limits.js";
import { collectReply } from "../../../../lib/ext-proc/formats/neutral/reply.js";
import { signatureText } from "../../../../lib/ext-proc/formats/neutral/signature.js";

const { client } = anthropic;
const HI = { role: "user", content: "Hi" };
const BASE = { model: "m", max_tokens: 100, messages: [HI] };
const MARK = { cache_control: { type: "ephemeral" } };
const GEMINI = { issuer: "Gemini", value: "Zz+/==" };
const text = (text) => ({ type: "text", text });
const use = (id) => ({ type: "tool_use", id, name: "f", input: {} });
const result = (id) => ({ role: "user", content: [{ type: "tool_result", tool_use_id: id, content: "ok" }] });
const assistant = (...content) => ({ role: "assistant", content });
/** Without the fields that are undefined. */
const read = (fields) => JSON.parse(JSON.stringify(client.readRequest({ ...BASE, ...fields }).request));
const userParts = (...content) => read({ messages: [{ role: "user", content }] }).turns[0].parts;

describe("reading an Anthropic client's request", () => {
  it("takes what Claude Code sends", () => {
    const schema = { type: "object", properties: { path: { type: "string" } } };
    const request = read({
      system: [
        text("x-anthropic-billing-header: cc_version=2.1; cch=1f2e3;"),
        { ...text("Be brief."), cache_control: { type: "ephemeral", ttl: "1h", scope: "global" } },
      ],
      messages: [
        HI,
        { role: "system", content: "Skills: none." },
        assistant(
          { type: "thinking", thinking: "Hm.", signature: "c2ln" },
          { type: "redacted_thinking", data: "cmVk" },
          { ...text("Reading."), citations: null },
          { ...use("toolu_1"), input: { path: "a" }, caller: { type: "direct" } },
        ),
        { role: "user", content: [{ type: "tool_result", tool_use_id: "toolu_1", is_error: true, ...MARK }] },
      ],
      tools: [
        { name: "f", description: "Reads.", input_schema: schema, defer_loading: true, eager_input_streaming: true },
      ],
      metadata: { user_id: "u", team: "t" },
      thinking: { type: "adaptive", display: "omitted" },
      output_config: { effort: "xhigh" },
      context_management: { edits: [{ type: "clear_thinking_20251015", keep: "all" }] },
      safeguards: [{ type: "dangerous_tool_use" }],
      mcp_servers: [],
      stream: true,
    });
    expect(request).to.deep.equal({
      model: "m",
      system: [{ ...text("Be brief."), cache: { ttl: "1h" } }],
      turns: [
        { role: "user", parts: [text("Hi")] },
        { role: "system", parts: [text("Skills: none.")] },
        {
          role: "assistant",
          parts: [
            { type: "reasoning", text: "Hm.", signature: { issuer: "AnthropicMessages", value: "c2ln" } },
            { type: "reasoning", text: "", signature: { issuer: "AnthropicMessages", value: "cmVk", redacted: true } },
            text("Reading."),
            { type: "toolCall", id: "toolu_1", name: "f", arguments: '{"path":"a"}' },
          ],
        },
        { role: "user", parts: [{ type: "toolResult", callId: "toolu_1", content: [], isError: true, cache: {} }] },
      ],
      tools: [{ name: "f", description: "Reads.", parameters: schema }],
      reasoning: { effort: "xhigh" },
      maxTokens: 100,
      user: "u",
      stream: true,
    });
  });

  for (const [fields, expected] of [
    [{ thinking: { type: "enabled", budget_tokens: 2000 } }, { reasoning: { budgetTokens: 2000 } }],
    [{ thinking: { type: "adaptive" } }, { reasoning: {} }],
    [{ thinking: { type: "disabled" }, output_config: { effort: "high" } }, { reasoning: { effort: "none" } }],
    [{ output_config: { effort: "low" } }, { reasoning: { effort: "low" } }],
    [
      { tool_choice: { type: "any", disable_parallel_tool_use: true } },
      { toolChoice: "required", parallelToolCalls: false },
    ],
    [{ tool_choice: { type: "tool", name: "f" } }, { toolChoice: { name: "f" } }],
    [
      { output_config: { format: { type: "json_schema", schema: { a: 1 } } } },
      { output: { type: "schema", schema: { a: 1 } } },
    ],
    [{ output_format: { type: "json_schema", schema: { a: 1 } } }, { output: { type: "schema", schema: { a: 1 } } }],
    [
      { temperature: 0, top_p: 0.5, top_k: 4, stop_sequences: ["x"], ...MARK },
      { temperature: 0, topP: 0.5, topK: 4, stop: ["x"], cache: {} },
    ],
    [
      { tools: [{ name: "f", input_examples: [{ a: 1 }] }] },
      { tools: [{ name: "f", description: 'Example input: {"a":1}' }] },
    ],
  ]) {
    it(`carries ${JSON.stringify(fields)}`, () => {
      expect(read(fields)).to.deep.equal({ ...read({}), ...expected });
    });
  }

  it("carries images, search results and tool references in a tool's result", () => {
    const content = [
      { type: "image", source: { type: "base64", media_type: "image/png", data: "AA==" }, ...MARK },
      { type: "search_result", title: "T", source: "S", content: [text("Found.")], citations: { enabled: false } },
      { type: "tool_reference", tool_name: "f" },
    ];
    expect(userParts({ type: "tool_result", tool_use_id: "a", content })[0].content).to.deep.equal([
      {
        type: "image",
        source: { type: "base64", mediaType: "image/png", data: "AA==" },
        cache: {},
        field: "messages[0].content[0].content[0]",
      },
      text("Title: T\nSource: S\n"),
      text("Found."),
      text("The tool f is available."),
    ]);
  });

  it("keeps a PDF a document, and makes text of a plain one", () => {
    const url = "https://example.com/a";
    expect(
      userParts(
        { type: "document", source: { type: "url", url }, title: "A" },
        { type: "document", source: { type: "text", media_type: "text/plain", data: "Words." }, context: "Old" },
      ),
    ).to.deep.equal([
      {
        type: "document",
        source: { type: "url", url, mediaType: "application/pdf" },
        name: "A",
        field: "messages[0].content[0]",
      },
      text("Context: Old\n"),
      text("Words."),
    ]);
  });

  it("applies what system messages change, and leaves out one that has expired", () => {
    const changes = [
      { type: "tool_removal", tool: { type: "tool_reference", name: "f" } },
      { type: "tool_addition", tool: { type: "tool_definition", definition: { name: "g" } } },
    ];
    const reminder = (content) => ({ role: "system", content, clear_at: "next_user_message" });
    const { tools, reasoning, turns } = read({
      tools: [{ name: "f" }],
      messages: [
        HI,
        reminder("Old"),
        { role: "system", content: changes, output_config: { effort: "low" } },
        HI,
        reminder("New"),
      ],
    });
    expect([tools, reasoning]).to.deep.equal([[{ name: "g" }], { effort: "low" }]);
    expect(turns.map(({ parts }) => parts[0].text)).to.deep.equal(["Hi", "Hi", "New"]);
  });

  it("keeps a long integer and a key named __proto__ in a call's input", () => {
    const input = '{"id":12345678901234567890,"__proto__":1}';
    const { turns } = read({ messages: [assistant({ ...use("a"), input: parseJson(input, "input") })] });
    expect(turns[0].parts[0].arguments).to.equal(input);
  });

  const fromUser = (block) => ({ messages: [{ role: "user", content: [block] }] });
  for (const [fields, message] of [
    [
      { tools: [{ type: "web_search_20250305", name: "s" }] },
      'tools[0].type is "web_search_20250305", which cannot be converted',
    ],
    [
      { messages: [assistant({ type: "server_tool_use" })] },
      'messages[0].content[0].type is "server_tool_use", which cannot be converted',
    ],
    [
      fromUser({ type: "image", source: { type: "file" } }),
      'messages[0].content[0].source.type is "file", which cannot be converted',
    ],
    [
      fromUser({ type: "search_result", citations: { enabled: true } }),
      "messages[0].content[0].citations.enabled cannot be converted",
    ],
    [fromUser({ ...text("a"), colour: "red" }), "messages[0].content[0].colour cannot be converted"],
    [
      { tools: [{ name: "f", allowed_callers: ["code_execution_20250825"] }] },
      'tools[0].allowed_callers lacks "direct", which cannot be converted',
    ],
    [{ tools: [{ name: "f" }, { name: "f" }] }, "tools[1].name is the name of an earlier tool"],
    [{ mcp_servers: [{}] }, "mcp_servers cannot be converted"],
    [{ container: "c" }, "container cannot be converted"],
    [{ inference_geo: "us" }, 'inference_geo is "us", which cannot be converted'],
    [{ max_tokens: 0 }, "max_tokens must be a whole number above 0"],
    [{ messages: [] }, "messages must have at least one message"],
    [{ messages: [{ role: "user" }] }, "messages[0].content is required"],
  ]) {
    it(`says that ${message}`, () => {
      expect(() => read(fields))
        .to.throw(FormatError)
        .with.property("message", message);
    });
  }
});

describe("writing a reply for an Anthropic client", () => {
  const START = { type: "start", id: "r1", model: "m" };
  const ADAPTIVE = { thinking: { type: "adaptive" } };
  const MANUAL = { thinking: { type: "enabled", budget_tokens: 1024 } };
  const reasoning = (text) => ({ type: "reasoning", text });
  const signed = (signature) => ({ type: "signature", signature });
  const thinking = (thinking, signature?) => ({ type: "thinking", thinking, signature: signatureText(signature) });
  const call = (id, signature?) => [
    { type: "toolCall", id, name: "f", ...(signature && { signature }) },
    { type: "toolArguments", text: "{" },
    { type: "toolArguments", text: "}" },
  ];
  const wishesOf = (fields) => client.readRequest({ ...BASE, ...fields }).wishes;

  function streamed(events, fields = {}) {
    const body = events.map(client.writeStream(wishesOf(fields))).join("");
    const fetch = async () => new Response(body, { headers: { "content-type": "text/event-stream" } });
    return new Anthropic({ apiKey: "k", fetch }).messages.stream(BASE).finalMessage();
  }

  /** The message that the SDK makes of the stream, which must equal the plain reply. */
  async function written(parts, fields = {}, end = {}) {
    const events = [START, ...parts, { type: "end", reason: "complete", ...end }];
    const { parsed_output, ...message } = JSON.parse(JSON.stringify(await streamed(events, fields)));
    expect(message).to.deep.equal(JSON.parse(printJson(client.writeReply(collectReply(events), wishesOf(fields)))));
    return message;
  }

  it("gives thinking, text, parallel calls and the final usage without the cache", async () => {
    const usage = { input: 100, output: 20, cacheRead: 60, cacheWrite: 10, reasoning: 5 };
    const parts = [reasoning("H"), { type: "ping" }, reasoning("m"), text("O"), text("k"), ...call("a"), ...call("b")];
    expect(await written(parts, ADAPTIVE, { reason: "toolCalls", usage })).to.deep.equal({
      id: "r1",
      type: "message",
      role: "assistant",
      model: "m",
      content: [thinking("Hm"), text("Ok"), use("a"), use("b")],
      stop_reason: "tool_use",
      stop_sequence: null,
      stop_details: null,
      usage: {
        input_tokens: 30,
        cache_creation_input_tokens: 10,
        cache_read_input_tokens: 60,
        output_tokens: 20,
        output_tokens_details: { thinking_tokens: 5 },
      },
    });
  });

  for (const [end, expected] of [
    [{}, ["end_turn", null]],
    [{ stopSequence: "END" }, ["stop_sequence", "END"]],
    [{ reason: "length" }, ["max_tokens", null]],
    [{ reason: "filtered" }, ["refusal", null]],
  ]) {
    it(`stops with ${expected[0]}`, async () => {
      const { stop_reason, stop_sequence } = await written([], {}, end);
      expect([stop_reason, stop_sequence]).to.deep.equal(expected);
    });
  }

  it("gets each signature back on its own part", async () => {
    const [own, hidden] = [
      { issuer: "BedrockConverse", value: "a" },
      { issuer: "BedrockConverse", value: "b", redacted: true },
    ];
    const parts = [
      reasoning("Hm"),
      signed(own),
      signed(hidden),
      signed(GEMINI),
      reasoning("So"),
      ...call("a", GEMINI),
      ...call("b"),
    ];
    const { content } = await written(parts, ADAPTIVE);
    expect(read({ messages: [assistant(...content)] }).turns[0].parts).to.deep.equal(
      collectReply([START, ...parts, { type: "end" }]).parts,
    );
  });

  it("gets a streamed call's signature back though the client reorders the blocks", async () => {
    const [first, carrier, second] = (await written([...call("a"), ...call("b", GEMINI)])).content;
    for (const messages of [[assistant(carrier), assistant(first, second)], [assistant(first, second, carrier)]]) {
      const calls = read({ messages }).turns.flatMap(({ parts }) => parts);
      expect(calls.map(({ id, signature }) => [id, signature])).to.deep.equal([
        ["a", undefined],
        ["b", GEMINI],
      ]);
    }
  });

  for (const id of ["functions.search:0", "toolu_b64_YS5i"]) {
    it(`writes ${id} as an id that Anthropic takes, and reads it back`, async () => {
      const { content } = await written(call(id, GEMINI));
      expect(content[1].id).to.match(/^[a-zA-Z0-9_-]+$/);
      const [
        {
          parts: [made],
        },
        {
          parts: [answer],
        },
      ] = read({ messages: [assistant(...content), result(content[1].id)] }).turns;
      expect([made.id, made.signature, answer.callId]).to.deep.equal([id, GEMINI, id]);
    });
  }

  for (const [name, fields, parts, expected] of [
    ["hides reasoning that was not asked for", {}, [reasoning("Hm"), text("Ok")], [text("Ok")]],
    [
      "shows it before a call, as the server may need it back",
      {},
      [reasoning("Hm"), text("Ok"), ...call("a")],
      [text("Ok"), thinking("Hm"), use("a")],
    ],
    [
      "shows signed reasoning in its place",
      {},
      [reasoning("Hm"), signed(GEMINI), ...call("a")],
      [thinking("Hm", GEMINI), use("a")],
    ],
    [
      "never moves signed reasoning",
      {},
      [reasoning("Hm"), signed(GEMINI), text("Ok"), ...call("a")],
      [text("Ok"), use("a")],
    ],
    ["ends with the answer, and not with a bare signature", ADAPTIVE, [text("Ok"), signed(GEMINI)], [text("Ok")]],
    [
      "keeps a bare signature before a call",
      ADAPTIVE,
      [text("Ok"), signed(GEMINI), ...call("a")],
      [text("Ok"), thinking("", GEMINI), use("a")],
    ],
  ]) {
    it(name, async () => {
      expect((await written(parts, fields)).content).to.deep.equal(expected);
    });
  }

  it("marks calls without reasoning under manual thinking, so that the next request can be mended", async () => {
    const { content } = await written([...call("a"), ...call("b")], MANUAL);
    expect(content).to.deep.equal([{ type: "redacted_thinking", data: signatureText() }, use("a"), use("b")]);
    expect(read({ messages: [assistant(...content)] }).turns[0].parts).to.have.length(2);
  });

  it("pings while it hides reasoning, and holds only so much", () => {
    const write = client.writeStream(wishesOf({}));
    expect(write(reasoning("x".repeat(MAX_KEPT_BYTES)))).to.equal('event: ping\ndata: {"type":"ping"}\n\n');
    expect(() => write(reasoning("x"))).to.throw(FormatError, "bytes to be kept");
  });

  it("makes the SDK throw for an error in a stream", async () => {
    const events = [START, text("O"), { type: "error", error: { status: 529, code: "c", message: "Busy." } }];
    const { error } = await streamed(events).catch((thrown) => thrown);
    expect(error).to.deep.equal({ type: "error", error: { type: "overloaded_error", message: "Busy." } });
  });

  it("gives each status its type of error", () => {
    const types = [400, 401, 402, 403, 404, 409, 413, 422, 429, 500, 502, 504, 529].map(
      (status) => anthropic.errorBody({ status, code: "c", message: "" }).error.type,
    );
    expect(types.join(" ").replaceAll("_error", "")).to.equal(
      "invalid_request authentication billing permission not_found conflict request_too_large invalid_request rate_limit api api timeout overloaded",
    );
  });

  it("words a full context as Anthropic does", () => {
    const message = "This model's maximum context length is 4096 tokens.";
    expect(anthropic.errorBody({ status: 400, code: "c", message }).error.message).to.equal(
      `prompt is too long: ${message}`,
    );
  });
});

describe("removing foreign signatures from an Anthropic request", () => {
  const OWN = { type: "thinking", thinking: "Hm", signature: "c2ln" };
  const FOREIGN = { ...OWN, signature: signatureText() };
  const CARRIER = { type: "redacted_thinking", data: signatureText(GEMINI) };
  const thinking = { type: "enabled", budget_tokens: 1024 };
  function cleaned(body) {
    const copy = structuredClone(body);
    client.removeForeignSignatures(copy);
    return copy;
  }

  it("keeps Anthropic's own thinking, and text that quotes the mark", () => {
    const quote = text(signatureText());
    expect(cleaned({ thinking, messages: [HI, assistant(OWN, FOREIGN, CARRIER, quote), HI] })).to.deep.equal({
      thinking,
      messages: [HI, assistant(OWN, quote), HI],
    });
  });

  it("leaves no empty message, and no system message before the user's", () => {
    const system = { role: "system", content: "S" };
    const { messages } = cleaned({ messages: [HI, assistant(FOREIGN), HI, system, assistant(FOREIGN), HI] });
    expect(messages).to.deep.equal([HI, HI, system, { role: "assistant", content: "..." }, HI]);
  });

  it("switches manual thinking off, with the edit that needs it, in a turn that has lost its thinking", () => {
    const context_management = { edits: [{ type: "clear_thinking_20251015" }] };
    expect(
      cleaned({ thinking, context_management, messages: [HI, assistant(FOREIGN, use("a")), result("a"), HI] }),
    ).to.deep.equal({
      messages: [HI, assistant(use("a")), result("a"), HI],
    });
  });

  it("leaves thinking on if it is adaptive, the turn is over, or the turn began with Anthropic's own", () => {
    const step = [assistant(FOREIGN, use("b")), result("b")];
    for (const body of [
      { thinking: { type: "adaptive" }, messages: [HI, ...step] },
      { thinking, messages: [HI, ...step, assistant(text("Done")), HI] },
      { thinking, messages: [HI, assistant(OWN, use("a")), result("a"), ...step] },
    ]) {
      expect(cleaned(body).thinking).to.deep.equal(body.thinking);
    }
  });

  it("leaves a body of another shape as it is", () => {
    for (const body of [
      null,
      [],
      { messages: 1 },
      { thinking: 1, messages: [null, 1, { content: [null, { type: "thinking" }] }] },
    ]) {
      expect(cleaned(body)).to.deep.equal(body);
    }
  });
});
