// The official clients behind one interface, so that a test can hold the same conversation in each format.
import Anthropic from "@anthropic-ai/sdk";
import OpenAI from "openai";

export const PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
export const CITY_SCHEMA = {
  type: "object",
  properties: { city: { type: "string" } },
  required: ["city"],
  additionalProperties: false,
};
export const RESULTS = { get_weather: "sunny", get_time: "noon" };
/** What the scripted model answers if each result reached it beside its call. */
export const ANSWER = "get_time(東京) = noon; get_weather(Zürich) = sunny";

const TOOLS = Object.keys(RESULTS).map((name) => ({ name, description: "Looks it up for a city." }));
const QUESTION = { role: "user", content: "How is it there?" };
const SYSTEM = "Be brief.";
const IMAGE_URL = `data:image/png;base64,${PNG}`;
const SCHEMA = { name: "city", schema: CITY_SCHEMA, strict: true };
const BREAKPOINT = { prompt_cache_breakpoint: { mode: "explicit" } };

const ofType = (items, type) => items.filter((item) => item.type === type);
const orQuestion = (results) => (results.length > 0 ? results : [QUESTION]);
const joined = (items, key) => items.map((item) => item[key]).join("");
/** The arguments of a call that was cut off stay text. */
function inputOf(text) {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

const openai = ({ url, ...options }) =>
  new OpenAI({ baseURL: `${url}/v1`, apiKey: "client-key", maxRetries: 0, ...options });

/**
 * - `ask(connection, body, onText)` gives the SDK's own reply. With `onText` it streams, through the SDK's accumulator.
 * - `read(reply)` gives `{text, reasoning, calls, ending, usage}`, where `ending` is one of `endings`.
 * - `answered(body, reply)` is the next request, with the reply as the SDK gave it and each call's result, or else a question.
 */
export const CLIENTS = {
  OpenAIChat: {
    requests: {
      plain: { messages: [QUESTION] },
      tools: {
        messages: [{ role: "system", content: SYSTEM }, QUESTION],
        tools: TOOLS.map((tool) => ({ type: "function", function: { ...tool, parameters: CITY_SCHEMA } })),
        reasoning_effort: "low",
      },
      image: { messages: [{ role: "user", content: [{ type: "image_url", image_url: { url: IMAGE_URL } }] }] },
      structured: { messages: [QUESTION], response_format: { type: "json_schema", json_schema: SCHEMA } },
      cached: { messages: [{ role: "system", content: [{ type: "text", text: SYSTEM, ...BREAKPOINT }] }, QUESTION] },
    },
    endings: { complete: "stop", calls: "tool_calls", cutOff: "length" },
    async ask(connection, body, onText?) {
      const { completions } = openai(connection).chat;
      if (!onText) return completions.create({ model: "client-model", ...body });
      const stream = completions.stream({ model: "client-model", ...body, stream_options: { include_usage: true } });
      // The accumulator keeps only the last piece of a field that is not OpenAI's own.
      let reasoning = "";
      stream.on("content", onText).on("chunk", ({ choices }) => {
        reasoning += choices[0]?.delta.reasoning_content ?? "";
      });
      const reply = await stream.finalChatCompletion();
      if (reasoning) reply.choices[0].message.reasoning_content = reasoning;
      return reply;
    },
    read: ({ choices: [{ message, finish_reason }], usage }) => ({
      text: message.content ?? "",
      reasoning: message.reasoning_content ?? "",
      calls: (message.tool_calls ?? []).map((call) => ({
        name: call.function.name,
        input: inputOf(call.function.arguments),
      })),
      ending: finish_reason,
      usage: {
        input: usage?.prompt_tokens,
        cached: usage?.prompt_tokens_details?.cached_tokens,
        output: usage?.completion_tokens,
      },
    }),
    answered(body, { choices: [{ message }] }) {
      const results = (message.tool_calls ?? []).map((call) => ({
        role: "tool",
        tool_call_id: call.id,
        content: RESULTS[call.function.name],
      }));
      return { ...body, messages: [...body.messages, message, ...orQuestion(results)] };
    },
  },

  OpenAIResponses: {
    requests: {
      plain: { input: QUESTION.content },
      tools: {
        instructions: SYSTEM,
        input: [QUESTION],
        tools: TOOLS.map((tool) => ({ type: "function", ...tool, parameters: CITY_SCHEMA, strict: true })),
        reasoning: { effort: "low", summary: "auto" },
        include: ["reasoning.encrypted_content"],
        store: false,
      },
      image: { input: [{ role: "user", content: [{ type: "input_image", image_url: IMAGE_URL, detail: "auto" }] }] },
      structured: { input: QUESTION.content, text: { format: { type: "json_schema", ...SCHEMA } } },
      cached: { input: [{ role: "system", content: [{ type: "input_text", text: SYSTEM, ...BREAKPOINT }] }, QUESTION] },
    },
    endings: { complete: "completed", calls: "completed", cutOff: "incomplete" },
    async ask(connection, body, onText?) {
      const { responses } = openai(connection);
      if (!onText) return responses.create({ model: "client-model", ...body });
      const stream = responses.stream({ model: "client-model", ...body });
      const reply = await stream.on("response.output_text.delta", ({ delta }) => onText(delta)).finalResponse();
      if (reply.error) throw Object.assign(new Error(reply.error.message), { error: reply.error });
      return reply;
    },
    read: ({ output, status, usage }) => ({
      text: joined(
        ofType(output, "message").flatMap(({ content }) => content),
        "text",
      ),
      reasoning: joined(
        ofType(output, "reasoning").flatMap(({ summary }) => summary),
        "text",
      ),
      calls: ofType(output, "function_call").map((call) => ({ name: call.name, input: inputOf(call.arguments) })),
      ending: status,
      usage: {
        input: usage?.input_tokens,
        cached: usage?.input_tokens_details.cached_tokens,
        output: usage?.output_tokens,
      },
    }),
    answered(body, { output }) {
      const results = ofType(output, "function_call").map(({ call_id, name }) => ({
        type: "function_call_output",
        call_id,
        output: RESULTS[name],
      }));
      return { ...body, input: [...body.input, ...output, ...orQuestion(results)] };
    },
  },

  AnthropicMessages: {
    requests: {
      plain: { max_tokens: 100, messages: [QUESTION] },
      tools: {
        max_tokens: 4096,
        system: SYSTEM,
        messages: [QUESTION],
        tools: TOOLS.map((tool) => ({ ...tool, input_schema: CITY_SCHEMA })),
        thinking: { type: "enabled", budget_tokens: 2048 },
      },
      image: {
        max_tokens: 100,
        messages: [
          {
            role: "user",
            content: [{ type: "image", source: { type: "base64", media_type: "image/png", data: PNG } }],
          },
        ],
      },
      structured: {
        max_tokens: 100,
        messages: [QUESTION],
        output_config: { format: { type: "json_schema", schema: CITY_SCHEMA } },
      },
      cached: {
        max_tokens: 100,
        system: [{ type: "text", text: SYSTEM, cache_control: { type: "ephemeral" } }],
        messages: [QUESTION],
      },
    },
    endings: { complete: "end_turn", calls: "tool_use", cutOff: "max_tokens" },
    ask({ url, ...options }, body, onText?) {
      const { messages } = new Anthropic({ baseURL: url, apiKey: "client-key", maxRetries: 0, ...options });
      const request = { model: "client-model", ...body };
      return onText ? messages.stream(request).on("text", onText).finalMessage() : messages.create(request);
    },
    read: ({ content, stop_reason, usage }) => ({
      text: joined(ofType(content, "text"), "text"),
      reasoning: joined(ofType(content, "thinking"), "thinking"),
      calls: ofType(content, "tool_use").map(({ name, input }) => ({ name, input })),
      ending: stop_reason,
      usage: {
        input: usage.input_tokens + (usage.cache_read_input_tokens ?? 0) + (usage.cache_creation_input_tokens ?? 0),
        cached: usage.cache_read_input_tokens,
        output: usage.output_tokens,
      },
    }),
    answered(body, { content }) {
      const results = ofType(content, "tool_use").map(({ id, name }) => ({
        type: "tool_result",
        tool_use_id: id,
        content: RESULTS[name],
      }));
      return {
        ...body,
        messages: [
          ...body.messages,
          { role: "assistant", content },
          results.length > 0 ? { role: "user", content: results } : QUESTION,
        ],
      };
    },
  },
};

/** Each way of asking, with the last argument of `ask` for it. */
export const MODES = Object.entries({ plain: undefined, streamed: () => {} });

/** The error that a promise rejects with. */
export const failureOf = (promise) =>
  promise.then(
    (value) => Promise.reject(new Error(`This did not fail: ${JSON.stringify(value)}`)),
    (error) => error,
  );
