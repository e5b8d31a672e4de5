import { randomBytes } from "node:crypto";
import { argumentsOf } from "../neutral/dialogue.js";
import { printJson } from "../neutral/json-text.js";
import type { ChatReply, ReplyEnd, ReplyStart, Usage } from "../neutral/reply.js";
import type { AssistantPart, ToolCallPart } from "../neutral/request.js";
import { type Signature, signatureText } from "../neutral/signature.js";
import type { ResponsesWishes } from "./read-request.js";
import { callSignatureText, ID_MARK } from "./signatures.js";
import { flatName, type ToolForm } from "./tools.js";

export type Status = "in_progress" | "completed" | "incomplete";

export type Item = { id: string } & (
  | { type: "message"; status: Status; role: "assistant"; content: object[] }
  | { type: "reasoning"; summary: object[]; encrypted_content?: string }
  | (Call & { type: "function_call"; name: string; arguments: string })
  | (Call & { type: "custom_tool_call"; name: string; input: string })
  | (Call & { type: "tool_search_call"; execution: "client"; arguments: object })
);

interface Call {
  status: Status;
  call_id: string;
  namespace?: string;
}

const ID_PREFIXES = { text: "msg", reasoning: "rs", function: "fc", custom: "ctc", tool_search: "tsc" };

export function writeReply(reply: ChatReply, wishes: ResponsesWishes): object {
  const items = new ItemWriter(wishes);
  const output = reply.parts.flatMap((part, index) => [
    ...(part.type === "toolCall" && part.signature ? [callSignatureItem(part.signature)] : []),
    items.write(part, items.newId(part), index === reply.parts.length - 1 ? statusOf(reply) : "completed"),
  ]);
  return { ...emptyResponse(reply, wishes), ...endFields(reply), output };
}

export function emptyResponse({ id, model }: ReplyStart, { echo }: ResponsesWishes): object {
  return {
    id: `resp_${id}`,
    object: "response",
    created_at: Math.floor(Date.now() / 1000),
    status: "in_progress",
    error: null,
    incomplete_details: null,
    model,
    output: [],
    instructions: null,
    metadata: {},
    previous_response_id: null,
    store: false,
    tools: [],
    usage: null,
    ...echo,
  };
}

export function statusOf({ reason }: ReplyEnd): Status {
  return reason === "length" || reason === "filtered" ? "incomplete" : "completed";
}

export function endFields(end: ReplyEnd): object {
  const status = statusOf(end);
  const reason = end.reason === "length" ? "max_output_tokens" : "content_filter";
  return { status, incomplete_details: status === "incomplete" ? { reason } : null, usage: writeUsage(end.usage) };
}

function writeUsage({ input, output, cacheRead = 0, cacheWrite = 0, reasoning = 0 }: Usage = { input: 0, output: 0 }) {
  return {
    input_tokens: input,
    input_tokens_details: { cached_tokens: cacheRead, cache_write_tokens: cacheWrite },
    output_tokens: output,
    output_tokens_details: { reasoning_tokens: reasoning },
    total_tokens: input + output,
  };
}

export function callSignatureItem(signature: Signature): Item {
  return { id: newId("rs"), type: "reasoning", summary: [], encrypted_content: callSignatureText(signature) };
}

export function outputText(text: string): object {
  return { type: "output_text", text, annotations: [], logprobs: [] };
}

export function summaryText(text: string): object {
  return { type: "summary_text", text };
}

function newId(prefix: string): string {
  return prefix + ID_MARK + randomBytes(12).toString("hex");
}

/** Writes each part of a reply as an item. */
export class ItemWriter {
  readonly #forms: Map<string, ToolForm>;

  constructor({ toolForms }: ResponsesWishes) {
    this.#forms = new Map(toolForms.map((form) => [flatName(form), form]));
  }

  newId(part: AssistantPart): string {
    return newId(ID_PREFIXES[part.type === "toolCall" ? this.#formOf(part).type : part.type]);
  }

  write(part: AssistantPart, id: string, status: Status): Item {
    if (part.type === "toolCall") return this.#writeCall(part, id, status);
    const { text } = part;
    if (part.type === "text") {
      return { id, type: "message", status, role: "assistant", content: text ? [outputText(text)] : [] };
    }
    const signed = status === "in_progress" ? undefined : { encrypted_content: signatureText(part.signature) };
    return { id, type: "reasoning", summary: text ? [summaryText(text)] : [], ...signed };
  }

  #writeCall(part: ToolCallPart, id: string, status: Status): Item {
    const { type, ...named } = this.#formOf(part);
    const call = { id, status, call_id: part.id };
    switch (type) {
      case "function":
        return { type: "function_call", ...call, ...named, arguments: part.arguments };
      case "custom":
        return { type: "custom_tool_call", ...call, ...named, input: freeTextOf(part) };
      case "tool_search":
        return { type: "tool_search_call", ...call, execution: "client", arguments: argumentsOf(part) };
    }
  }

  #formOf({ name }: ToolCallPart): ToolForm {
    return this.#forms.get(name) ?? { type: "function", name };
  }
}

/** A model may choose another key than `input`, or write no JSON. The tool then gets what there is, and can object. */
function freeTextOf(call: ToolCallPart): string {
  const fields = argumentsOf(call);
  const values = Object.values(fields);
  const text = fields.input ?? (values.length === 1 ? values[0] : undefined);
  if (typeof text === "string") return text;
  return values.length === 0 ? "" : printJson(fields);
}
