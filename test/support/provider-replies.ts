const VECTOR = [0.25, 0.5];

/** Every reply reports these token counts. */
export const USAGE = { input: 7, output: 3 };

const chatUsage = { prompt_tokens: USAGE.input, completion_tokens: USAGE.output, total_tokens: 10 };
const usage = { input_tokens: USAGE.input, output_tokens: USAGE.output };
const usageMetadata = { promptTokenCount: USAGE.input, candidatesTokenCount: USAGE.output, totalTokenCount: 10 };

const openai = {
  "chat/completions"({ model, json, pieces }) {
    const head = { id: "chatcmpl-1", created: 1, model };
    if (!json.stream) {
      const message = { role: "assistant", content: pieces.join("") };
      const choices = [{ index: 0, message, finish_reason: "stop" }];
      return { ...head, object: "chat.completion", choices, usage: chatUsage };
    }
    const chunk = (fields) => ({ ...head, object: "chat.completion.chunk", ...fields });
    return [
      ...pieces.map((content) => chunk({ choices: [{ index: 0, delta: { content }, finish_reason: null }] })),
      chunk({ choices: [{ index: 0, delta: {}, finish_reason: "stop" }] }),
      ...(json.stream_options?.include_usage ? [chunk({ choices: [], usage: chatUsage })] : []),
      "[DONE]",
    ];
  },
  completions: ({ model, pieces }) => ({
    object: "text_completion",
    model,
    choices: [{ index: 0, text: pieces.join(""), finish_reason: "stop" }],
    usage: chatUsage,
  }),
  embeddings({ model, json }) {
    const base64 = Buffer.from(new Float32Array(VECTOR).buffer).toString("base64");
    const embedding = json.encoding_format === "base64" ? base64 : VECTOR;
    const data = [{ object: "embedding", index: 0, embedding }];
    return { object: "list", model, data, usage: { prompt_tokens: USAGE.input, total_tokens: USAGE.input } };
  },
  responses({ model, json, pieces }) {
    const output = [{ type: "message", role: "assistant", content: [{ type: "output_text", text: pieces.join("") }] }];
    const response = { id: "resp_1", object: "response", status: "completed", model, output, usage };
    if (!json.stream) return response;
    return [
      ...pieces.map((delta) => ({ type: "response.output_text.delta", delta })),
      { type: "response.completed", response },
    ];
  },
  "responses/input_tokens": () => ({ object: "response.input_tokens", input_tokens: USAGE.input }),
  models: () => ({ object: "list", data: [{ id: "listed-model", object: "model" }] }),
};

const anthropic = {
  messages({ model, json, pieces }) {
    const message = { id: "msg_1", type: "message", role: "assistant", model, stop_reason: "end_turn", usage };
    if (!json.stream) return { ...message, content: [{ type: "text", text: pieces.join("") }] };
    const start = { ...message, content: [], stop_reason: null, usage: { ...usage, output_tokens: 1 } };
    return [
      { type: "message_start", message: start },
      { type: "content_block_start", index: 0, content_block: { type: "text", text: "" } },
      ...pieces.map((text) => ({ type: "content_block_delta", index: 0, delta: { type: "text_delta", text } })),
      { type: "content_block_stop", index: 0 },
      { type: "message_delta", delta: { stop_reason: "end_turn" }, usage: { output_tokens: USAGE.output } },
      { type: "message_stop" },
    ];
  },
  "messages/count_tokens": () => ({ input_tokens: USAGE.input }),
  models: () => ({ data: [{ id: "listed-model", type: "model" }], has_more: false }),
};

const content = (text, modelVersion) => ({
  candidates: [{ content: { role: "model", parts: [{ text }] } }],
  modelVersion,
  usageMetadata,
});

const google = {
  generateContent: ({ model, pieces }) => content(pieces.join(""), model),
  streamGenerateContent: ({ model, pieces }) => pieces.map((text) => content(text, model)),
  countTokens: () => ({ totalTokens: USAGE.input }),
  computeTokens: () => ({ tokensInfo: [] }),
  embedContent: () => ({ embedding: { values: VECTOR } }),
  batchEmbedContents: ({ json }) => ({ embeddings: json.requests.map(() => ({ values: VECTOR })) }),
  predict: () => ({ predictions: [{ embeddings: { values: VECTOR } }] }),
  models: () => ({ models: [{ name: "models/listed-model" }] }),
};

/** The reply to each call, by format. An array is the events of a stream. */
export const REPLIES = { openai, anthropic, google };
