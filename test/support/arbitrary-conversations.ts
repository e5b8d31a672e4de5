// Conversations that a client may send but that trouble a strict server: blank text, odd names and ids, neighbours of one
// role, results out of order, and settings that exclude each other. Each text that must arrive holds a `wordN`.
import fc from "fast-check";
import { CITY_SCHEMA, PNG } from "./chat-clients.js";

const NAMES = ["get_weather", "9lives", "mcp.files/read", "n".repeat(70)];
const ID_STARTS = ["call_", "functions.f:", "toolu_01", "a|b ", "x".repeat(70)];
const OPEN_SCHEMA = {
  type: "object",
  properties: { at: { type: "object", properties: { city: { type: "string" } } } },
};
const PDF = btoa("%PDF-1.4");

const maybe = (arbitrary) => fc.option(arbitrary, { nil: undefined, freq: 2 });
const among = (...values) => maybe(fc.constantFrom(...values));
const upTo = (maxLength, item, minLength = 0) => fc.array(item, { minLength, maxLength });
const word = fc.nat(9999).map((number) => `word${number} `);
const cache = fc.constantFrom(false, false, true);
const textOf = (text) => fc.record({ type: fc.constant("text"), text, cache });
const text = textOf(fc.oneof(word, fc.constantFrom("", " \n")));
const media = fc.record({ type: fc.constantFrom("image", "pdf"), cache });
const call = fc.record({
  name: fc.constantFrom(...NAMES),
  idStart: fc.constantFrom(...ID_STARTS),
  input: fc.oneof(
    fc.constant({}),
    word.map((city) => ({ city })),
  ),
  result: upTo(2, fc.oneof(text, text, media)),
  isError: fc.boolean(),
});
const question = fc.tuple(upTo(2, fc.oneof(text, media)), textOf(word)).map(([parts, last]) => [...parts, last]);
const turn = fc.oneof(
  fc.record({ role: fc.constant("user"), parts: upTo(2, fc.oneof(text, media), 1) }),
  fc.record({ role: fc.constant("system"), parts: upTo(1, text, 1) }),
  {
    weight: 3,
    arbitrary: fc.record({
      role: fc.constant("assistant"),
      parts: upTo(2, text),
      calls: upTo(3, call),
      isReversed: fc.boolean(),
      unsignedReasoning: among("", "Hmm."),
    }),
  },
);
const tool = fc.record({
  name: fc.constantFrom(...NAMES),
  description: among("", "Does it."),
  schema: among(CITY_SCHEMA, OPEN_SCHEMA, { ...OPEN_SCHEMA, anyOf: [{ required: ["at"] }] }),
});

export const conversations = fc
  .record({
    system: upTo(2, text),
    turns: upTo(4, turn),
    question,
    lastCalls: upTo(2, call),
    tools: fc.uniqueArray(tool, { selector: ({ name }) => name, maxLength: 3 }),
    choice: among("auto", "none", "required", "named"),
    isSerial: fc.boolean(),
    effort: among("none", "low", "high"),
    maxTokens: among(16, 2000, 20_000, 128_000),
    temperature: among(0, 1, 1.5),
    topP: among(0.5, 1),
    stop: among(["END"], ["\n\n", "END"]),
    schema: among(CITY_SCHEMA),
    stream: fc.boolean(),
  })
  .map(({ turns, question, lastCalls, tools, choice, isSerial, ...settings }) => {
    const ending = lastCalls.length > 0 ? [{ role: "assistant", parts: [], calls: lastCalls }] : [];
    const all = [...turns, { role: "user", parts: question }, ...ending].map(withIds);
    return { ...settings, turns: all, ...(tools.length > 0 && { tools, choice, isSerial }) };
  });

/** Some servers count calls from 0 in each reply, so an id may come again in a later turn. */
function withIds({ calls: unnamed = [], isReversed, ...turn }) {
  const calls = unnamed.map((each, index) => ({ ...each, id: `${each.idStart}${index}` }));
  return { ...turn, calls, results: isReversed ? calls.toReversed() : calls };
}

const breakpoint = ({ cache }) => cache && { prompt_cache_breakpoint: { mode: "explicit" } };
const [IMAGE_URL, FILE] = [
  `data:image/png;base64,${PNG}`,
  { filename: "a.pdf", file_data: `data:application/pdf;base64,${PDF}` },
];
const argumentsOf = ({ input }) => (input.city ? JSON.stringify(input) : "");

function chatPart(part) {
  const { type, text } = part;
  const written = {
    text: { type, text },
    image: { type: "image_url", image_url: { url: IMAGE_URL } },
    pdf: { type: "file", file: FILE },
  };
  return { ...written[type], ...breakpoint(part) };
}

function chat({ system, turns, tools, choice, isSerial, schema, ...settings }) {
  const textsOf = (parts) => (parts.length > 0 ? parts.map(chatPart) : "");
  const messages = turns.flatMap(({ role, parts, calls, results, unsignedReasoning }) => [
    {
      role,
      reasoning_content: unsignedReasoning,
      content: textsOf(parts),
      ...(calls.length > 0 && {
        tool_calls: calls.map((each) => ({
          id: each.id,
          type: "function",
          function: { name: each.name, arguments: argumentsOf(each) },
        })),
      }),
    },
    ...results.map(({ id, result }) => ({
      role: "tool",
      tool_call_id: id,
      content: textsOf(result.filter(({ type }) => type === "text")),
    })),
  ]);
  return {
    model: "m",
    messages: [...system.map((part) => ({ role: "system", content: [chatPart(part)] })), ...messages],
    tools: tools?.map(({ schema, ...rest }) => ({ type: "function", function: { ...rest, parameters: schema } })),
    tool_choice: choice === "named" ? { type: "function", function: { name: tools[0].name } } : choice,
    parallel_tool_calls: isSerial ? false : undefined,
    response_format: schema && { type: "json_schema", json_schema: { name: "out", schema } },
    reasoning_effort: settings.effort,
    max_completion_tokens: settings.maxTokens,
    temperature: settings.temperature,
    top_p: settings.topP,
    stop: settings.stop,
    stream: settings.stream,
  };
}

function responsesPart(part) {
  const written = {
    text: { type: "input_text", text: part.text },
    image: { type: "input_image", image_url: IMAGE_URL, detail: "auto" },
    pdf: { type: "input_file", ...FILE },
  };
  return { ...written[part.type], ...breakpoint(part) };
}

function responses({ system, turns, tools, choice, isSerial, schema, ...settings }) {
  const said = ({ text }) => ({ type: "output_text", text, annotations: [] });
  const items = turns.flatMap(({ role, parts, calls, results, unsignedReasoning: text }) => [
    ...(text ? [{ type: "reasoning", id: "rs_1", summary: [{ type: "summary_text", text }] }] : []),
    ...(parts.length > 0 ? [{ role, content: parts.map(role === "assistant" ? said : responsesPart) }] : []),
    ...calls.map((each) => ({
      type: "function_call",
      call_id: each.id,
      name: each.name,
      arguments: argumentsOf(each),
    })),
    ...results.map(({ id, result }) => ({
      type: "function_call_output",
      call_id: id,
      output: result.map(responsesPart),
    })),
  ]);
  return {
    model: "m",
    instructions: system.map(({ text }) => text).join(""),
    input: items,
    tools: tools?.map(({ schema = null, ...rest }) => ({
      type: "function",
      ...rest,
      parameters: schema,
      strict: false,
    })),
    tool_choice: choice === "named" ? { type: "function", name: tools[0].name } : choice,
    parallel_tool_calls: !isSerial,
    text: schema && { format: { type: "json_schema", name: "out", schema } },
    reasoning: settings.effort && { effort: settings.effort },
    max_output_tokens: settings.maxTokens,
    temperature: settings.temperature,
    top_p: settings.topP,
    stream: settings.stream,
  };
}

function anthropicBlock({ type, text, cache }) {
  const source = (media_type, data) => ({ source: { type: "base64", media_type, data } });
  const written = {
    text: { type, text },
    image: { type, ...source("image/png", PNG) },
    pdf: { type: "document", ...source("application/pdf", PDF) },
  };
  return { ...written[type], ...(cache && { cache_control: { type: "ephemeral" } }) };
}

function anthropic({ system, turns, tools, choice, isSerial, schema, effort, ...settings }) {
  const use = ({ id, name, input }) => ({ type: "tool_use", id, name, input });
  const result = ({ id, result, isError }) => ({
    type: "tool_result",
    tool_use_id: id,
    content: result.map(anthropicBlock),
    is_error: isError,
  });
  const messages = turns.flatMap(({ role, parts, calls, results }) => [
    { role, content: [...parts.map(anthropicBlock), ...calls.map(use)] },
    ...(results.length > 0 ? [{ role: "user", content: results.map(result) }] : []),
  ]);
  const type = { required: "any", named: "tool" }[choice] ?? choice;
  const thinking = {
    none: { type: "disabled" },
    low: { type: "enabled", budget_tokens: 1024 },
    high: { type: "adaptive" },
  };
  return {
    model: "m",
    max_tokens: settings.maxTokens ?? 4096,
    system: system.map(anthropicBlock),
    messages,
    tools: tools?.map(({ schema = { type: "object" }, ...rest }) => ({ ...rest, input_schema: schema })),
    tool_choice: type && {
      type,
      ...(type === "tool" && { name: tools[0].name }),
      ...(type !== "none" && { disable_parallel_tool_use: isSerial }),
    },
    output_config: schema && { format: { type: "json_schema", schema } },
    thinking: thinking[effort],
    temperature: settings.temperature,
    top_p: settings.topP,
    stop_sequences: settings.stop,
    stream: settings.stream,
  };
}

/** Writes a conversation as a request, by the client's format. */
export const WRITERS = { OpenAIChat: chat, OpenAIResponses: responses, AnthropicMessages: anthropic };
