// A reply for a client, plain or as a stream.

import { argumentsOf } from "../neutral/dialogue.js";
import {
  addToParts,
  type ChatReply,
  type ReplyEnd,
  type ReplyEvent,
  type ReplyStart,
  type Usage,
} from "../neutral/reply.js";
import type { AssistantPart, ToolCallPart } from "../neutral/request.js";
import { eventText } from "../neutral/server-sent-events.js";
import { type Signature, signatureText } from "../neutral/signature.js";
import { errorBody } from "./errors.js";
import { eventsOf, shownReasoning, type Wishes } from "./shown-reasoning.js";
import { type Block, writeCallId, writeCallSignature } from "./wire.js";

type Call = Omit<ToolCallPart, "arguments">;

const STOP_REASONS: Record<ReplyEnd["reason"], string> = {
  complete: "end_turn",
  toolCalls: "tool_use",
  length: "max_tokens",
  filtered: "refusal",
};

export function writeReply(reply: ChatReply, wishes: Wishes): object {
  const parts: AssistantPart[] = [];
  for (const event of reply.parts.flatMap(eventsOf).flatMap(shownReasoning(wishes))) addToParts(parts, event);
  let needsMark = wishes.thinking === "manual";
  const content = parts.flatMap((part): Block[] => {
    if (part.type === "text") return [textBlock(part.text)];
    const blocks =
      part.type === "reasoning"
        ? [thinkingBlock(part.text, part.signature)]
        : [...blocksBefore(part, needsMark), toolUseBlock(part, argumentsOf(part))];
    needsMark = false;
    return blocks;
  });
  return { ...messageOf(reply), content, ...stopOf(reply) };
}

export function writeStream(wishes: Wishes): (event: ReplyEvent) => string {
  const [shown, writer] = [shownReasoning(wishes), new StreamWriter(wishes)];
  return (event) =>
    shown(event)
      .map((each) => writer.write(each))
      .join("");
}

class StreamWriter {
  #index = -1;
  #openType: string | undefined;
  #needsMark: boolean;
  #earlyUsage: Usage | undefined;

  constructor({ thinking }: Wishes) {
    this.#needsMark = thinking === "manual";
  }

  write(event: ReplyEvent): string {
    switch (event.type) {
      case "start":
        this.#earlyUsage = event.usage;
        return named("message_start", { message: messageOf(event) });
      case "text":
        return this.#goOn(textBlock("")) + this.#delta({ type: "text_delta", text: event.text });
      case "reasoning":
        return this.#goOnThinking() + this.#delta({ type: "thinking_delta", thinking: event.text });
      case "signature":
        if (this.#openType === "thinking" || !event.signature.redacted) {
          return this.#goOnThinking() + this.#close(event.signature);
        }
        return this.#open(thinkingBlock("", event.signature));
      case "toolCall":
        return [...blocksBefore(event, this.#needsMark), toolUseBlock(event, {})]
          .map((block) => this.#open(block))
          .join("");
      case "toolArguments":
        return this.#delta({ type: "input_json_delta", partial_json: event.text });
      case "ping":
        return named("ping");
      case "end": {
        const ending = { delta: stopOf(event), usage: usageOf(event.usage ?? this.#earlyUsage) };
        return this.#close() + named("message_delta", ending) + named("message_stop");
      }
      case "error":
        return eventText(errorBody(event.error), "error");
    }
  }

  #goOnThinking(): string {
    return this.#goOn({ type: "thinking", thinking: "", signature: "" });
  }

  #goOn(block: Block): string {
    return this.#openType === block.type ? "" : this.#open(block);
  }

  #open(block: Block): string {
    const closing = this.#close();
    this.#openType = block.type;
    if (block.type !== "text") this.#needsMark = false;
    return closing + named("content_block_start", { index: ++this.#index, content_block: block });
  }

  #delta(delta: Block): string {
    return named("content_block_delta", { index: this.#index, delta });
  }

  #close(signature?: Signature): string {
    if (!this.#openType) return "";
    const isThinking = this.#openType === "thinking";
    this.#openType = undefined;
    const signing = isThinking ? this.#delta({ type: "signature_delta", signature: signatureText(signature) }) : "";
    return signing + named("content_block_stop", { index: this.#index });
  }
}

function named(type: string, fields?: object): string {
  return eventText({ type, ...fields }, type);
}

function textBlock(text: string): Block {
  return { type: "text", text };
}

function thinkingBlock(text: string, signature?: Signature): Block {
  if (signature?.redacted && !text) return { type: "redacted_thinking", data: signatureText(signature) };
  return { type: "thinking", thinking: text, signature: signatureText(signature) };
}

function toolUseBlock({ id, name }: Call, input: object): Block {
  return { type: "tool_use", id: writeCallId(id), name, input };
}

/**
 * A block carries the call's signature. Under manual thinking, a reply with a call needs at least the mark: Anthropic
 * refuses a call without thinking, and the mark is what has the gateway mend a request on its way there.
 */
function blocksBefore({ id, signature }: Call, needsMark: boolean): Block[] {
  if (signature) return [{ type: "redacted_thinking", data: writeCallSignature(id, signature) }];
  return needsMark ? [{ type: "redacted_thinking", data: signatureText() }] : [];
}

function messageOf({ id, model, usage }: ReplyStart): object {
  const unfinished = { content: [], stop_reason: null, stop_sequence: null, stop_details: null };
  return { id, type: "message", role: "assistant", model, ...unfinished, usage: usageOf(usage) };
}

function stopOf({ reason, stopSequence }: ReplyEnd): object {
  const sequence = (reason === "complete" && stopSequence) || null;
  return {
    stop_reason: sequence ? "stop_sequence" : STOP_REASONS[reason],
    stop_sequence: sequence,
    stop_details: null,
  };
}

function usageOf({ input, output, cacheRead = 0, cacheWrite = 0, reasoning }: Usage = { input: 0, output: 0 }): object {
  return {
    input_tokens: Math.max(0, input - cacheRead - cacheWrite),
    cache_creation_input_tokens: cacheWrite,
    cache_read_input_tokens: cacheRead,
    output_tokens: output,
    ...(reasoning !== undefined && { output_tokens_details: { thinking_tokens: reasoning } }),
  };
}
