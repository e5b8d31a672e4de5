import { effort, name, openaiChat } from "./openai-chat.js";
import {
  anyObject,
  anything,
  boolean,
  closed,
  integer,
  list,
  matching,
  notBlank,
  nullable,
  oneOf,
  refuseIf,
  string,
  stringOr,
  tagged,
} from "./rules.js";
import { newId, piecesOf, serverSentEvent, TOKENS } from "./scripted-model.js";

const status = oneOf("in_progress", "completed", "incomplete");
const id = (prefix) => matching(new RegExp(`^${prefix}[\\w-]{0,60}$`));
const callId = matching(/^.{1,64}$/s);
const part = tagged("type", {
  input_text: closed({ text: string }),
  input_image: closed({ image_url: string }, { detail: string }),
  output_text: closed({ text: string }, { annotations: list(anyObject), logprobs: list(anyObject), parsed: anything }),
});
const item = tagged(
  "type",
  {
    message: closed(
      { role: oneOf("user", "assistant", "system", "developer"), content: stringOr(list(part)) },
      { id: id("msg"), status },
    ),
    reasoning: closed(
      { summary: list(closed({ type: oneOf("summary_text"), text: string })) },
      { id: id("rs"), encrypted_content: nullable(string), content: nullable(list(anything, 0, 0)) },
    ),
    function_call: closed(
      { call_id: callId, name, arguments: string },
      { id: id("fc"), status, parsed_arguments: anything },
    ),
    function_call_output: closed({ call_id: callId, output: stringOr(list(part)) }),
  },
  "message",
);
const tool = closed({ type: oneOf("function"), name }, { description: string, parameters: anyObject, strict: boolean });
const request = closed(
  { model: notBlank, input: stringOr(list(item, 1)) },
  {
    instructions: string,
    stream: boolean,
    store: boolean,
    include: list(oneOf("reasoning.encrypted_content")),
    max_output_tokens: integer(16),
    reasoning: closed({}, { effort, summary: oneOf("auto", "concise", "detailed") }),
    text: closed({ format: anyObject }),
    tools: list(tool),
  },
);

/** As much of OpenAI's Responses API as a stateless tool conversation needs. No request is converted to it. */
export const openaiResponses = {
  streamType: openaiChat.streamType,
  error: openaiChat.error,

  read({ json, sign }) {
    request(json);
    const items = Array.isArray(json.input) ? json.input : [];
    const [reasonings, calls, outputs] = ["reasoning", "function_call", "function_call_output"].map((type) =>
      items.filter((each) => each.type === type),
    );
    for (const { id, encrypted_content } of reasonings) {
      refuseIf(
        !encrypted_content,
        `Item with id '${id}' not found. Items are not persisted when \`store\` is set to false.`,
        404,
      );
      refuseIf(encrypted_content !== sign(id), `The encrypted content for item ${id} could not be verified.`);
    }
    const partner = (others, { call_id }) => others.find((other) => other.call_id === call_id);
    refuseIf(
      calls.some((call) => !partner(outputs, call)),
      "No tool output found for function call.",
    );
    refuseIf(
      outputs.some((output) => !partner(calls, output)),
      "No tool call found for function call output.",
    );
    const results = outputs.map((output) => {
      const call = partner(calls, output);
      return { call: { name: call.name, input: JSON.parse(call.arguments) }, text: output.output };
    });
    return {
      tools: (json.tools ?? []).map((each) => each.name),
      results,
      wantsJson: "text" in json,
      thinks: "reasoning" in json,
    };
  },

  reply({ reasoning, text, calls }, { model, sign }) {
    const id = newId("rs_");
    const content = [{ type: "output_text", text, annotations: [], logprobs: [] }];
    const output = [
      ...(reasoning
        ? [{ type: "reasoning", id, summary: [{ type: "summary_text", text: reasoning }], encrypted_content: sign(id) }]
        : []),
      { type: "message", id: newId("msg_"), status: "completed", role: "assistant", content },
      ...calls.map(({ name, input }) => ({
        type: "function_call",
        id: newId("fc_"),
        status: "completed",
        call_id: newId("call_"),
        name,
        arguments: JSON.stringify(input),
      })),
    ];
    const usage = {
      input_tokens: TOKENS.input,
      input_tokens_details: { cached_tokens: TOKENS.cached },
      output_tokens: TOKENS.output,
      output_tokens_details: { reasoning_tokens: TOKENS.reasoning },
      total_tokens: TOKENS.input + TOKENS.output,
    };
    return {
      id: newId("resp_"),
      object: "response",
      created_at: 1_700_000_000,
      status: "completed",
      model,
      output,
      usage,
    };
  },

  stream(turn, call) {
    const response = this.reply(turn, call);
    return [
      { type: "response.created", response: { ...response, status: "in_progress", output: [], usage: null } },
      ...response.output.flatMap((item, output_index) => itemEvents(item).map((event) => ({ ...event, output_index }))),
      { type: "response.completed", response },
    ].map((event, sequence_number) => serverSentEvent({ ...event, sequence_number }, event.type));
  },
};

function itemEvents(item) {
  const done = { type: "response.output_item.done", item };
  if (item.type !== "message") return [{ type: "response.output_item.added", item }, done];
  const [[part], place] = [item.content, { item_id: item.id, content_index: 0 }];
  return [
    { type: "response.output_item.added", item: { ...item, status: "in_progress", content: [] } },
    { type: "response.content_part.added", ...place, part: { ...part, text: "" } },
    ...piecesOf(part.text).map((delta) => ({ type: "response.output_text.delta", ...place, delta })),
    done,
  ];
}
