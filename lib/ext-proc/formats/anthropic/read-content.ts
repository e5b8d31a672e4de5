// The content blocks of a client's request.
import { Fields } from "../neutral/fields.js";
import { printJson } from "../neutral/json-text.js";
import type { AssistantPart, CacheMark, MediaPart, TextPart, ToolResultPart, UserPart } from "../neutral/request.js";
import { readSignature, type Signature } from "../neutral/signature.js";
import { FORMAT_NAME, readCallId, readCallSignature } from "./wire.js";

type Content = TextPart | MediaPart;

/** A string is short for one text block. */
export function blocksIn(owner: Fields, key: string): Fields[] {
  const text = owner.any(key);
  return typeof text === "string" ? [new Fields({ type: "text", text }, owner.pathOf(key))] : owner.objects(key);
}

export function typeOf<const Type extends string>(block: Fields, types: readonly Type[]): Type {
  return block.oneOf("type", types) ?? block.missing("type");
}

export function requiredText(fields: Fields, key: string): string {
  return fields.text(key) ?? fields.missing(key);
}

/** The `cache` field of a part, to be spread into it. */
export function cacheOf(owner: Fields): { cache?: CacheMark } {
  const mark = owner.object("cache_control");
  if (!mark) return {};
  mark.oneOf("type", ["ephemeral"]);
  const ttl = mark.oneOf("ttl", ["5m", "1h"]);
  mark.finish(["scope"]);
  return { cache: ttl ? { ttl } : {} };
}

export function readText(block: Fields): TextPart {
  typeOf(block, ["text"]);
  const part: TextPart = { type: "text", text: requiredText(block, "text"), ...cacheOf(block) };
  // The SDKs' `parse` adds the last two to a reply's blocks, which are then sent back.
  block.finish(["citations", "parsed_output", "parsed"]);
  return part;
}

export function readUserBlock(block: Fields): UserPart[] {
  return block.any("type") === "tool_result" ? [readToolResult(block)] : readContent(block);
}

function readToolResult(block: Fields): ToolResultPart {
  const isError = block.oneOf("status", ["completed", "failed"]) === "failed";
  const part: ToolResultPart = {
    type: "toolResult",
    callId: readCallId(requiredText(block, "tool_use_id")),
    content: blocksIn(block, "content").flatMap(readContent),
    ...((block.flag("is_error") || isError) && { isError: true }),
    ...cacheOf(block),
  };
  block.finish(["type"]);
  return part;
}

function readContent(block: Fields): Content[] {
  const type = typeOf(block, ["text", "image", "document", "search_result", "tool_reference"]);
  if (type === "text") return [readText(block)];
  const parts = CONTENT_READERS[type](block);
  const citations = block.object("citations");
  if (citations?.flag("enabled")) citations.fail("enabled", "cannot be converted");
  Object.assign(parts.at(-1) ?? {}, cacheOf(block));
  block.finish(["transformations"]);
  return parts;
}

const CONTENT_READERS = {
  image: (block: Fields): Content[] => [{ type: "image", source: readSource(sourceIn(block)), field: block.path }],
  document: readDocument,
  search_result: (block: Fields): Content[] => [
    ...heading({ Title: block.text("title"), Source: block.text("source") }),
    ...blocksIn(block, "content").map(readText),
  ],
  // A deferred tool is offered from the start, so the model needs only its name.
  tool_reference: (block: Fields): Content[] => [
    { type: "text", text: `The tool ${requiredText(block, "tool_name")} is available.` },
  ],
};

/** A document of plain text becomes text, which every server takes. */
function readDocument(block: Fields): Content[] {
  const [source, name, context] = [sourceIn(block), block.text("title"), block.text("context")];
  const type = source.any("type");
  if (type !== "text" && type !== "content") {
    const pdf = { mediaType: "application/pdf", ...readSource(source) };
    return [
      ...heading({ Context: context }),
      { type: "document", source: pdf, ...(name && { name }), field: block.path },
    ];
  }
  const parts = blocksIn(source, type === "text" ? "data" : "content").flatMap((inner) => {
    typeOf(inner, ["text", "image"]);
    return readContent(inner);
  });
  source.finish(["media_type"]);
  return [...heading({ Title: name, Context: context }), ...parts];
}

function heading(labelled: Record<string, string | undefined>): TextPart[] {
  const lines = Object.entries(labelled).flatMap(([label, value]) => (value ? [`${label}: ${value}\n`] : []));
  return lines.length > 0 ? [{ type: "text", text: lines.join("") }] : [];
}

function sourceIn(block: Fields): Fields {
  return block.object("source") ?? block.missing("source");
}

function readSource(fields: Fields): MediaPart["source"] {
  const source: MediaPart["source"] =
    typeOf(fields, ["base64", "url"]) === "url"
      ? { type: "url", url: requiredText(fields, "url") }
      : { type: "base64", mediaType: requiredText(fields, "media_type"), data: requiredText(fields, "data") };
  fields.finish();
  return source;
}

/** `callSignatures` holds, by id, the signatures whose calls have not come yet. A client may split a reply into several messages. */
export function readAssistantBlocks(
  blocks: Fields[],
  callSignatures: Map<string, Signature | undefined>,
): AssistantPart[] {
  const parts = blocks.flatMap((block) => {
    const carried = block.any("type") === "redacted_thinking" && readCallSignature(requiredText(block, "data"));
    if (!carried) return readAssistantBlock(block);
    callSignatures.set(carried.id, carried.signature);
    return [];
  });
  for (const part of parts) {
    if (part.type !== "toolCall") continue;
    const signature = callSignatures.get(part.id);
    if (signature) part.signature = signature;
    callSignatures.delete(part.id);
  }
  return parts;
}

function readAssistantBlock(block: Fields): AssistantPart[] {
  const type = typeOf(block, ["text", "thinking", "redacted_thinking", "tool_use"]);
  if (type === "text") return [readText(block)];
  if (type === "tool_use") return [readToolUse(block)];
  const isRedacted = type === "redacted_thinking";
  const text = isRedacted ? "" : (block.text("thinking") ?? "");
  const signature = readSignature(block.text(isRedacted ? "data" : "signature"), FORMAT_NAME, isRedacted);
  block.finish(["cache_control"]);
  return text || signature ? [{ type: "reasoning", text, ...(signature && { signature }) }] : [];
}

function readToolUse(block: Fields): AssistantPart {
  block.object("caller")?.oneOf("type", ["direct"]);
  const part: AssistantPart = {
    type: "toolCall",
    id: readCallId(requiredText(block, "id")),
    name: requiredText(block, "name"),
    arguments: printJson(block.record("input") ?? {}),
    ...cacheOf(block),
  };
  block.finish();
  return part;
}
