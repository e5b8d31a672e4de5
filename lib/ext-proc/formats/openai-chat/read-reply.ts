import { isObject } from "../../../../schemas/admission/json.js";
import { defined, Fields } from "../neutral/fields.js";
import { parseJson, printJson } from "../neutral/json-text.js";
import type { ReplyEnd, ReplyEvent, StreamReader, Usage } from "../neutral/reply.js";
import { readEvents } from "../neutral/server-sent-events.js";
import { lateError } from "./errors.js";
import { type CallPiece, PartQueue } from "./part-queue.js";
import { callSignatureOf, ISSUER } from "./signatures.js";

/** The finish reasons of OpenRouter, vLLM and DeepSeek for a reply that broke off. */
const FAILURES = ["error", "abort", "insufficient_system_resource"];
const CUT_OFF = ["length", "max_tokens", "model_length"];

export function readReply(body: unknown): ReplyEvent[] {
  const [reader, fields] = [new ChunkReader("message"), new Fields(body)];
  const events = reader.read(fields, body);
  if (events.at(-1)?.type === "error") return events;
  return reader.hasStarted ? [...events, ...reader.end()] : fields.missing("choices");
}

export function readStream(): StreamReader {
  const reader = new ChunkReader("delta");
  let isOver = false;
  function onData(data: string): ReplyEvent[] {
    if (isOver || data.trim() === "") return [];
    if (data.trim() === "[DONE]") {
      isOver = true;
      return reader.hasStarted ? reader.end() : [];
    }
    const chunk = parseJson(data, "an event");
    const events = reader.read(new Fields(chunk), chunk);
    isOver = events.at(-1)?.type === "error";
    // The client's connection must not look idle while a part waits for its turn.
    return events.length === 0 && reader.isHolding ? [{ type: "ping" }] : events;
  }
  // The usage comes after the finish reason, so the reply ends only with `[DONE]` or with the body.
  return readEvents({ onData, onEnd: () => (!isOver && reader.finishReason ? reader.end() : []) });
}

/** Reads the chunks of a stream, or a plain reply as one chunk. */
class ChunkReader {
  hasStarted = false;
  finishReason = "";
  readonly #queue = new PartQueue();
  #hasRefused = false;
  #usage?: Usage;

  constructor(readonly messageKey: "message" | "delta") {}

  get isHolding(): boolean {
    return this.#queue.hasCalls && !this.finishReason;
  }

  read(chunk: Fields, raw: unknown): ReplyEvent[] {
    if (chunk.any("error") || chunk.any("object") === "error") return [{ type: "error", error: lateError(raw) }];
    const [choice] = chunk.objects("choices");
    this.#usage = readUsage(chunk.any("usage") ?? choice?.any("usage"), this.#usage);
    // Azure's first chunk has no choice, id or model.
    if (!choice) return [];
    const events: ReplyEvent[] = [];
    if (!this.hasStarted) events.push({ type: "start", id: textIn(chunk, "id"), model: textIn(chunk, "model") });
    this.hasStarted = true;
    const message = choice.object(this.messageKey);
    if (message) this.#readMessage(message);
    this.finishReason = textIn(choice, "finish_reason") || this.finishReason;
    const all = [...events, ...this.#queue.take(false)];
    if (!choice.any("error") && !FAILURES.includes(this.finishReason)) return all;
    return [...all, { type: "error", error: lateError({ error: choice.any("error") }) }];
  }

  end(): ReplyEvent[] {
    return [...this.#queue.take(true), defined({ type: "end", reason: this.#reason(), usage: this.#usage })];
  }

  /** Many servers say `stop` after a call. */
  #reason(): ReplyEnd["reason"] {
    if (CUT_OFF.includes(this.finishReason)) return "length";
    if (this.finishReason === "content_filter" || this.#hasRefused) return "filtered";
    return this.#queue.hasCalls ? "toolCalls" : "complete";
  }

  #readMessage(message: Fields): void {
    // vLLM sends the same text under both names.
    this.#addText("reasoning", textIn(message, "reasoning_content") || textIn(message, "reasoning"));
    const value = textIn(message, "reasoning_signature");
    if (value) this.#queue.add({ type: "signature", signature: { issuer: ISSUER, value } });
    const content = message.any("content");
    if (Array.isArray(content)) this.#readParts(message.objects("content"), "text");
    // Cloudflare gives structured output already parsed.
    else this.#addText("text", isObject(content) ? printJson(content) : message.text("content"));
    this.#addText("text", textIn(message, "refusal"));
    this.#hasRefused ||= textIn(message, "refusal") !== "";
    for (const call of message.objects("tool_calls"))
      this.#queue.addPiece(readPiece(call), this.messageKey === "message");
  }

  /** Mistral's content is a list, with the reasoning as a list inside it. */
  #readParts(parts: Fields[], type: "text" | "reasoning"): void {
    for (const part of parts) {
      if (Array.isArray(part.any("thinking"))) this.#readParts(part.objects("thinking"), "reasoning");
      this.#addText(type, textIn(part, "text"));
    }
  }

  #addText(type: "text" | "reasoning", text: string | undefined): void {
    if (text) this.#queue.add({ type, text });
  }
}

function readPiece(call: Fields): CallPiece {
  const invocation = call.object("function");
  const value = invocation?.any("arguments") ?? "";
  return {
    index: call.number("index"),
    id: textIn(call, "id"),
    name: invocation?.text("name") ?? "",
    text: typeof value === "string" ? value : printJson(value),
    signature: callSignatureOf(call),
  };
}

/** A count that a later chunk lacks keeps its value. Counts are totals, and are never added up. */
function readUsage(usage: unknown, before: Usage | undefined): Usage | undefined {
  if (!isObject(usage)) return before;
  const count = (owner: unknown, key: string) => {
    const value = isObject(owner) ? owner[key] : undefined;
    return typeof value === "number" ? value : undefined;
  };
  const { prompt_tokens_details: inputs, completion_tokens_details: outputs } = usage;
  const input = count(usage, "prompt_tokens") ?? before?.input ?? 0;
  const stated = count(usage, "completion_tokens") ?? before?.output ?? 0;
  // Gemini and xAI count reasoning only in the total.
  const unstated = input > 0 ? Math.max(0, (count(usage, "total_tokens") ?? 0) - input - stated) : 0;
  return defined({
    input,
    output: stated + unstated,
    cacheRead: count(inputs, "cached_tokens") ?? count(usage, "prompt_cache_hit_tokens") ?? before?.cacheRead,
    cacheWrite: count(inputs, "cache_write_tokens") ?? before?.cacheWrite,
    reasoning: count(outputs, "reasoning_tokens") ?? (unstated || before?.reasoning),
  });
}

/** For a field that some servers fill with another type, and that a reply can do without. */
function textIn(fields: Fields, key: string): string {
  const value = fields.any(key);
  return typeof value === "string" ? value : "";
}
