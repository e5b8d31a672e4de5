import { allowance, PART_BYTES } from "../neutral/limits.js";
import { addToParts, type GatewayError, type ReplyEnd, type ReplyEvent, type ReplyStart } from "../neutral/reply.js";
import type { AssistantPart } from "../neutral/request.js";
import { eventText } from "../neutral/server-sent-events.js";
import type { Signature } from "../neutral/signature.js";
import type { ResponsesWishes } from "./read-request.js";
import {
  callSignatureItem,
  emptyResponse,
  endFields,
  type Item,
  ItemWriter,
  outputText,
  type Status,
  statusOf,
  summaryText,
} from "./write-reply.js";

const PING = ": ping\n\n";

export function writeStream(wishes: ResponsesWishes): (event: ReplyEvent) => string {
  const writer = new StreamWriter(wishes);
  return (event) => writer.write(event);
}

/** Keeps the whole reply, as the last event repeats it. */
class StreamWriter {
  readonly #keep = allowance();
  readonly #items: ItemWriter;
  readonly #output: Item[] = [];
  #response?: object;
  #open?: { part: AssistantPart; item: Item };
  #sequence = 0;
  #text = "";

  constructor(readonly wishes: ResponsesWishes) {
    this.#items = new ItemWriter(wishes);
  }

  write(event: ReplyEvent): string {
    if (event.type === "ping") this.#text += PING;
    else if (event.type === "start") this.#start(event);
    else if (event.type === "end") this.#end(event);
    else if (event.type === "error") this.#fail(event.error);
    else if (event.type === "toolCall") this.#beginCall(event);
    else if (event.type === "signature") this.#sign(event.signature);
    else this.#extend(event);
    const text = this.#text;
    this.#text = "";
    return text;
  }

  #start(start: ReplyStart): void {
    this.#response = emptyResponse(start, this.wishes);
    this.#send("response.created", { response: this.#response });
    this.#send("response.in_progress", { response: this.#response });
  }

  #end(end: ReplyEnd): void {
    this.#close(statusOf(end));
    this.#send(`response.${statusOf(end)}`, {
      response: { ...this.#response, ...endFields(end), output: this.#output },
    });
  }

  /**
   * The official SDKs throw only for an event that has the key `error`, and Codex reads `response.failed`. The open
   * item is never marked as done, since Codex would run a call that was cut off.
   */
  #fail({ status, code, message }: GatewayError): void {
    if (!this.#response) this.#start({ id: "failed", model: "" });
    const error = { code: status === 429 ? "rate_limit_exceeded" : "server_error", message };
    this.#send("error", { code, message, param: null, error: { type: error.code, code, message, param: null } });
    this.#send("response.failed", { response: { ...this.#response, status: "failed", error, output: this.#output } });
  }

  #beginCall(call: ReplyEvent & { type: "toolCall" }): void {
    this.#keep(call.id.length + call.name.length + (call.signature ? call.signature.value.length + PART_BYTES : 0));
    this.#close("completed");
    if (call.signature) {
      const item = callSignatureItem(call.signature);
      this.#sendItem("added", item);
      this.#finishItem(item);
    }
    this.#begin({ ...call, arguments: "" });
  }

  #sign(signature: Signature): void {
    this.#keep(signature.value.length);
    const { part } = this.#open?.part.type === "reasoning" ? this.#open : this.#begin({ type: "reasoning", text: "" });
    addToParts([part], { type: "signature", signature });
    this.#close("completed");
  }

  #extend(event: Extract<ReplyEvent, { text: string }>): void {
    const { type, text: delta } = event;
    this.#keep(delta.length);
    if (type !== "toolArguments" && this.#open?.part.type !== type) {
      this.#begin({ type, text: "" });
      if (type === "text") this.#sendInItem("content_part.added", { content_index: 0, part: outputText("") });
      else this.#sendInItem("reasoning_summary_part.added", { summary_index: 0, part: summaryText("") });
    }
    if (!this.#open) return;
    addToParts([this.#open.part], event);
    if (type === "text") this.#sendInItem("output_text.delta", { content_index: 0, delta, logprobs: [] });
    else if (type === "reasoning") this.#sendInItem("reasoning_summary_text.delta", { summary_index: 0, delta });
    else if (this.#open.item.type === "function_call") this.#sendInItem("function_call_arguments.delta", { delta });
    // The input of any other call is known only once its JSON is whole.
    else this.#text += PING;
  }

  #begin(part: AssistantPart): { part: AssistantPart } {
    this.#keep(PART_BYTES);
    this.#close("completed");
    this.#open = { part, item: this.#items.write(part, this.#items.newId(part), "in_progress") };
    this.#sendItem("added", this.#open.item);
    return this.#open;
  }

  #close(status: Status): void {
    if (!this.#open) return;
    const { part } = this.#open;
    const item = this.#items.write(part, this.#open.item.id, status);
    if (part.type === "text") {
      this.#sendInItem("output_text.done", { content_index: 0, text: part.text, logprobs: [] });
      this.#sendInItem("content_part.done", { content_index: 0, part: outputText(part.text) });
    } else if (part.type === "reasoning" && part.text) {
      this.#sendInItem("reasoning_summary_text.done", { summary_index: 0, text: part.text });
      this.#sendInItem("reasoning_summary_part.done", { summary_index: 0, part: summaryText(part.text) });
    } else if (item.type === "function_call") {
      this.#sendInItem("function_call_arguments.done", { name: item.name, arguments: item.arguments });
    } else if (item.type === "custom_tool_call") {
      this.#sendInItem("custom_tool_call_input.delta", { delta: item.input });
      this.#sendInItem("custom_tool_call_input.done", { input: item.input });
    }
    this.#finishItem(item);
    this.#open = undefined;
  }

  #finishItem(item: Item): void {
    this.#sendItem("done", item);
    this.#output.push(item);
  }

  #sendItem(stage: "added" | "done", item: Item): void {
    this.#send(`response.output_item.${stage}`, { output_index: this.#output.length, item });
  }

  #sendInItem(name: string, fields: object): void {
    this.#send(`response.${name}`, { item_id: this.#open?.item.id, output_index: this.#output.length, ...fields });
  }

  #send(type: string, fields: object): void {
    this.#text += eventText({ type, sequence_number: this.#sequence++, ...fields }, type);
  }
}
