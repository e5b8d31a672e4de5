import { defined, type Fields } from "../neutral/fields.js";
import {
  fieldsAtDefault,
  readArguments,
  readCacheMark,
  readContent,
  readFile,
  readImage,
  toolResult,
} from "../neutral/openai-fields.js";
import type { MediaPart, TextPart, ToolCallPart, Turn } from "../neutral/request.js";
import { readSignature } from "../neutral/signature.js";
import { callSignatureOf, withReasoning } from "./signatures.js";

const ROLES = ["system", "developer", "user", "assistant", "tool", "function"] as const;
/** A speaker's name, what SDKs add to a reply, and records of reasoning beside the one that is read. */
const HARMLESS = [
  "name",
  "id",
  "annotations",
  "parsed",
  "provider_specific_fields",
  "reasoning_details",
  "thinking_blocks",
  "extra_content",
  "reasoning",
  "reasoning_content",
];
const COPIED_INTO_TEXT = ["role", "tool_calls", ...HARMLESS];

export function readMessages(body: Fields): Turn[] {
  if (!body.list("messages")?.length) body.missing("messages");
  // A legacy call has no id, and its result is the next message of the role `function`.
  let legacyId: string | undefined;
  return body.objects("messages").map((message, index) => {
    const turn = readMessage(message, `call_function_${index}`, legacyId);
    if (turn.role === "assistant" && message.any("function_call")) legacyId = `call_function_${index}`;
    else if (turn.role !== "system") legacyId = undefined;
    const [cache, last] = [readCacheMark(message), turn.parts.findLast((part) => part.type !== "reasoning")];
    if (cache && last) last.cache = cache;
    fieldsAtDefault(
      message,
      turn.role === "assistant" ? { images: [], prefix: false } : { images: [], tool_calls: [] },
    );
    message.finish(HARMLESS);
    return turn;
  });
}

function readMessage(message: Fields, newLegacyId: string, openLegacyId: string | undefined): Turn {
  switch (message.oneOf("role", ROLES) ?? message.missing("role")) {
    case "system":
    case "developer":
      return { role: "system", parts: readContent(message, "content", readText) };
    case "user":
      return { role: "user", parts: readContent(message, "content", readUserPart) };
    case "assistant":
      return readAssistant(message, newLegacyId);
    case "tool":
      return readResult(message, message.text("tool_call_id") ?? message.missing("tool_call_id"));
    case "function": {
      if (openLegacyId) return readResult(message, openLegacyId);
      // OpenAI takes a legacy result that follows no call. Other servers do not, so it becomes the user's words.
      const label = { type: "text", text: `The function ${message.text("name") ?? ""} returned:` } as const;
      return { role: "user", parts: [label, ...readContent(message, "content", readUserPart)] };
    }
  }
}

function readText(part: Fields): TextPart {
  const key = part.oneOf("type", ["text", "refusal"]) ?? part.missing("type");
  return { type: "text", text: part.text(key) ?? part.missing(key) };
}

function readUserPart(part: Fields): TextPart | MediaPart {
  const type = part.oneOf("type", ["text", "image_url", "file"]) ?? part.missing("type");
  if (type === "text") return readText(part);
  if (type === "image_url" && typeof part.any(type) === "string") return readImage(part, type, part.path);
  const fields = part.object(type) ?? part.missing(type);
  const media = type === "file" ? readFile(fields, part.path) : readImage(fields, "url", part.path);
  const mediaType = fields.text("format");
  if (mediaType && media.source.type === "url") media.source.mediaType = mediaType;
  fields.finish();
  return media;
}

function readResult(message: Fields, callId: string): Turn {
  return { role: "user", parts: [toolResult(callId, readContent(message, "content", readUserPart))] };
}

function readAssistant(message: Fields, legacyId: string): Turn {
  // OpenAI's Agents SDK hands the other fields of a reply's message back inside its text, the reasoning too.
  let reasoningHolder = message;
  const texts = readContent(message, "content", (part) => {
    for (const key of COPIED_INTO_TEXT) part.any(key);
    if (part.any("reasoning_signature") && !message.any("reasoning_signature")) reasoningHolder = part;
    return readText(part);
  }).filter(({ text }) => text);
  const refusal = message.text("refusal");
  if (refusal) texts.push({ type: "text", text: refusal });
  const calls = message.objects("tool_calls").map(readCall);
  const legacyCall = message.object("function_call");
  if (legacyCall) calls.push(readInvocation(legacyCall, legacyId));
  return { role: "assistant", parts: withReasoning(reasoningHolder, texts, calls) };
}

function readCall(call: Fields): ToolCallPart {
  call.oneOf("type", ["function"]);
  const part = defined({
    ...readInvocation(call.object("function") ?? call.missing("function"), call.text("id") ?? call.missing("id")),
    signature: readSignature(callSignatureOf(call), "Gemini"),
    cache: readCacheMark(call),
  });
  call.finish(["index", "provider_specific_fields"]);
  return part;
}

function readInvocation(fields: Fields, id: string): ToolCallPart {
  const [name, text] = [fields.text("name") ?? fields.missing("name"), readArguments(fields)];
  fields.finish(["parsed_arguments"]);
  return { type: "toolCall", id, name, arguments: text };
}
