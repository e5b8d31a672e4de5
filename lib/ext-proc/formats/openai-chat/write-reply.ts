import { allowance, PART_BYTES } from "../neutral/limits.js";
import type { ChatReply, ReplyEnd, ReplyEvent, Usage } from "../neutral/reply.js";
import type { ToolCallPart } from "../neutral/request.js";
import { signatureText } from "../neutral/signature.js";
import type { ChatWishes } from "./read-request.js";
import { callSignatureField, packReasoning, type SignedReasoning } from "./signatures.js";

export function writeReply({ id, model, parts, reason, usage }: ChatReply, wishes: ChatWishes): object {
  const joined = (type: "text" | "reasoning") => parts.map((part) => (part.type === type ? part.text : "")).join("");
  const calls = parts.filter((part) => part.type === "toolCall");
  const record = new ReasoningRecord();
  for (const part of parts) {
    record.add(part);
    if (part.type === "reasoning" && part.signature) record.add({ type: "signature", signature: part.signature });
  }
  const message = {
    role: "assistant",
    content: joined("text") || (calls.length > 0 ? null : ""),
    refusal: null,
    ...(joined("reasoning") && { reasoning_content: joined("reasoning") }),
    ...record.field(),
    ...callsField(calls, wishes),
  };
  const choices = [{ index: 0, message, logprobs: null, finish_reason: finishReason(reason, wishes) }];
  return { id, object: "chat.completion", created: now(), model, choices, usage: writeUsage(usage) };
}

function callsField(calls: ToolCallPart[], { legacyFunctions }: ChatWishes): object | undefined {
  const [first] = calls;
  if (!first) return undefined;
  // The legacy form holds one call. A model that made more asks again for those that get no result.
  if (legacyFunctions) return { function_call: { name: first.name, arguments: first.arguments } };
  return { tool_calls: calls.map(writeCall) };
}

export function writeCall({ id, name, arguments: text, signature }: Omit<ToolCallPart, "type">): object {
  const signed = callSignatureField(signature && signatureText(signature));
  return { id, type: "function", function: { name, arguments: text }, ...signed };
}

export function finishReason(reason: ReplyEnd["reason"], { legacyFunctions }: ChatWishes): string {
  const toolCalls = legacyFunctions ? "function_call" : "tool_calls";
  return { complete: "stop", toolCalls, length: "length", filtered: "content_filter" }[reason];
}

export function writeUsage({ input, output, cacheRead, cacheWrite, reasoning }: Usage = { input: 0, output: 0 }) {
  return {
    prompt_tokens: input,
    completion_tokens: output,
    total_tokens: input + output,
    prompt_tokens_details: { cached_tokens: cacheRead ?? 0, ...(cacheWrite && { cache_write_tokens: cacheWrite }) },
    completion_tokens_details: { reasoning_tokens: reasoning ?? 0 },
  };
}

export function now(): number {
  return Math.floor(Date.now() / 1000);
}

/** Follows a reply, and gives its `reasoning_signature` at the end. */
export class ReasoningRecord {
  readonly #keep = allowance();
  readonly #signed: SignedReasoning[] = [];
  #hasReasoning = false;
  #open = "";
  #textBefore = 0;
  #callsBefore = 0;

  add(event: ReplyEvent): void {
    if (event.type === "ping") return;
    if (event.type === "reasoning") {
      this.#hasReasoning = true;
      this.#keep(event.text.length);
      this.#open += event.text;
      return;
    }
    if (event.type === "signature") {
      const signature = signatureText(event.signature);
      this.#hasReasoning = true;
      this.#keep(signature.length + PART_BYTES);
      this.#signed.push({ signature, text: this.#open, textBefore: this.#textBefore, callsBefore: this.#callsBefore });
    }
    if (event.type === "text") this.#textBefore += event.text.length;
    if (event.type === "toolCall") this.#callsBefore++;
    this.#open = "";
  }

  field(): object | undefined {
    return this.#hasReasoning ? { reasoning_signature: packReasoning(this.#signed) } : undefined;
  }
}
