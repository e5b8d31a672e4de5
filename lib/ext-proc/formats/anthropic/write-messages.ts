// The system prompt and the messages of a request for a server.

import type { ClaudeTraits } from "../claude/models.js";
import {
  argumentsOf,
  asDialogue,
  type DialogueTurn,
  PLACEHOLDER_TEXT,
  withUniqueCallIds,
} from "../neutral/dialogue.js";
import { FormatError } from "../neutral/fields.js";
import type { AssistantPart, CacheMark, ChatRequest, MediaPart, TextPart, Turn, UserPart } from "../neutral/request.js";
import { type Block, FORMAT_NAME } from "./wire.js";

export interface Cacheable {
  cache_control?: CacheMark & { type: "ephemeral" };
}

export interface Message {
  role: Turn["role"];
  content: (Block & Cacheable)[];
}

type Part = UserPart | AssistantPart;

const IMAGE_TYPES = ["image/jpeg", "image/png", "image/gif", "image/webp"];

/** `turns` are what the messages were written from. */
export function writeMessages(
  request: ChatRequest,
  model: ClaudeTraits,
): { system: Message["content"]; messages: Message[]; turns: DialogueTurn[] } {
  const staysInPlace = new Set<Part>();
  const kept = request.turns.map((turn): Turn => {
    if (turn.role === "assistant") return { role: turn.role, parts: replayable(turn.parts) };
    if (turn.role === "user" || !model.bindsThinking) return turn;
    // A later system prompt rides in the user's turn, as Anthropic takes one only straight after that.
    for (const part of turn.parts) staysInPlace.add(part);
    return { role: "user", parts: turn.parts };
  });
  const { system, turns } = asDialogue({ ...request, turns: kept });
  const messages = withUniqueCallIds(turns).flatMap(({ role, parts }): Message[] => {
    const own = parts.filter((part) => !staysInPlace.has(part));
    if (own.length === 0 || own.length === parts.length) return [{ role, content: parts.map(writeBlock) }];
    const prompts = parts.filter((part) => staysInPlace.has(part));
    return [
      { role, content: own.map(writeBlock) },
      { role: "system", content: prompts.map(writeBlock) },
    ];
  });
  trimPrefill(messages);
  return { system: system.map(writeBlock), messages, turns };
}

/** Anthropic refuses reasoning that it did not sign, and a message that ends in reasoning. */
function replayable(parts: AssistantPart[]): AssistantPart[] {
  const last = parts.findLastIndex((part) => part.type === "toolCall" || (part.type === "text" && hasWords(part)));
  return parts.filter((part, i) => part.type !== "reasoning" || (i < last && part.signature?.issuer === FORMAT_NAME));
}

function hasWords({ text }: TextPart): boolean {
  return /\S/.test(text);
}

/** Anthropic refuses a final assistant message that ends in white space. */
function trimPrefill(messages: Message[]): void {
  const message = messages.at(-1);
  const block = message?.role === "assistant" ? message.content.at(-1) : undefined;
  if (typeof block?.text === "string") block.text = block.text.trimEnd();
}

export function cacheControl(mark: CacheMark | undefined): Cacheable {
  return mark ? { cache_control: { type: "ephemeral", ...mark } } : {};
}

function writeBlock(part: Part): Block & Cacheable {
  if (part.type === "reasoning") {
    const { value, redacted } = part.signature ?? {};
    return redacted
      ? { type: "redacted_thinking", data: value }
      : { type: "thinking", thinking: part.text, signature: value };
  }
  if (part.type === "toolCall") {
    return { type: "tool_use", id: part.id, name: part.name, input: argumentsOf(part), ...cacheControl(part.cache) };
  }
  if (part.type !== "toolResult") return { ...writeContent(part), ...cacheControl(part.cache) };
  const content = part.content.filter((inner) => inner.type !== "text" || hasWords(inner)).map(writeContent);
  // Anthropic refuses an error that has no content.
  if (part.isError && content.length === 0) content.push({ type: "text", text: PLACEHOLDER_TEXT });
  return {
    type: "tool_result",
    tool_use_id: part.callId,
    ...(content.length > 0 && { content }),
    ...(part.isError && { is_error: true }),
    ...cacheControl(part.cache ?? part.content.findLast(({ cache }) => cache)?.cache),
  };
}

function writeContent(part: TextPart | MediaPart): Block {
  if (part.type === "text") return { type: "text", text: part.text };
  return {
    type: part.type,
    source: writeSource(part),
    ...(part.type === "document" && part.name && { title: part.name }),
  };
}

function writeSource({ type, source, field }: MediaPart): object {
  if (source.type === "url") {
    if (/^https?:\/\//i.test(source.url)) return { type: "url", url: source.url };
    throw new FormatError(field, "has a URL that is not HTTP or HTTPS, which Anthropic's API cannot fetch");
  }
  const { mediaType, data } = source;
  if (type === "image" ? IMAGE_TYPES.includes(mediaType) : mediaType === "application/pdf") {
    return { type: "base64", media_type: mediaType, data };
  }
  if (type === "document" && /^text\/|^application\/json$/.test(mediaType)) {
    return { type: "text", media_type: "text/plain", data: Buffer.from(data, "base64").toString() };
  }
  const taken = type === "image" ? "a JPEG, PNG, GIF or WebP image" : "a PDF or a text file";
  throw new FormatError(field, `must be ${taken} for Anthropic's API`);
}
