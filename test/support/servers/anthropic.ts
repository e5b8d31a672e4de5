import {
  blocksOf,
  checkCacheMarks,
  checkSampling,
  checkSystemMessages,
  checkToolSchema,
  checkTurns,
  effort,
  resultsOf,
  thinkingConfig,
  thinks,
  toolChoice,
  toolId,
} from "./claude-rules.js";
import {
  anyObject,
  anything,
  base64,
  boolean,
  checkClosedSchema,
  closed,
  hasDuplicates,
  integer,
  list,
  matching,
  notBlank,
  nullable,
  number,
  oneOf,
  refuseIf,
  string,
  stringOr,
  tagged,
} from "./rules.js";
import { newId, piecesOf, serverSentEvent, TOKENS } from "./scripted-model.js";

const ERROR_TYPES = {
  400: "invalid_request_error",
  401: "authentication_error",
  403: "permission_error",
  404: "not_found_error",
  429: "rate_limit_error",
  529: "overloaded_error",
};

const cacheable = { cache_control: nullable(closed({ type: oneOf("ephemeral") }, { ttl: oneOf("5m", "1h") })) };
const url = closed({ url: matching(/^https?:\/\//) });
const encoded = (...types) => closed({ media_type: oneOf(...types), data: base64 });
const text = closed({ text: notBlank }, { ...cacheable, citations: nullable(list(anyObject)) });
const imageSource = tagged("type", { url, base64: encoded("image/jpeg", "image/png", "image/gif", "image/webp") });
const documentSource = tagged("type", {
  url,
  base64: encoded("application/pdf"),
  text: closed({ media_type: oneOf("text/plain"), data: string }),
});
const media = {
  text,
  image: closed({ source: imageSource }, cacheable),
  document: closed(
    { source: documentSource },
    { ...cacheable, title: nullable(notBlank), context: nullable(notBlank) },
  ),
};
const toolName = matching(/^[a-zA-Z0-9_-]{1,128}$/);
const userBlock = tagged("type", {
  ...media,
  tool_result: closed(
    { tool_use_id: matching(toolId) },
    { ...cacheable, is_error: boolean, content: stringOr(list(tagged("type", media))) },
  ),
});
const assistantBlock = tagged("type", {
  text,
  thinking: closed({ thinking: string, signature: string }),
  redacted_thinking: closed({ data: string }),
  tool_use: closed({ id: matching(toolId), name: toolName, input: anyObject }, { ...cacheable, caller: anyObject }),
});
const message = tagged("role", {
  user: closed({ content: stringOr(list(userBlock, 1), notBlank) }),
  system: closed({ content: stringOr(list(tagged("type", { text }), 1), notBlank) }),
  assistant: closed({ content: stringOr(list(assistantBlock, 1), notBlank) }),
});
const tool = closed(
  { name: toolName, input_schema: tagged("type", { object: anything }) },
  { ...cacheable, type: nullable(oneOf("custom")), description: string, strict: boolean },
);
const request = closed(
  { model: notBlank, max_tokens: integer(1, 128_000), messages: list(message, 1) },
  {
    ...cacheable,
    system: stringOr(list(tagged("type", { text }))),
    stream: boolean,
    temperature: number(0, 1),
    top_p: number(0, 1),
    top_k: integer(0),
    stop_sequences: list(notBlank),
    metadata: closed({}, { user_id: nullable(matching(/^.{0,512}$/s)) }),
    service_tier: oneOf("auto", "standard_only"),
    thinking: thinkingConfig,
    output_config: closed(
      {},
      { effort: nullable(effort), format: nullable(closed({ type: oneOf("json_schema"), schema: anyObject })) },
    ),
    tools: list(tool),
    tool_choice: toolChoice,
  },
);

/** Anthropic's Messages API. */
export const anthropic = {
  streamType: "text/event-stream; charset=utf-8",

  read({ json, model, headers, sign }) {
    request(json);
    const { thinking, tools = [], tool_choice: choice, output_config: output, temperature, top_p, top_k } = json;
    const version = headers["anthropic-version"];
    oneOf("2023-06-01", "2026-10-21")(version, "anthropic-version");
    refuseIf(
      version === "2026-10-21" && (temperature ?? top_p ?? top_k) !== undefined,
      "`temperature`, `top_p` and `top_k` are not supported in this version of the API.",
    );
    const forcesTool = ["any", "tool"].includes(choice?.type);
    const names = tools.map(({ name }) => name);
    refuseIf(hasDuplicates(names), "tools: Tool names must be unique.");
    refuseIf(forcesTool && names.length === 0, "tool_choice may only be specified while providing tools");
    refuseIf(choice?.name && !names.includes(choice.name), "tool_choice: Tool not found in provided tools");
    for (const { strict, input_schema } of tools) if (strict) checkClosedSchema(input_schema, "tools");
    for (const { input_schema } of tools) checkToolSchema(input_schema);
    checkClosedSchema(output?.format?.schema, "output_config.format.schema");
    const sampling = { temperature, topP: top_p, topK: top_k, maxTokens: json.max_tokens };
    checkSampling(model, { ...sampling, thinking, effort: output?.effort, forcesTool });

    const sections = merged(json.messages);
    checkSystemMessages(model, sections);
    const turns = sections.filter(({ role }) => role !== "system");
    checkTurns(model, turns, { thinking, sign });
    const blocks = sections.flatMap(({ content }) => content).flatMap((block) => [...blocksOf(block.content), block]);
    refuseIf(
      blocks.some(({ is_error, content }) => is_error && !content?.length),
      "tool_result: content cannot be empty if `is_error` is true",
    );
    checkCacheMarks([...tools, ...blocksOf(json.system), ...blocks, json].flatMap((each) => each.cache_control ?? []));
    const offered = choice?.type === "none" ? [] : names;
    return { tools: offered, results: resultsOf(turns), wantsJson: Boolean(output?.format), thinks: thinks(thinking) };
  },

  reply({ reasoning, text, calls, isCutOff }, { model, sign }) {
    const content = [
      ...(reasoning ? [{ type: "thinking", thinking: reasoning, signature: sign(reasoning) }] : []),
      ...(text ? [{ type: "text", text }] : []),
      ...calls.map((call) => ({ type: "tool_use", id: newId("toolu_01"), ...call, caller: { type: "direct" } })),
    ];
    const usage = {
      input_tokens: TOKENS.input - TOKENS.cached,
      cache_creation_input_tokens: 0,
      cache_read_input_tokens: TOKENS.cached,
      output_tokens: TOKENS.output,
    };
    const stop_reason = isCutOff ? "max_tokens" : calls.length > 0 ? "tool_use" : "end_turn";
    return {
      id: newId("msg_01"),
      type: "message",
      role: "assistant",
      model,
      content,
      stop_reason,
      stop_sequence: null,
      usage,
    };
  },

  stream(turn, call) {
    const { content, stop_reason, usage, ...head } = this.reply(turn, call);
    const opening = { ...head, content: [], stop_reason: null, usage: { ...usage, output_tokens: 1 } };
    return [
      { type: "message_start", message: opening },
      { type: "ping" },
      ...content.flatMap(blockEvents),
      { type: "message_delta", delta: { stop_reason, stop_sequence: null }, usage },
      { type: "message_stop" },
    ].map((event) => serverSentEvent(event, event.type));
  },

  error: (status, message) => ({
    body: { type: "error", error: { type: ERROR_TYPES[status] ?? "api_error", message }, request_id: newId("req_") },
  }),

  streamError(message) {
    return serverSentEvent(this.error(529, message).body, "error");
  },
};

/** The API reads neighbouring messages of one role as one turn. */
function merged(messages) {
  const turns = [];
  for (const { role, content } of messages) {
    if (turns.at(-1)?.role !== role) turns.push({ role, content: [] });
    turns.at(-1).content.push(...blocksOf(content));
  }
  return turns;
}

function blockEvents(block, index) {
  const deltas = (type, key, whole) => piecesOf(whole).map((piece) => ({ type, [key]: piece }));
  const json = JSON.stringify(block.input ?? {});
  const [empty, ...rest] = {
    text: [{ text: "" }, ...deltas("text_delta", "text", block.text)],
    thinking: [
      { thinking: "", signature: "" },
      ...deltas("thinking_delta", "thinking", block.thinking),
      { type: "signature_delta", signature: block.signature },
    ],
    tool_use: [
      { input: {} },
      { type: "input_json_delta", partial_json: "" },
      ...deltas("input_json_delta", "partial_json", json === "{}" ? "" : json),
    ],
  }[block.type];
  return [
    { type: "content_block_start", index, content_block: { ...block, ...empty } },
    ...rest.map((delta) => ({ type: "content_block_delta", index, delta })),
    { type: "content_block_stop", index },
  ];
}
