// A model's streamed reply, in two formats. Each has 100 events, and states its usage near the end.
export const EVENTS = 100;
export const USAGE = { input: 250, output: 97 };
export const ANTHROPIC_ID = "msg_01XFDUDYJgAACzvn";

const word = (index: number) => ` word${index}`;
const times = (count: number, make: (index: number) => string) => Array.from({ length: count }, (_, at) => make(at));

function openAiEvents() {
  const head = { id: "chatcmpl-9f1c2b7a5d3e4f60", object: "chat.completion.chunk", created: 1_790_000_000, model: "m" };
  const event = (fields) => `data: ${JSON.stringify({ ...head, usage: null, ...fields })}\n\n`;
  const choice = (delta, finish_reason = null) =>
    event({ choices: [{ index: 0, delta, logprobs: null, finish_reason }] });
  const { input, output } = USAGE;
  return [
    choice({ role: "assistant", content: "" }),
    ...times(EVENTS - 4, (index) => choice({ content: word(index) })),
    choice({}, "stop"),
    event({ choices: [], usage: { prompt_tokens: input, completion_tokens: output, total_tokens: input + output } }),
    "data: [DONE]\n\n",
  ];
}

function anthropicEvents() {
  const event = (type: string, fields = {}) => `event: ${type}\ndata: ${JSON.stringify({ type, ...fields })}\n\n`;
  const usage = { input_tokens: USAGE.input, output_tokens: 1 };
  const message = { id: ANTHROPIC_ID, type: "message", role: "assistant", model: "m", content: [], usage };
  return [
    event("message_start", { message }),
    event("content_block_start", { index: 0, content_block: { type: "text", text: "" } }),
    ...times(EVENTS - 5, (at) =>
      event("content_block_delta", { index: 0, delta: { type: "text_delta", text: word(at) } }),
    ),
    event("content_block_stop", { index: 0 }),
    event("message_delta", { delta: { stop_reason: "end_turn" }, usage: { output_tokens: USAGE.output } }),
    event("message_stop"),
  ];
}

/** By the path that a server is asked at. */
export const STREAMS = { "/v1/chat/completions": openAiEvents(), "/v1/messages": anthropicEvents() };
