import { FormatError } from "./fields.js";
import type { ChatRequest } from "./request.js";
import { asDialogue, type DialogueTurn } from "./turns.js";

/** Stands where a server wants text and the client gave none. */
export const FILLER = "...";

/**
 * `asDialogue`, for a server that also wants the user to speak first. A last turn of the user's stays even if it is
 * blank, as the server would otherwise take the assistant's turn before it for a prefill.
 */
export function asOpenedDialogue(request: ChatRequest): ReturnType<typeof asDialogue> {
  const { system, turns } = asDialogue(request);
  if (system.length === 0 && request.turns.length === 0) throw new FormatError("messages", "must not be empty");
  const filler = (): DialogueTurn => ({ role: "user", parts: [{ type: "text", text: FILLER }] });
  if (turns[0]?.role !== "user") turns.unshift(filler());
  const lastSpeaker = request.turns.filter(({ role }) => role !== "system").at(-1)?.role;
  if (lastSpeaker === "user" && turns.at(-1)?.role !== "user") turns.push(filler());
  return { system, turns };
}
