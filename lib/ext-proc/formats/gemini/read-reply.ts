// Each event of Gemini's stream has the shape of a whole reply, so one reader serves both.
import { Fields } from "../neutral/fields.js";
import { parseJson, printJson } from "../neutral/json-text.js";
import type { GatewayError, ReplyEnd, ReplyEvent, StreamReader, Usage } from "../neutral/reply.js";
import { readEvents } from "../neutral/server-sent-events.js";
import type { Signature } from "../neutral/signature.js";
import { errorInReply } from "./errors.js";
import { GEMINI } from "./models.js";

const CUT_SHORT = ["MAX_TOKENS", "CONTINUATION"];
const FILTERED = [
  "SAFETY",
  "RECITATION",
  "LANGUAGE",
  "BLOCKLIST",
  "PROHIBITED_CONTENT",
  "SPII",
  "MODEL_ARMOR",
  "IMAGE_SAFETY",
  "IMAGE_PROHIBITED_CONTENT",
  "IMAGE_RECITATION",
];
/** No other format has a reason for these, and an agent would take a plain stop for a finished task. */
const FAILED = [
  "MALFORMED_FUNCTION_CALL",
  "UNEXPECTED_TOOL_CALL",
  "TOO_MANY_TOOL_CALLS",
  "MALFORMED_RESPONSE",
  "MISSING_THOUGHT_SIGNATURE",
];
const COUNTS = [
  "promptTokenCount",
  "toolUsePromptTokenCount",
  "cachedContentTokenCount",
  "candidatesTokenCount",
  "thoughtsTokenCount",
] as const;

export function readReply(body: unknown): ReplyEvent[] {
  const reader = new ReplyReader();
  // A stream that was asked for without `alt=sse` is a list.
  if (Array.isArray(body)) return [...body.flatMap((item) => reader.read(new Fields(item))), ...reader.end()];
  const reply = new Fields(body);
  if (!["candidates", "promptFeedback", "usageMetadata", "error"].some((key) => reply.any(key))) {
    reply.missing("candidates");
  }
  return [...reader.read(reply), ...reader.end("STOP")];
}

export function readStream(): StreamReader {
  const reader = new ReplyReader();
  return readEvents({
    // Gemini sends no `[DONE]`, but proxies in front of it do.
    onData: (data) => (["", "[DONE]"].includes(data) ? [] : reader.read(new Fields(parseJson(data, "an event")))),
    onEnd: () => reader.end(),
  });
}

class ReplyReader {
  #hasStarted = false;
  #hasFailed = false;
  #hasCalls = false;
  #finishReason?: string;
  #counts?: Partial<Record<(typeof COUNTS)[number], number>>;
  /** A text's signature waits for the end of the text, which it would otherwise cut in two. Its last one counts. */
  #heldSignature?: Signature;

  read(response: Fields): ReplyEvent[] {
    if (this.#hasFailed) return [];
    if (response.any("error")) return this.#fail(errorInReply(response.any("error")));
    const [candidate] = response.objects("candidates");
    const reason = candidate?.text("finishReason");
    if (reason && FAILED.includes(reason)) {
      return this.#fail({ status: 502, code: reason.toLowerCase(), message: `The model stopped with ${reason}.` });
    }
    if (reason && reason !== "FINISH_REASON_UNSPECIFIED") this.#finishReason = reason;
    if (!candidate && response.object("promptFeedback")?.text("blockReason")) this.#finishReason = "SAFETY";
    this.#count(response.object("usageMetadata"));
    const parts = candidate?.object("content")?.objects("parts") ?? [];
    return [...this.#start(response), ...parts.flatMap((part) => this.#readPart(part))];
  }

  /** Only the body's end ends a reply, as the last counts may follow the finish reason. */
  end(assumedReason?: string): ReplyEvent[] {
    const reason = this.#finishReason ?? assumedReason;
    if (this.#hasFailed || !reason) return [];
    return [...this.#releaseSignature(), { type: "end", reason: this.#reasonFor(reason), ...this.#usage() }];
  }

  #start(response: Fields): ReplyEvent[] {
    if (this.#hasStarted) return [];
    this.#hasStarted = true;
    const [id = "", model = ""] = [response.text("responseId"), response.text("modelVersion")];
    return [{ type: "start", id, model, ...this.#usage() }];
  }

  #fail(error: GatewayError): ReplyEvent[] {
    this.#hasFailed = true;
    return [{ type: "error", error }];
  }

  #readPart(part: Fields): ReplyEvent[] {
    const [text, value, call] = [part.text("text"), part.text("thoughtSignature"), part.object("functionCall")];
    const signature = value ? { issuer: GEMINI, value } : undefined;
    if (call) return [...this.#releaseSignature(), ...this.#readCall(call, signature)];
    const isThought = part.flag("thought");
    if (part.any("inlineData") && !isThought) part.fail("inlineData", "is media, which cannot be converted");
    const events = isThought && (text || signature) ? this.#releaseSignature() : [];
    if (text) events.push({ type: isThought ? "reasoning" : "text", text });
    this.#heldSignature = signature ?? this.#heldSignature;
    return isThought && signature ? [...events, ...this.#releaseSignature()] : events;
  }

  #readCall(call: Fields, signature: Signature | undefined): ReplyEvent[] {
    this.#hasCalls = true;
    const [id = "", name] = [call.text("id"), call.text("name") || call.missing("name")];
    return [
      { type: "toolCall", id, name, ...(signature && { signature }) },
      { type: "toolArguments", text: printJson(call.any("args") ?? {}) },
    ];
  }

  #releaseSignature(): ReplyEvent[] {
    const signature = this.#heldSignature;
    this.#heldSignature = undefined;
    return signature ? [{ type: "signature", signature }] : [];
  }

  #reasonFor(reason: string): ReplyEnd["reason"] {
    if (CUT_SHORT.includes(reason)) return "length";
    if (FILTERED.includes(reason)) return "filtered";
    return this.#hasCalls ? "toolCalls" : "complete";
  }

  /** The counts are running totals, and an event may leave some out. */
  #count(metadata: Fields | undefined): void {
    for (const key of COUNTS) {
      const count = metadata?.number(key);
      if (count !== undefined) this.#counts = { ...this.#counts, [key]: count };
    }
  }

  #usage(): { usage?: Usage } {
    if (!this.#counts) return {};
    const { promptTokenCount = 0, toolUsePromptTokenCount = 0, candidatesTokenCount = 0 } = this.#counts;
    const { cachedContentTokenCount: cacheRead, thoughtsTokenCount: reasoning } = this.#counts;
    const usage = {
      input: promptTokenCount + toolUsePromptTokenCount,
      output: candidatesTokenCount + (reasoning ?? 0),
      ...(cacheRead !== undefined && { cacheRead }),
      ...(reasoning !== undefined && { reasoning }),
    };
    return { usage };
  }
}
