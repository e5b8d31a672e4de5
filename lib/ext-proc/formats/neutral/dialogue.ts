// What the servers' sides share in reshaping a conversation.
import { isObject } from "../../../../schemas/admission/json.js";
import { FormatError } from "./fields.js";
import { parseJson } from "./json-text.js";
import type { AssistantPart, ChatRequest, TextPart, ToolCallPart, UserPart } from "./request.js";

export type DialogueTurn = { role: "user"; parts: UserPart[] } | { role: "assistant"; parts: AssistantPart[] };

interface Dialogue {
  system: TextPart[];
  turns: DialogueTurn[];
}

/** Stands where a server wants text and the client gave none. */
export const PLACEHOLDER_TEXT = "...";
/** Leaves room for a suffix within Bedrock's 64 characters. */
const MAX_ID_STEM = 50;

/**
 * For a server that takes system prompts only at the top, wants roles to alternate from the user's, and refuses blank
 * text. A user's turn then begins with its tool results. A last turn of the user's stays even if it is blank, as the
 * server would otherwise take the assistant's turn before it for a prefill.
 */
export function asDialogue(request: ChatRequest): Dialogue {
  const { system, turns } = mergeTurns(request);
  if (system.length === 0 && request.turns.length === 0) throw new FormatError("messages", "must not be empty");
  const filler = (): DialogueTurn => ({ role: "user", parts: [{ type: "text", text: PLACEHOLDER_TEXT }] });
  if (turns[0]?.role !== "user") turns.unshift(filler());
  const lastSpeaker = request.turns.findLast(({ role }) => role !== "system")?.role;
  if (lastSpeaker === "user" && turns.at(-1)?.role !== "user") turns.push(filler());
  return { system, turns };
}

function mergeTurns({ system, turns }: ChatRequest): Dialogue {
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

/** Some servers number their calls anew in each reply, and Anthropic and Bedrock refuse an id that comes twice. */
export function withUniqueCallIds(turns: DialogueTurn[]): DialogueTurn[] {
  const used = new Set<string>();
  const open = new Map<string, { ids: string[]; answered: number }>();
  let renamed = 0;
  function fitCall(part: AssistantPart): AssistantPart {
    if (part.type !== "toolCall") return part;
    let { id } = part;
    while (used.has(id)) id = `${part.id.slice(0, MAX_ID_STEM)}_${++renamed}`;
    used.add(id);
    if (!open.has(part.id)) open.set(part.id, { ids: [], answered: 0 });
    open.get(part.id)?.ids.push(id);
    return { ...part, id };
  }
  function fitResult(part: UserPart): UserPart {
    if (part.type !== "toolResult") return part;
    const calls = open.get(part.callId);
    return { ...part, callId: calls?.ids[calls.answered++] ?? part.callId };
  }
  return turns.map(({ role, parts }) => {
    if (role === "user") return { role, parts: parts.map(fitResult) };
    open.clear();
    return { role, parts: parts.map(fitCall) };
  });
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
