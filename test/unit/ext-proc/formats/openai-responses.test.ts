import { expect } from "chai";
import { APIError } from "openai";
import { FormatError } from "../../../../lib/ext-proc/formats/neutral/fields.js";
import { MAX_KEPT_BYTES } from "../../../../lib/ext-proc/formats/neutral/limits.js";
import { collectReply } from "../../../../lib/ext-proc/formats/neutral/reply.js";
import { openAiResponses } from "../../../../lib/ext-proc/formats/openai-responses/format.js";
import { all, call, end, SIGNED_REPLY, START, sdkAnswering, text } from "./openai-clients.js";

const side = openAiResponses.client;
const HI = { role: "user", content: "Hi" };
const ASK = { model: "m", input: [HI] };
const read = (fields) => side.readRequest({ ...ASK, ...fields }).request;
const { wishes } = side.readRequest(ASK);
const withoutIds = (items) => items.map(({ id, parsed_arguments, ...item }) => item);

const CODEX_TOOLS = [
  {
    type: "custom",
    name: "patch",
    description: "Edits.",
    format: { type: "grammar", syntax: "lark", definition: "start: /.+/" },
  },
  { type: "namespace", name: "clock", description: "Time.", tools: [{ type: "function", name: "sleep" }] },
  { type: "tool_search", execution: "client", parameters: { type: "object" } },
  { type: "web_search", external_web_access: false },
];

describe("a request in OpenAI's Responses format", () => {
  it("gives its settings to the neutral model", () => {
    const schema = { type: "object" };
    const request = read({
      instructions: "A",
      input: [{ type: "message", id: "msg_1", role: "developer", content: [{ type: "input_text", text: "B" }] }, HI],
      tools: [{ type: "function", name: "f", parameters: schema, strict: false }],
      tool_choice: { type: "function", name: "f" },
      parallel_tool_calls: true,
      text: { verbosity: "low", format: { type: "json_schema", name: "out", schema, strict: true } },
      reasoning: { effort: "high", summary: "auto", context: "all_turns" },
      max_output_tokens: 9,
      include: ["reasoning.encrypted_content"],
      store: false,
      background: false,
      prompt_cache_key: "k",
      client_metadata: { a: "b" },
      stream: true,
    });
    expect(request).to.eql({
      model: "m",
      system: [text("A"), text("B")],
      turns: [{ role: "user", parts: [text("Hi")] }],
      tools: [{ name: "f", parameters: schema, strict: false }],
      toolChoice: { name: "f" },
      parallelToolCalls: true,
      output: { type: "schema", name: "out", schema, strict: true },
      reasoning: { effort: "high" },
      maxTokens: 9,
      stream: true,
    });
  });

  it("may have a string as its input, and ask for a summary without asking for reasoning", () => {
    expect(read({ input: "Hi", reasoning: { summary: "auto" } })).to.eql(read({}));
  });

  it("reads media, in a call's output too", () => {
    const output = [
      { type: "input_image", image_url: "https://example.com/a", detail: "auto" },
      { type: "input_file", file_data: "data:application/octet-stream;base64,SGk=", filename: "a.md" },
    ];
    const [{ content }] = read({ input: [{ type: "function_call_output", call_id: "a", output }] }).turns[0].parts;
    expect(content).to.eql([
      { type: "image", source: { type: "url", url: "https://example.com/a" }, field: "input[0].output[0]" },
      {
        type: "document",
        source: { type: "base64", mediaType: "text/plain", data: "SGk=" },
        name: "a.md",
        field: "input[0].output[1]",
      },
    ]);
  });

  it("makes functions of Codex's tools, wherever it declares them", () => {
    const found = {
      type: "tool_search_output",
      call_id: "a",
      execution: "client",
      tools: [{ type: "function", name: "late" }],
    };
    const { tools, turns } = read({
      input: [{ type: "additional_tools", role: "developer", tools: CODEX_TOOLS }, found],
    });
    expect(tools.map(({ name, description }) => [name, description])).to.eql([
      ["patch", "Edits.\n\n`input` must match this lark grammar:\nstart: /.+/"],
      ["clock__sleep", "Time."],
      ["tool_search", undefined],
      ["late", undefined],
    ]);
    expect(tools[0].parameters.required).to.eql(["input"]);
    expect(turns).to.eql([
      {
        role: "user",
        parts: [{ type: "toolResult", callId: "a", content: [text('{"tools_now_available":["late"]}')] }],
      },
    ]);
  });

  it("takes the effort from the last item that changes it", () => {
    const update = (effort) => ({ type: "configuration_update", reasoning: { effort } });
    const { reasoning, turns } = read({ reasoning: { effort: "low" }, input: [update("max"), update("high"), HI] });
    expect([reasoning, turns]).to.eql([{ effort: "high" }, read({}).turns]);
  });

  it("offers only the allowed tools", () => {
    const tool_choice = { type: "allowed_tools", mode: "auto", tools: [{ type: "custom", name: "patch" }] };
    expect(read({ tools: CODEX_TOOLS, tool_choice }).tools.map(({ name }) => name)).to.eql(["patch"]);
  });

  it("keeps OpenAI's own encrypted reasoning from other servers", () => {
    const [{ parts }] = read({
      input: [{ type: "reasoning", id: "rs_1", summary: [], encrypted_content: "gAAA" }],
    }).turns;
    expect(parts).to.eql([{ type: "reasoning", text: "", signature: { issuer: "OpenAIResponses", value: "gAAA" } }]);
  });

  for (const [fields, message] of [
    [{ previous_response_id: "resp_1" }, "previous_response_id cannot be converted"],
    [{ conversation: { id: "c" } }, "conversation cannot be converted"],
    [{ background: true }, "background cannot be converted"],
    [{ prompt: { id: "p" } }, "prompt cannot be converted"],
    [{ input: [{ type: "item_reference", id: "a" }] }, 'input[0].type is "item_reference"'],
    [{ input: [HI, { id: "a" }] }, 'input[1].type is "item_reference"'],
    [{ input: [{ type: "web_search_call" }] }, 'input[0].type is "web_search_call"'],
    [
      { input: [{ role: "user", content: [{ type: "input_image", file_id: "f" }] }] },
      "input[0].content[0].file_id cannot",
    ],
    [{ input: null }, "input is required"],
    [{ tools: [{ type: "web_search" }] }, 'tools[0].type is "web_search"'],
    [{ tools: [{ type: "tool_search" }] }, 'tools[0].type is "tool_search"'],
    [{ tools: [...CODEX_TOOLS, { type: "function", name: "clock__sleep" }] }, "tools[4].name is another tool's too"],
    [{ tool_choice: { type: "file_search" } }, 'tool_choice.type is "file_search"'],
    [{ include: ["message.output_text.logprobs"] }, "include has"],
    [{ novelty: 1 }, "novelty cannot be converted"],
  ]) {
    it(`is refused when ${message}`, () => expect(() => read(fields)).to.throw(FormatError, message));
  }
});

describe("a reply in OpenAI's Responses format", () => {
  const ways = {
    plain: (sdk, body) => sdk.responses.parse(body),
    streamed: (sdk, body) => sdk.responses.stream(body).finalResponse(),
  };
  for (const [way, respond] of Object.entries(ways)) {
    it(`comes back whole, with each signature in its place, when ${way}`, async () => {
      const { sdk, requests } = sdkAnswering(side, SIGNED_REPLY);
      const ask = { ...ASK, tools: [{ type: "function", name: "find", strict: true }] };
      const reply = await respond(sdk, ask);
      expect(reply).to.deep.include({
        id: "resp_r1",
        model: "m",
        status: "completed",
        output_text: "Let me look 👀.Now.",
      });
      expect(reply.usage).to.eql({
        input_tokens: 10,
        input_tokens_details: { cached_tokens: 4, cache_write_tokens: 2 },
        output_tokens: 7,
        output_tokens_details: { reasoning_tokens: 3 },
        total_tokens: 17,
      });
      await respond(sdk, { ...ask, input: [HI, ...reply.output] });
      expect(requests[1].turns.slice(1)).to.eql([{ role: "assistant", parts: collectReply(SIGNED_REPLY).parts }]);
    });

    it(`gives each of Codex's calls its own form when ${way}`, async () => {
      const calls = [
        call("a", "patch", '{"input":"+a\\', 'n"}'),
        call("b", "clock__sleep", "{}"),
        call("c", "tool_search", '{"query":"x"}'),
      ];
      const events = [START, ...calls.flat(), end("toolCalls")];
      const { sdk, requests } = sdkAnswering(side, events);
      const { output } = await respond(sdk, { ...ASK, tools: CODEX_TOOLS });
      expect(withoutIds(output)).to.eql([
        { type: "custom_tool_call", status: "completed", call_id: "a", name: "patch", input: "+a\n" },
        {
          type: "function_call",
          status: "completed",
          call_id: "b",
          namespace: "clock",
          name: "sleep",
          arguments: "{}",
        },
        { type: "tool_search_call", status: "completed", call_id: "c", execution: "client", arguments: { query: "x" } },
      ]);
      await respond(sdk, { ...ASK, input: output });
      expect(requests[1].turns[0].parts).to.eql(collectReply(events).parts);
    });

    it(`is incomplete if it was cut off or filtered when ${way}`, async () => {
      for (const [ending, reason] of Object.entries({ length: "max_output_tokens", filtered: "content_filter" })) {
        const reply = await respond(sdkAnswering(side, [START, text("So"), end(ending)]).sdk, ASK);
        expect([reply.status, reply.output[0].status, reply.incomplete_details]).to.eql([
          "incomplete",
          "incomplete",
          { reason },
        ]);
      }
    });
  }

  it("streams every event of each item, numbered in order", async () => {
    const { sdk } = sdkAnswering(side, [
      START,
      { type: "reasoning", text: "Hm" },
      text("So"),
      ...call("a", "f", "{", "}"),
      end("toolCalls"),
    ]);
    const events = await all(sdk.responses.create({ ...ASK, stream: true }));
    expect(
      events.map(({ type, output_index = "" }) => `${output_index} ${type.replace("response.", "")}`.trim()),
    ).to.eql([
      "created",
      "in_progress",
      "0 output_item.added",
      "0 reasoning_summary_part.added",
      "0 reasoning_summary_text.delta",
      "0 reasoning_summary_text.done",
      "0 reasoning_summary_part.done",
      "0 output_item.done",
      "1 output_item.added",
      "1 content_part.added",
      "1 output_text.delta",
      "1 output_text.done",
      "1 content_part.done",
      "1 output_item.done",
      "2 output_item.added",
      "2 function_call_arguments.delta",
      "2 function_call_arguments.delta",
      "2 function_call_arguments.done",
      "2 output_item.done",
      "completed",
    ]);
    expect(events.map((event) => event.sequence_number)).to.eql([...events.keys()]);
    const { output } = events.at(-1).response;
    for (const event of events.slice(2, -1))
      expect(event.item_id ?? event.item.id).to.equal(output[event.output_index].id);
    expect(events.filter(({ type }) => type === "response.output_item.done").map(({ item }) => item)).to.eql(output);
  });

  it("fails so that the SDK throws, and never finishes a broken call", async () => {
    const events = [
      START,
      ...call("a", "f", "{"),
      { type: "error", error: { status: 429, code: "slow", message: "Busy." } },
    ];
    const thrown = await sdkAnswering(side, events)
      .sdk.responses.stream(ASK)
      .finalResponse()
      .catch((error) => error);
    expect(thrown).to.be.instanceOf(APIError).and.include({ message: "Busy.", code: "slow" });
    const written = events.map(side.writeStream(wishes)).join("");
    expect(written).not.to.include(".done");
    const last = JSON.parse(written.split("data: ").at(-1));
    expect(last.type).to.equal("response.failed");
    expect(last.response).to.deep.include({
      status: "failed",
      output: [],
      error: { code: "rate_limit_exceeded", message: "Busy." },
    });
  });

  it("keeps no more than the limit", () => {
    expect(() => side.writeStream(wishes)(text("a".repeat(MAX_KEPT_BYTES + 1)))).to.throw(FormatError, "to be kept");
  });

  it("loses its reasoning and ids, and no others, on the way to a Responses server", () => {
    const { output } = side.writeReply(collectReply(SIGNED_REPLY), wishes);
    const own = [{ type: "reasoning", id: "rs_1", encrypted_content: "gAAA" }, null];
    const expected = [...withoutIds(output.filter(({ type }) => type !== "reasoning")), ...structuredClone(own)];
    const body = { input: [...output, ...own] };
    side.removeForeignSignatures(body);
    expect(body.input).to.eql(expected).and.have.length(6);
    for (const odd of [null, [], { input: "Hi" }]) expect(() => side.removeForeignSignatures(odd)).not.to.throw();
  });
});
