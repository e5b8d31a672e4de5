import { fieldOf, isObject, type JsonObject } from "../../../../schemas/admission/json.js";
import { FILLER } from "../neutral/opened-dialogue.js";
import { SIGNATURE_MARK } from "../neutral/signature.js";
import { allowsManualThinking, blocksOf, isThinking } from "./wire.js";

/** Takes out the thinking blocks of converted replies, and leaves a request that Anthropic accepts without them. */
export function removeForeignSignatures(body: unknown): void {
  if (!isObject(body) || !Array.isArray(body.messages)) return;
  const messages: unknown[] = [];
  for (const message of body.messages) {
    if (!isObject(message) || !blocksOf(message).some(isForeign)) {
      messages.push(message);
      continue;
    }
    const content = blocksOf(message).filter((block) => !isForeign(block));
    if (content.length > 0) messages.push({ ...message, content });
    // An empty message is refused, and so is a system message that the user's follows.
    else if (fieldOf(messages.at(-1), "role") === "system") messages.push({ ...message, content: FILLER });
  }
  body.messages = messages;
  if (fieldOf(body.thinking, "type") === "enabled" && !allowsManualThinking(messages)) switchThinkingOff(body);
}

function isForeign(block: unknown): boolean {
  const isMarked = (text: unknown) => typeof text === "string" && text.startsWith(SIGNATURE_MARK);
  return isThinking(block) && (isMarked(fieldOf(block, "signature")) || isMarked(fieldOf(block, "data")));
}

function switchThinkingOff(body: JsonObject): void {
  delete body.thinking;
  const management = body.context_management;
  if (!isObject(management) || !Array.isArray(management.edits)) return;
  // Anthropic refuses an edit that clears thinking unless thinking is on.
  const needsThinking = (type: unknown) => typeof type === "string" && type.startsWith("clear_thinking");
  const edits = management.edits.filter((edit) => !needsThinking(fieldOf(edit, "type")));
  if (edits.length > 0) management.edits = edits;
  else delete body.context_management;
}
