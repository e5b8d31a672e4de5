// What the servers' sides share in reshaping a conversation.
import { isObject } from "../../../../schemas/admission/json.js";
import { FormatError } from "./fields.js";
import { parseJson } from "./json-text.js";
import type { AssistantPart, ChatRequest, TextPart, ToolCallPart, UserPart } from "./request.js";

export type DialogueTurn = { role: "user"; parts: UserPart[] } | { role: "assistant"; parts: AssistantPart[] };

/**
 * For a server that takes system prompts only at the top, wants roles to alternate, and refuses blank text. A user's turn
 * then begins with its tool results.
 */
export function asDialogue({ system, turns }: ChatRequest): { system: TextPart[]; turns: DialogueTurn[] } {
  const isKept = (part: UserPart | AssistantPart) => part.type !== "text" || /\S/.test(part.text);
  const later = turns.flatMap((turn) => (turn.role === "system" ? turn.parts : []));
  const merged: { role: DialogueTurn["role"]; parts: (UserPart | AssistantPart)[] }[] = [];
  for (const { role, parts } of turns) {
    if (role === "system") continue;
    for (const part of parts) {
      if (!isKept(part)) continue;
      if (merged.at(-1)?.role !== role) merged.push({ role, parts: [] });
      merged.at(-1)?.parts.push(part);
    }
  }
  for (const { parts } of merged)
    parts.sort((a, b) => Number(b.type === "toolResult") - Number(a.type === "toolResult"));
  return { system: [...system, ...later].filter(isKept), turns: merged as DialogueTurn[] };
}

/**
 * For a format that holds a call's arguments as an object. A model that was cut off leaves text that is none. That text
 * goes under one key, as a refusal would end the conversation for good.
 */
export function argumentsOf({ arguments: text }: Pick<ToolCallPart, "arguments">): Record<string, unknown> {
  try {
    const value = parseJson(text.trim() || "{}", "the arguments") ?? {};
    if (isObject(value)) return value;
  } catch (error) {
    if (!(error instanceof FormatError)) throw error;
  }
  return { invalid_json: text };
}
