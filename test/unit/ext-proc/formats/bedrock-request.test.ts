import { expect } from "chai";
import { bedrock } from "../../../../lib/ext-proc/formats/bedrock/format.js";
import { FormatError } from "../../../../lib/ext-proc/formats/neutral/fields.js";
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

const CLAUDE = "us.anthropic.claude-sonnet-4-5-20250929-v1:0";
const NOVA = "amazon.nova-pro-v1:0";
const LLAMA = "us.meta.llama3-3-70b-instruct-v1:0";
const QWEN = "qwen.qwen3-32b-v1:0";
const HI = user(text("Hi"));
const tools = [{ name: "f" }];
const SPEC = { toolSpec: { name: "f", inputSchema: { json: { type: "object", properties: {} } } } };
const POINT = { cachePoint: { type: "default" } };
const STEP = [HI, assistant(call("1", "f")), user(result("1", "done"))];

const write = (fields) => bodyFor(bedrock.server, { model: CLAUDE, ...fields });
const blocks = (turns, model = CLAUDE) => write({ turns, tools, model }).messages.map(({ content }) => content);
const own = (value, more = {}) => ({ issuer: "BedrockConverse", value, ...more });

describe("a request for Bedrock", () => {
  it("has neither the model nor the choice to stream", () => {
    expect(write({ stream: true, seed: 1, user: "u" })).to.eql({
      messages: [{ role: "user", content: [{ text: "Hi" }] }],
    });
  });

  it("keeps every system prompt, begins with the user, and has no blank text", () => {
    const turns = [
      assistant(text("Hello")),
      { role: "system", parts: [text("b")] },
      user(text(" ")),
      HI,
      assistant(text("So, ")),
    ];
    expect(write({ system: [text("a"), text("")], turns })).to.eql({
      system: [{ text: "a" }, { text: "b" }],
      messages: [
        { role: "user", content: [{ text: "..." }] },
        { role: "assistant", content: [{ text: "Hello" }] },
        { role: "user", content: [{ text: "Hi" }] },
        { role: "assistant", content: [{ text: "So," }] },
      ],
    });
  });

  it("keeps a later system prompt in its place for a model that binds its thinking", () => {
    const turns = [HI, { role: "system", parts: [text("b")] }];
    expect(write({ model: "global.anthropic.claude-opus-5-5", turns })).to.eql({
      messages: [{ role: "user", content: [{ text: "Hi" }, { text: "b" }] }],
    });
  });

  it("lowers a token limit to the model's own, where that is known", () => {
    const limitFor = (model) => write({ model, maxTokens: 128_000 }).inferenceConfig.maxTokens;
    expect([CLAUDE, NOVA, LLAMA, QWEN].map(limitFor)).to.eql([64_000, 10_000, 8192, 128_000]);
  });

  describe("tools", () => {
    it("have all results in one message, none of them empty, and an object for empty arguments", () => {
      const calls = assistant(call("1", "f", '{"a":1}'), call("2", "f", ""));
      expect(
        blocks([HI, calls, user(result("1", "x")), user(text("Go on"), result("2", "", { isError: true }))]).slice(1),
      ).to.eql([
        [
          { toolUse: { toolUseId: "1", name: "f", input: { a: 1 } } },
          { toolUse: { toolUseId: "2", name: "f", input: {} } },
        ],
        [
          { toolResult: { toolUseId: "1", content: [{ text: "x" }] } },
          { toolResult: { toolUseId: "2", content: [{ text: "(no output)" }], status: "error" } },
          { text: "Go on" },
        ],
      ]);
    });

    const ids = (turns, model?) =>
      blocks(turns, model)
        .flat()
        .flatMap((block) => (block.toolUse ?? block.toolResult)?.toolUseId ?? []);

    it("get a new id where one comes twice, the same in call and result", () => {
      expect(ids([...STEP, ...STEP])).to.eql(["1", "1", "1_1", "1_1"]);
    });

    it("get the result of their own step where an earlier call of that id has none", () => {
      expect(ids([...STEP.slice(0, 2), ...STEP])).to.eql(["1", "1_1", "1_1"]);
    });

    it("get ids of nine characters for Mistral", () => {
      expect(ids(STEP, "mistral.mistral-large-2407-v1:0")).to.eql(["6b86b273f", "6b86b273f"]);
    });

    it("have no empty description, and always a schema of an object", () => {
      expect(write({ tools: [{ name: "f", description: " " }] }).toolConfig).to.eql({ tools: [SPEC] });
    });

    it("are strict only for the models that take it, and only twenty of them", () => {
      const parameters = { type: "object", properties: { a: { type: "string" } }, required: ["a"] };
      const many = Array.from({ length: 21 }, (_, index) => ({ name: `f${index}`, parameters, strict: true }));
      const specs = (model) => write({ model, tools: many }).toolConfig.tools.map(({ toolSpec }) => toolSpec);
      expect(specs(CLAUDE).slice(19)).to.eql([
        { name: "f19", inputSchema: { json: { ...parameters, additionalProperties: false } }, strict: true },
        { name: "f20", inputSchema: { json: parameters } },
      ]);
      expect(specs(NOVA)[0]).to.eql({ name: "f0", inputSchema: { json: parameters } });
    });

    it("can be forced", () => {
      const choices = ["auto", "required", { name: "f" }].map(
        (toolChoice) => write({ tools, toolChoice }).toolConfig.toolChoice,
      );
      expect(choices).to.eql([undefined, { any: {} }, { tool: { name: "f" } }]);
    });

    it("are kept from parallel use by Claude's own choice, in place of Bedrock's", () => {
      expect(write({ tools, toolChoice: "required", parallelToolCalls: false })).to.deep.include({
        toolConfig: { tools: [SPEC] },
        additionalModelRequestFields: { tool_choice: { type: "any", disable_parallel_tool_use: true } },
      });
    });

    it("are left out for the choice none", () => {
      expect(write({ tools, toolChoice: "none" })).to.have.keys("messages");
    });

    it("become text if the history has calls and none may follow", () => {
      for (const fields of [{}, { tools, toolChoice: "none" }, { model: NOVA }]) {
        expect(write({ turns: STEP, ...fields })).to.eql({
          messages: [
            { role: "user", content: [{ text: "Hi" }] },
            { role: "assistant", content: [{ text: "[Tool call 1: f({})]" }] },
            { role: "user", content: [{ text: "[Result of tool call 1]" }, { text: "done" }] },
          ],
        });
      }
    });

    it("have a union at the top of their schema in words", () => {
      const [{ toolSpec }] = write({ tools: [{ name: "f", parameters: { oneOf: [{}] } }] }).toolConfig.tools;
      expect(toolSpec.inputSchema.json).to.eql({ type: "object", description: 'Must also satisfy: {"oneOf":[{}]}' });
    });

    it("have results of text alone for a model that takes no status or media there", () => {
      const failed = result("1", [text("see"), inline("image", "image/png")], { isError: true });
      expect(blocks([HI, assistant(call("1", "f")), user(failed)], QWEN)[2]).to.eql([
        { toolResult: { toolUseId: "1", content: [{ text: "Error:" }, { text: "see" }] } },
        { image: { format: "png", source: { bytes: "AAAA" } } },
      ]);
    });

    it("share no message with text for Llama", () => {
      const turns = [HI, assistant(text("Wait"), call("1", "f")), user(result("1", "x"), text("Go on"))];
      const { messages } = write({ model: LLAMA, tools, turns });
      expect(messages.map(({ role, content }) => `${role} ${content.flatMap(Object.keys)}`).join(", ")).to.equal(
        "user text, assistant text, user text, assistant toolUse, user toolResult, assistant text, user text",
      );
    });
  });

  describe("media", () => {
    it("is sent as bytes, and a document has text beside it", () => {
      const source = { bytes: "AAAA" };
      const parts = [
        inline("image", "image/jpeg"),
        inline("document", "application/octet-stream", { name: "notes.MD" }),
        inline("document", "application/json"),
      ];
      expect(blocks([user(...parts)])[0]).to.eql([
        { image: { format: "jpeg", source } },
        { document: { format: "md", name: "notes", source } },
        { document: { format: "txt", name: "document", source } },
        { text: "..." },
      ]);
    });

    it("has document names of Bedrock's alphabet that differ across messages", () => {
      const names = ["a (2)", "a.pdf", "a.pdf", "a (3)", "Q1_é  [v1.2].pdf", "報告", "x".repeat(300)];
      const turns = names.flatMap((name) => [
        user(inline("document", "application/pdf", { name })),
        assistant(text("ok")),
      ]);
      expect(
        blocks(turns)
          .flat()
          .flatMap(({ document }) => document?.name ?? []),
      ).to.eql(["a (2)", "a", "a (3)", "a (3) (2)", "Q1 [v1 2]", "document", "x".repeat(180)]);
    });

    it("is refused by name if it is a URL or of a type that Bedrock lacks", () => {
      expect(() => blocks([user(linked("image", "https://example.com/a.png"))])).to.throw(
        FormatError,
        "messages[0].content[1] is a URL",
      );
      expect(() => blocks([user(inline("image", "image/heic"))])).to.throw(
        FormatError,
        "messages[0].content[1] has the type image/heic",
      );
    });
  });

  describe("cache points", () => {
    const cache = { ttl: "1h" };
    const marked = {
      system: [text("s", { cache })],
      tools: [{ name: "f", cache }],
      turns: [user(text("Hi", { cache }))],
    };
    const hour = { cachePoint: { type: "default", ttl: "1h" } };
    for (const [model, afterTool, afterText] of [
      [CLAUDE, hour, hour],
      ["anthropic.claude-3-7-sonnet-20250219-v1:0", POINT, POINT],
      [NOVA, undefined, POINT],
      ["anthropic.claude-3-haiku-20240307-v1:0", undefined, undefined],
      [LLAMA, undefined, undefined],
    ]) {
      it(`are only where ${model} takes them`, () => {
        const { toolConfig, system, messages } = write({ model, ...marked });
        expect([toolConfig.tools[1], system[1], messages[0].content[1]]).to.eql([afterTool, afterText, afterText]);
      });
    }

    it("end the request once for the moving mark", () => {
      for (const turns of [[HI], [user(text("Hi", { cache: {} }))]]) {
        expect(write({ cache: {}, turns }).messages[0].content).to.eql([{ text: "Hi" }, POINT]);
      }
    });

    it("follow a result that has a mark inside, but not a document that is no PDF", () => {
      const parts = [result("1", [text("x", { cache })]), inline("document", "text/csv", { cache }), text("a")];
      expect(blocks([HI, assistant(call("1", "f")), user(...parts)])[2].flatMap(Object.keys)).to.eql([
        "toolResult",
        "cachePoint",
        "document",
        "text",
      ]);
    });

    it("last an hour before one that does", () => {
      const { system } = write({ system: [text("a", { cache: {} }), text("b", { cache }), text("c", { cache: {} })] });
      expect(system.filter(({ cachePoint }) => cachePoint)).to.eql([hour, hour, POINT]);
    });

    it("are the last four", () => {
      const { system, messages } = write({
        system: [text("s", { cache })],
        turns: [user(...[..."abcd"].map((each) => text(each, { cache })))],
      });
      expect([system, messages[0].content.length]).to.eql([[{ text: "s" }], 8]);
    });
  });

  describe("reasoning", () => {
    const history = [
      reasoning("signed", own("S")),
      reasoning("", own("UkVE", { redacted: true })),
      reasoning("unsigned"),
      reasoning("foreign", { issuer: "AnthropicMessages", value: "X" }),
    ];

    it("goes back only if Bedrock signed it, and only to a model that takes it", () => {
      const turns = [HI, assistant(...history, text("a")), HI];
      expect(blocks(turns)[1]).to.eql([
        { reasoningContent: { reasoningText: { text: "signed", signature: "S" } } },
        { reasoningContent: { redactedContent: "UkVE" } },
        { text: "a" },
      ]);
      expect(blocks(turns, "us.deepseek.r1-v1:0")[1]).to.eql([{ text: "a" }]);
    });

    it("leaves no empty message where it is dropped", () => {
      expect(blocks([HI, assistant(reasoning("hm")), HI])).to.eql([[{ text: "Hi" }, { text: "Hi" }]]);
    });

    const budget = (budget_tokens) => ({ thinking: { type: "enabled", budget_tokens } });
    const nova = (maxReasoningEffort) => ({ reasoningConfig: { type: "enabled", maxReasoningEffort } });
    const summarized = { thinking: { type: "adaptive", display: "summarized" } };
    for (const [model, reasoning, maxTokens, expected] of [
      [CLAUDE, { budgetTokens: 2000 }, 4000, budget(2000)],
      [CLAUDE, { effort: "high" }, 4000, budget(3000)],
      [CLAUDE, { effort: "high" }, 1024, undefined],
      [CLAUDE, { effort: "none" }, 4000, undefined],
      ["anthropic.claude-opus-4-20250514-v1:0", {}, 20_000, budget(8192)],
      ["anthropic.claude-3-5-sonnet-20241022-v2:0", { effort: "high" }, 4000, undefined],
      [
        "global.anthropic.claude-opus-4-6-v1",
        { effort: "xhigh" },
        4000,
        { thinking: { type: "adaptive" }, output_config: { effort: "max" } },
      ],
      ["anthropic.claude-opus-4-7", { budgetTokens: 2000 }, 4000, { ...summarized, output_config: { effort: "low" } }],
      ["anthropic.claude-sonnet-5", { effort: "none" }, 4000, { output_config: { effort: "low" } }],
      ["us.amazon.nova-2-lite-v1:0", { effort: "max" }, undefined, nova("high")],
      ["us.amazon.nova-2-lite-v1:0", { effort: "max" }, 4000, nova("medium")],
      [NOVA, { effort: "high" }, 4000, undefined],
      ["openai.gpt-oss-120b-1:0", { effort: "minimal" }, 4000, { reasoning_effort: "low" }],
      ["us.openai.gpt-5.6", { effort: "high" }, 4000, { reasoning: { effort: "high" } }],
      [LLAMA, { effort: "high" }, 4000, undefined],
    ]) {
      it(`of ${JSON.stringify(reasoning)} within ${maxTokens ?? "any"} tokens is fitted to ${model}`, () => {
        expect(write({ model, reasoning, maxTokens }).additionalModelRequestFields).to.eql(expected);
      });
    }

    it("displaces Claude's sampling settings, and gets a limit above its budget", () => {
      const body = write({ reasoning: { effort: "low" }, temperature: 0.2, topP: 0.5, topK: 3 });
      expect([body.inferenceConfig, body.additionalModelRequestFields]).to.eql([{ maxTokens: 32_000 }, budget(2048)]);
    });

    const thinks = (fields) => "additionalModelRequestFields" in write({ tools, reasoning: {}, ...fields });

    it("is off for a forced tool and for a prefill", () => {
      const cases = [
        {},
        { toolChoice: "required" },
        { toolChoice: { name: "f" } },
        { turns: [HI, assistant(text("So"))] },
      ];
      expect(cases.map(thinks)).to.eql([true, false, false, false]);
    });

    it("is off for a run of calls that did not begin with its own block, until the user speaks again", () => {
      const run = (first) => [HI, assistant(first, call("0", "f")), user(result("0", "x")), ...STEP.slice(1)];
      expect(history.map((first) => thinks({ turns: run(first) }))).to.eql([true, true, false, false]);
      expect(thinks({ turns: [...STEP, assistant(text("Done")), HI] })).to.equal(true);
    });
  });

  it("has the sampling settings that the model takes", () => {
    const settings = (model) => {
      const body = write({ model, temperature: 1.5, topP: 0.5, topK: 3, maxTokens: 9, stop: ["x", "\n"] });
      return [body.inferenceConfig, body.additionalModelRequestFields, body.additionalModelResponseFieldPaths];
    };
    const limits = { maxTokens: 9, stopSequences: ["x"] };
    expect([CLAUDE, "anthropic.claude-opus-4-7", NOVA, LLAMA].map(settings)).to.eql([
      [{ ...limits, temperature: 1 }, { top_k: 3 }, ["/stop_sequence"]],
      [limits, undefined, ["/stop_sequence"]],
      [{ ...limits, temperature: 1, topP: 0.5 }, { inferenceConfig: { topK: 3 } }, undefined],
      [{ ...limits, temperature: 1, topP: 0.5 }, undefined, undefined],
    ]);
  });

  describe("structured output", () => {
    const schema = { type: "object", properties: { a: { type: "string" } } };

    it("has its schema closed and as text, with Claude's effort beside it", () => {
      const body = write({
        model: "anthropic.claude-sonnet-4-6",
        output: { type: "schema", schema, name: "n" },
        reasoning: { effort: "low" },
      });
      const jsonSchema = { name: "n", schema: JSON.stringify({ ...schema, additionalProperties: false }) };
      expect(body).to.deep.include({
        outputConfig: { textFormat: { type: "json_schema", structure: { jsonSchema } }, effort: "low" },
        additionalModelRequestFields: { thinking: { type: "adaptive" } },
      });
    });

    it("is asked for in words without a schema, or for a model that may not enforce one", () => {
      expect(write({ output: { type: "json" } }).system[0].text).to.match(/^Reply with one valid JSON object/);
      const body = write({ model: NOVA, output: { type: "schema", schema } });
      expect(body).to.have.keys("system", "messages");
      expect(body.system[0].text).to.include(JSON.stringify(schema));
    });

    it("is refused if it is strict and cannot be enforced", () => {
      const output = {
        type: "schema",
        strict: true,
        schema: { type: "object", additionalProperties: { type: "string" } },
      };
      expect(() => write({ output })).to.throw(FormatError, "the output's schema");
    });
  });
});
