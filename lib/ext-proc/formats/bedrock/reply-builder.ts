import { isObject } from "../../../../schemas/admission/json.js";
import { type Fields, FormatError } from "../neutral/fields.js";
import { MAX_KEPT_BYTES } from "../neutral/limits.js";
import type { ReplyEnd, ReplyEvent, Usage } from "../neutral/reply.js";
import { BEDROCK } from "./models.js";

const REASONS = new Map<string, ReplyEnd["reason"]>([
  ["max_tokens", "length"],
  ["model_context_window_exceeded", "length"],
  ["guardrail_intervened", "filtered"],
  ["content_filtered", "filtered"],
  ["refusal", "filtered"],
]);
/** No other format has a reason for these, and an agent would take a plain stop for a finished task. */
const FAILED = ["malformed_model_output", "malformed_tool_use"];

interface OpenBlock {
  index?: number;
  /** Set for a tool call. */
  hasArguments?: boolean;
  /** A signature may come in pieces, and so may redacted reasoning, whose pieces are each base64 of their own. */
  signature: string;
  redacted: Buffer[];
  keptBytes: number;
}

/** Turns the steps of a Converse reply into neutral events, whether they come as a stream or from a plain reply. */
export class ReplyBuilder {
  #block = emptyBlock();
  #hasCalls = false;
  #stop?: { reason: string; sequence: unknown };
  #usage?: Usage;

  /** Whether both the reason to stop and the counts have come. */
  get isComplete(): boolean {
    return this.#stop !== undefined && this.#usage !== undefined;
  }

  /** Ends the open block if the index is another's, as not every block has events for its start and its stop. */
  moveTo(index: number | undefined): ReplyEvent[] {
    return index === undefined || index === this.#block.index ? [] : this.endBlock(index);
  }

  endBlock(nextIndex?: number): ReplyEvent[] {
    const { hasArguments, signature, redacted } = this.#block;
    this.#block = emptyBlock(nextIndex);
    if (hasArguments === false) return [{ type: "toolArguments", text: "{}" }];
    if (signature) return [{ type: "signature", signature: { issuer: BEDROCK, value: signature } }];
    const value = Buffer.concat(redacted).toString("base64");
    return value ? [{ type: "signature", signature: { issuer: BEDROCK, value, redacted: true } }] : [];
  }

  startCall(toolUse: Fields): ReplyEvent[] {
    const ended = this.endBlock(this.#block.index);
    this.#block.hasArguments = false;
    this.#hasCalls = true;
    const [id = "", name] = [toolUse.text("toolUseId"), toolUse.text("name") || toolUse.missing("name")];
    return [...ended, { type: "toolCall", id, name }];
  }

  addArguments(text: string | undefined): ReplyEvent[] {
    if (!text) return [];
    if (this.#block.hasArguments === undefined) throw new FormatError("a tool's input", "is outside its block");
    this.#block.hasArguments = true;
    return [{ type: "toolArguments", text }];
  }

  addText(text: string | undefined): ReplyEvent[] {
    return text ? [{ type: "text", text }] : [];
  }

  addReasoning(reasoning: Fields): ReplyEvent[] {
    const [text, signature = "", redacted = ""] = ["text", "signature", "redactedContent"].map((key) =>
      reasoning.text(key),
    );
    this.#block.keptBytes += signature.length + redacted.length;
    if (this.#block.keptBytes > MAX_KEPT_BYTES) {
      throw new FormatError("a signature", `is longer than ${MAX_KEPT_BYTES} bytes`);
    }
    this.#block.signature += signature;
    if (redacted) this.#block.redacted.push(Buffer.from(redacted, "base64"));
    return text ? [{ type: "reasoning", text }] : [];
  }

  noteStop(fields: Fields): void {
    const extra = fields.any("additionalModelResponseFields");
    this.#stop = { reason: fields.text("stopReason") ?? "", sequence: isObject(extra) && extra.stop_sequence };
  }

  noteUsage(fields: Fields): void {
    const usage = fields.object("usage");
    if (!usage) return;
    const [cacheRead, cacheWrite] = [usage.number("cacheReadInputTokens"), usage.number("cacheWriteInputTokens")];
    this.#usage = {
      input: (usage.number("inputTokens") ?? 0) + (cacheRead ?? 0) + (cacheWrite ?? 0),
      output: usage.number("outputTokens") ?? 0,
      ...(cacheRead !== undefined && { cacheRead }),
      ...(cacheWrite !== undefined && { cacheWrite }),
    };
  }

  /** Gives nothing if the reason to stop has not come. */
  end(): ReplyEvent[] {
    if (!this.#stop) return [];
    const { reason, sequence } = this.#stop;
    if (FAILED.includes(reason)) {
      return [{ type: "error", error: { status: 502, code: reason, message: `The model stopped with ${reason}.` } }];
    }
    const ending: ReplyEnd = {
      reason: REASONS.get(reason) ?? (this.#hasCalls ? "toolCalls" : "complete"),
      ...(typeof sequence === "string" && { stopSequence: sequence }),
      ...(this.#usage && { usage: this.#usage }),
    };
    return [...this.endBlock(), { type: "end", ...ending }];
  }
}

function emptyBlock(index?: number): OpenBlock {
  return { index, signature: "", redacted: [], keptBytes: 0 };
}
