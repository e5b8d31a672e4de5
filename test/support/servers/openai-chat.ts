import {
  anyObject,
  anything,
  boolean,
  checkClosedSchema,
  closed,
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
  subschemas,
  tagged,
} from "./rules.js";
import { newId, piecesOf, serverSentEvent, TOKENS } from "./scripted-model.js";

const ERRORS = {
  401: ["invalid_request_error", "invalid_api_key"],
  404: ["invalid_request_error", "model_not_found"],
  429: ["tokens", "rate_limit_exceeded"],
};

export const name = matching(/^[a-zA-Z0-9_-]{1,64}$/);
export const effort = nullable(oneOf("none", "minimal", "low", "medium", "high", "xhigh", "max"));
const callId = matching(/^.{1,40}$/s);
const cacheable = { prompt_cache_breakpoint: closed({ mode: oneOf("explicit") }) };
const text = closed({ text: string }, cacheable);
const texts = stringOr(list(tagged("type", { text }), 1));
const imageUrl = matching(/^(https?:\/\/|data:image\/(png|jpeg|gif|webp);base64,)/);
const userPart = tagged("type", {
  text,
  image_url: closed({ image_url: closed({ url: imageUrl }, { detail: oneOf("auto", "low", "high") }) }, cacheable),
  input_audio: closed({ input_audio: closed({ data: string, format: oneOf("wav", "mp3") }) }),
  file: closed({ file: closed({ filename: notBlank, file_data: matching(/^data:[^,]+;base64,/) }) }, cacheable),
});
const toolCall = closed({
  id: callId,
  type: oneOf("function"),
  function: closed({ name, arguments: string }, { parsed_arguments: anything }),
});
const message = tagged("role", {
  system: closed({ content: texts }, { name }),
  developer: closed({ content: texts }, { name }),
  user: closed({ content: stringOr(list(userPart, 1)) }, { name }),
  tool: closed({ content: texts, tool_call_id: callId }),
  assistant: closed(
    {},
    {
      content: nullable(texts),
      name,
      refusal: nullable(string),
      tool_calls: list(toolCall, 1),
      // Clients send a reply back whole, with what the SDK or another server added to it.
      annotations: anything,
      parsed: anything,
      reasoning_content: nullable(string),
    },
  ),
});
const described = { description: string, strict: nullable(boolean) };
const definition = closed({ name }, { ...described, parameters: tagged("type", { object: anything }) });
const common = {
  stream: nullable(boolean),
  stream_options: nullable(closed({}, { include_usage: boolean, include_obfuscation: boolean })),
  max_tokens: nullable(integer(1)),
  max_completion_tokens: nullable(integer(1)),
  temperature: nullable(number(0, 2)),
  top_p: nullable(number(0, 1)),
  frequency_penalty: nullable(number(-2, 2)),
  presence_penalty: nullable(number(-2, 2)),
  n: nullable(integer(1, 128)),
  seed: nullable(integer()),
  stop: nullable(stringOr(list(string, 1, 4))),
  user: string,
  safety_identifier: matching(/^.{0,64}$/s),
  prompt_cache_key: string,
  store: nullable(boolean),
  verbosity: nullable(oneOf("low", "medium", "high")),
  reasoning_effort: effort,
  parallel_tool_calls: boolean,
  tools: list(closed({ type: oneOf("function"), function: definition }), 1, 128),
  tool_choice: stringOr(
    closed({ type: oneOf("function"), function: closed({ name }) }),
    oneOf("auto", "none", "required"),
  ),
  response_format: tagged("type", {
    text: closed({}),
    json_object: closed({}),
    json_schema: closed({ json_schema: closed({ name }, { ...described, schema: anyObject }) }),
  }),
};
const required = { model: notBlank, messages: list(message, 1) };
const openAiRequest = closed(required, common);
const compatibleRequest = closed(required, { ...common, top_k: integer(-1), stop: nullable(stringOr(list(string))) });

const isOpenAis = (model) => /^(gpt-|o\d)/.test(model);

/** OpenAI's chat completions. Under a model name that is not OpenAI's it is vLLM, which shows its reasoning. */
export const openaiChat = {
  streamType: "text/event-stream; charset=utf-8",

  read({ json, model }) {
    (isOpenAis(model) ? openAiRequest : compatibleRequest)(json);
    const { messages, tools = [], tool_choice: choice, response_format: format } = json;
    const names = tools.map((tool) => tool.function.name);
    for (const key of ["tool_choice", "parallel_tool_calls"]) {
      refuseIf(key in json && !json.tools, `'${key}' is only allowed when 'tools' are specified.`);
    }
    refuseIf(
      choice?.function && !names.includes(choice.function.name),
      "Invalid value for 'tool_choice': no such function.",
    );
    refuseIf(
      json.stream_options && !json.stream,
      "The 'stream_options' parameter is only allowed when 'stream' is enabled.",
    );
    refuseIf(
      json.max_tokens && json.max_completion_tokens,
      "Setting 'max_tokens' and 'max_completion_tokens' at the same time is not supported.",
    );
    if (isOpenAis(model)) checkOpenAisOwnRules({ ...json, model });
    return {
      tools: choice === "none" ? [] : names,
      results: resultsOf(messages),
      wantsJson: format !== undefined && format.type !== "text",
      thinks: !isOpenAis(model) && json.reasoning_effort !== "none",
    };
  },

  reply({ reasoning, text, calls, isCutOff }, { model }) {
    const tool_calls = calls.map(({ name, input }) => ({
      id: newId(isOpenAis(model) ? "call_" : "functions.call:"),
      type: "function",
      function: { name, arguments: JSON.stringify(input) },
    }));
    const message = {
      role: "assistant",
      content: text || null,
      refusal: null,
      annotations: [],
      ...(reasoning && { reasoning_content: reasoning }),
      ...(calls.length > 0 && { tool_calls }),
    };
    const finish_reason = isCutOff ? "length" : calls.length > 0 ? "tool_calls" : "stop";
    const usage = {
      prompt_tokens: TOKENS.input,
      completion_tokens: TOKENS.output,
      total_tokens: TOKENS.input + TOKENS.output,
      prompt_tokens_details: { cached_tokens: TOKENS.cached },
      completion_tokens_details: { reasoning_tokens: TOKENS.reasoning },
    };
    const choices = [{ index: 0, message, logprobs: null, finish_reason }];
    return { id: newId("chatcmpl-"), object: "chat.completion", created: 1_700_000_000, model, choices, usage };
  },

  stream(turn, call) {
    const { choices, usage, ...head } = this.reply(turn, call);
    const [{ message, finish_reason }] = choices;
    const wantsUsage = call.json.stream_options?.include_usage;
    const chunk = (fields) => ({
      ...head,
      object: "chat.completion.chunk",
      ...(wantsUsage && { usage: null }),
      ...fields,
    });
    const deltas = [
      { role: "assistant", content: turn.text ? "" : null, refusal: null },
      ...piecesOf(turn.reasoning).map((piece) => ({ reasoning_content: piece })),
      ...piecesOf(turn.text).map((content) => ({ content })),
      ...(message.tool_calls ?? []).flatMap((each, index) => [
        { tool_calls: [{ index, ...each, function: { ...each.function, arguments: "" } }] },
        ...piecesOf(each.function.arguments).map((piece) => ({
          tool_calls: [{ index, function: { arguments: piece } }],
        })),
      ]),
    ];
    return [
      ...deltas.map((delta) => chunk({ choices: [{ index: 0, delta, finish_reason: null }] })),
      chunk({ choices: [{ index: 0, delta: {}, finish_reason }] }),
      ...(wantsUsage ? [chunk({ choices: [], usage })] : []),
      "[DONE]",
    ].map((data) => serverSentEvent(data));
  },

  error(status, message) {
    const [type, code] = ERRORS[status] ?? [status < 500 ? "invalid_request_error" : "server_error", null];
    return { body: { error: { message, type, param: null, code } } };
  },

  streamError(message) {
    return serverSentEvent(this.error(500, message).body);
  },
};

function checkOpenAisOwnRules({ model, messages, tools = [], response_format: format, ...json }) {
  if (/^(gpt-[5-9]|o\d)/.test(model)) {
    refuseIf(json.max_tokens, "'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.");
    refuseIf(
      json.reasoning_effort !== "none" && ((json.temperature ?? 1) !== 1 || (json.top_p ?? 1) !== 1),
      "Unsupported value: 'temperature' and 'top_p' support only the default (1) with this model.",
    );
    refuseIf(
      /^gpt-(5\.[4-9]|6)/.test(model) && tools.length > 0 && json.reasoning_effort !== "none",
      `Function tools with reasoning_effort are not supported for ${model} in /v1/chat/completions.`,
    );
  } else {
    refuseIf(
      (json.max_tokens ?? json.max_completion_tokens) > 16_384,
      "max_tokens is too large. This model supports at most 16384 completion tokens.",
    );
    refuseIf(json.reasoning_effort, "Unrecognized request argument supplied: reasoning_effort");
  }
  refuseIf(
    format?.type === "json_object" && !/json/i.test(JSON.stringify(messages)),
    "'messages' must contain the word 'json' in some form, to use 'response_format' of type 'json_object'.",
  );
  for (const { strict, schema, parameters } of [format?.json_schema ?? {}, ...tools.map((tool) => tool.function)]) {
    if (!strict) continue;
    checkClosedSchema(schema ?? parameters, "Invalid schema");
    const hasOptional = ({ properties = {}, required = [] }) =>
      Object.keys(properties).some((key) => !required.includes(key));
    refuseIf(
      subschemas(schema ?? parameters).some(hasOptional),
      "Invalid schema: 'required' must include every key in properties.",
    );
  }
}

/** Checks that calls and results pair up, and gives the results that end the conversation. */
function resultsOf(messages) {
  const unanswered =
    "An assistant message with 'tool_calls' must be followed by tool messages responding to each 'tool_call_id'.";
  let [open, results] = [[], []];
  for (const { role, content, tool_calls, tool_call_id } of messages) {
    if (role !== "tool") {
      refuseIf(open.length > 0, unanswered);
      refuseIf((content ?? tool_calls) === undefined, "Invalid value for 'content': expected a string, got null.");
      [open, results] = [[...(tool_calls ?? [])], []];
      continue;
    }
    const index = open.findIndex(({ id }) => id === tool_call_id);
    refuseIf(index < 0, "Messages with role 'tool' must be a response to a preceding message with 'tool_calls'.");
    const [{ function: called }] = open.splice(index, 1);
    const text = typeof content === "string" ? content : content.map((part) => part.text).join("");
    results.push({ call: { name: called.name, input: JSON.parse(called.arguments || "{}") }, text });
  }
  refuseIf(open.length > 0, unanswered);
  return results;
}
