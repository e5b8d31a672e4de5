import { defined, type Fields } from "../neutral/fields.js";
import { printJson } from "../neutral/json-text.js";
import {
  readArguments,
  readCacheMark,
  readContent,
  readFile,
  readImage,
  toolResult,
} from "../neutral/openai-fields.js";
import type { AssistantPart, MediaPart, TextPart, ToolResultPart, Turn } from "../neutral/request.js";
import { readSignature, type Signature } from "../neutral/signature.js";
import { asCallSignature } from "./signatures.js";
import { readToolName, TOOL_SEARCH, type ToolList } from "./tools.js";

export const NEEDS_STATE =
  "cannot be converted, as the gateway stores nothing: send the whole conversation in input, with store set to false";

const ITEM_TYPES = [
  "message",
  "reasoning",
  "function_call",
  "function_call_output",
  "custom_tool_call",
  "custom_tool_call_output",
  "tool_search_call",
  "tool_search_output",
  "additional_tools",
  "configuration_update",
] as const;
/** An item's own bookkeeping, and what SDKs add to it. */
const HARMLESS = [
  "id",
  "status",
  "phase",
  "name",
  "namespace",
  "caller",
  "created_by",
  "execution",
  "parsed_arguments",
];

/** Neighbouring items of the assistant are one turn. Items that declare tools add them to `tools`. */
export function readInput(body: Fields, tools: ToolList): Turn[] {
  const input = body.any("input") ?? body.missing("input");
  if (typeof input === "string") return [{ role: "user", parts: [{ type: "text", text: input }] }];
  const turns: Turn[] = [];
  let callSignature: Signature | undefined;
  for (const item of body.objects("input")) {
    const turn = readItem(item, tools);
    if (!turn) continue;
    const [cache, part] = [readCacheMark(item), turn.parts.at(-1)];
    item.finish(HARMLESS);
    if (cache && part && part.type !== "reasoning") part.cache = cache;
    if (part?.type === "toolCall" && callSignature) part.signature = callSignature;
    callSignature = part?.type === "reasoning" ? asCallSignature(part.signature) : undefined;
    if (callSignature || (turn.role === "assistant" && !part)) continue;
    const last = turns.at(-1);
    if (last?.role === "assistant" && turn.role === "assistant") for (const each of turn.parts) last.parts.push(each);
    else turns.push(turn);
  }
  return turns;
}

function readItem(item: Fields, tools: ToolList): Turn | undefined {
  const isBareId = !item.any("type") && !item.any("role") && item.any("id");
  if (isBareId || item.any("type") === "item_reference") item.fail("type", `is "item_reference", which ${NEEDS_STATE}`);
  switch (item.oneOf("type", ITEM_TYPES) ?? "message") {
    case "message":
      return readMessage(item);
    case "reasoning":
      return { role: "assistant", parts: readReasoning(item) };
    case "function_call":
      return call(item, readToolName(item), readArguments(item));
    case "custom_tool_call":
      return call(item, readToolName(item), printJson({ input: item.text("input") ?? "" }));
    case "tool_search_call":
      return call(item, TOOL_SEARCH, printJson(item.any("arguments") ?? {}));
    case "function_call_output":
    case "custom_tool_call_output":
      return result(item, readContent(item, "output", readUserPart));
    case "tool_search_output":
      return result(item, [{ type: "text", text: printJson({ tools_now_available: tools.addFrom(item) }) }]);
    case "additional_tools":
      tools.addFrom(item);
      item.finish(["id", "role"]);
      return undefined;
    case "configuration_update":
      item.finish(["id", "reasoning"]);
      return undefined;
  }
}

function readMessage(item: Fields): Turn {
  const role = item.oneOf("role", ["system", "developer", "user", "assistant"]) ?? item.missing("role");
  if (role === "user") return { role, parts: readContent(item, "content", readUserPart) };
  const parts = readContent(item, "content", readText);
  return role === "assistant" ? { role, parts } : { role: "system", parts };
}

function readText(part: Fields): TextPart {
  part.oneOf("type", ["input_text", "output_text", "text", "refusal"]);
  return { type: "text", text: part.text("text") ?? part.text("refusal") ?? part.missing("text") };
}

function readUserPart(part: Fields): TextPart | MediaPart {
  const type = part.text("type");
  if (type === "input_image") return readImage(part, "image_url", part.path);
  return type === "input_file" ? readFile(part, part.path) : readText(part);
}

function readReasoning(item: Fields): AssistantPart[] {
  const joined = (key: string) =>
    item
      .objects(key)
      .map((part) => part.text("text") ?? "")
      .join("\n\n");
  const [summary, content] = [joined("summary"), joined("content")];
  const [text, signature] = [content || summary, readSignature(item.text("encrypted_content"), "OpenAIResponses")];
  return text || signature ? [defined({ type: "reasoning", text, signature })] : [];
}

function call(item: Fields, name: string, text: string): Turn {
  const id = item.text("call_id") ?? item.missing("call_id");
  return { role: "assistant", parts: [{ type: "toolCall", id, name, arguments: text }] };
}

function result(item: Fields, content: ToolResultPart["content"]): Turn {
  return { role: "user", parts: [toolResult(item.text("call_id") ?? item.missing("call_id"), content)] };
}
