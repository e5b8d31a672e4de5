// A server's reply, plain or as a stream. A plain reply is read as a `message_start` that already holds everything.
import { fieldOf, valueAt } from "../../../../schemas/admission/json.js";
import { Fields, FormatError } from "../neutral/fields.js";
import { parseJson, printJson } from "../neutral/json-text.js";
import type { ReplyEnd, ReplyEvent, StreamReader, Usage } from "../neutral/reply.js";
import { readEvents } from "../neutral/server-sent-events.js";
import { readLateError } from "./errors.js";
import { FORMAT_NAME } from "./wire.js";

const CUT_SHORT = new Map<unknown, ReplyEnd["reason"]>([
  ["max_tokens", "length"],
  ["model_context_window_exceeded", "length"],
  ["refusal", "filtered"],
]);

const SCHEMA_FAILURE = {
  status: 502,
  code: "schema_enforcement_failed",
  message: "The model's output does not match the schema. Discard it, and do not run its tool calls.",
};

export function readReply(body: unknown): ReplyEvent[] {
  const message = new Fields(body);
  if (message.any("error")) return [{ type: "error", error: readLateError(body) }];
  if (!message.list("content") && !message.text("stop_reason")) message.missing("content");
  const reader = new MessageReader();
  return [...reader.start(message), ...reader.stop()];
}

export function readStream(): StreamReader {
  const reader = new MessageReader();
  return readEvents({
    onData: (data) => reader.read(data.trim()),
    // Some servers and proxies leave out `message_stop`.
    onEnd: () => reader.stopIfComplete(),
  });
}

interface OpenBlock {
  type: unknown;
  index: unknown;
  signature?: string;
  /** A call's arguments if no delta brings any. */
  input?: string;
}

class MessageReader {
  #state: "new" | "started" | "over" = "new";
  #block: OpenBlock | undefined;
  #hasCalls = false;
  #stopReason: string | undefined;
  #stopSequence: string | undefined;
  /** As Anthropic counts, so `input` leaves out the cache. */
  #counts: Partial<Usage> = {};

  read(data: string): ReplyEvent[] {
    if (this.#state === "over" || !data || data === "[DONE]") return [];
    const json = parseJson(data, "an event");
    const event = new Fields(json, "event");
    const type = event.any("error") ? "error" : event.any("type");
    if (type === "ping") return [{ type: "ping" }];
    if (type === "message_start") return this.start(event.object("message") ?? event.missing("message"));
    if (type === "error") {
      this.#state = "over";
      return [{ type: "error", error: readLateError(json) }];
    }
    const isNew = this.#state === "new";
    const events = this.#readWithinMessage(type, event);
    if (isNew && events.length > 0) throw new FormatError("the stream", "does not begin with message_start");
    return events;
  }

  start(message: Fields): ReplyEvent[] {
    if (this.#state !== "new") throw new FormatError("the stream", "has a second message_start");
    this.#state = "started";
    this.#note(message, message.any("usage"));
    const [id = "", model = ""] = [message.text("id"), message.text("model")];
    const blocks = message.objects("content").flatMap((block) => [...this.#open(block), ...this.#close()]);
    return [{ type: "start", id, model, ...this.#usage() }, ...blocks];
  }

  stopIfComplete(): ReplyEvent[] {
    return this.#state === "started" && this.#stopReason ? this.stop() : [];
  }

  stop(): ReplyEvent[] {
    this.#state = "over";
    if (this.#stopReason === SCHEMA_FAILURE.code) return [{ type: "error", error: SCHEMA_FAILURE }];
    const reason = CUT_SHORT.get(this.#stopReason) ?? (this.#hasCalls ? "toolCalls" : "complete");
    const stopSequence = this.#stopSequence;
    return [...this.#close(), { type: "end", reason, ...(stopSequence && { stopSequence }), ...this.#usage() }];
  }

  #readWithinMessage(type: unknown, event: Fields): ReplyEvent[] {
    const index = event.any("index");
    switch (type) {
      case "content_block_start":
        return [
          ...this.#close(),
          ...this.#open(event.object("content_block") ?? event.missing("content_block"), index),
        ];
      case "content_block_delta":
        return this.#add(event.object("delta") ?? event.missing("delta"), index);
      case "content_block_stop":
        return index === this.#block?.index ? this.#close() : [];
      case "message_delta":
        this.#note(event.object("delta"), event.any("usage"));
        return [];
      case "message_stop":
        return this.stop();
      default:
        return [];
    }
  }

  #open(block: Fields, index?: unknown): ReplyEvent[] {
    const type = block.any("type");
    this.#block = { type, index };
    switch (type) {
      case "text":
        return textEvents("text", block.text("text"));
      case "thinking":
        this.#block.signature = block.text("signature");
        return textEvents("reasoning", block.text("thinking"));
      case "redacted_thinking":
        this.#block.signature = block.text("data");
        return [];
      case "tool_use":
        this.#hasCalls = true;
        this.#block.input = printJson(block.any("input") ?? {});
        return [{ type: "toolCall", id: block.text("id") ?? "", name: block.text("name") ?? block.missing("name") }];
      default:
        return [];
    }
  }

  #add(delta: Fields, index: unknown): ReplyEvent[] {
    const block = this.#block;
    switch (delta.any("type")) {
      case "text_delta":
        return textEvents("text", delta.text("text"));
      case "thinking_delta":
        return textEvents("reasoning", delta.text("thinking"));
      case "signature_delta":
        if (block?.type === "thinking") block.signature = delta.text("signature") || block.signature;
        return [];
      case "input_json_delta": {
        const text = delta.text("partial_json");
        if (!text) return [];
        if (!block || index !== block.index) return delta.fail("partial_json", "belongs to a block that is not open");
        if (block.type !== "tool_use" || (block.input && !text.trim())) return [];
        block.input = undefined;
        return [{ type: "toolArguments", text }];
      }
      default:
        return [];
    }
  }

  #close(): ReplyEvent[] {
    const { type, input, signature: value } = this.#block ?? {};
    this.#block = undefined;
    if (input) return [{ type: "toolArguments", text: input }];
    if (!value) return [];
    const signature = { issuer: FORMAT_NAME, value, ...(type === "redacted_thinking" && { redacted: true }) };
    return [{ type: "signature", signature }];
  }

  /** The counts are running totals, so each replaces the one before. */
  #note(ending: Fields | undefined, usage: unknown): void {
    this.#stopReason = ending?.text("stop_reason") ?? this.#stopReason;
    this.#stopSequence = ending?.text("stop_sequence") ?? this.#stopSequence;
    for (const [name, count] of [
      ["input", fieldOf(usage, "input_tokens")],
      ["output", fieldOf(usage, "output_tokens")],
      ["cacheRead", fieldOf(usage, "cache_read_input_tokens")],
      ["cacheWrite", fieldOf(usage, "cache_creation_input_tokens")],
      ["reasoning", valueAt(usage, "output_tokens_details", "thinking_tokens")],
    ] as const) {
      if (typeof count === "number" && count >= 0) this.#counts[name] = count;
    }
  }

  #usage(): { usage?: Usage } {
    if (Object.keys(this.#counts).length === 0) return {};
    const { input = 0, output = 0, cacheRead = 0, cacheWrite = 0 } = this.#counts;
    return { usage: { ...this.#counts, input: input + cacheRead + cacheWrite, output } };
  }
}

function textEvents(type: "text" | "reasoning", text: string | undefined): ReplyEvent[] {
  return text ? [{ type, text }] : [];
}
