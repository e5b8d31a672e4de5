import { fieldOf, isObject, type JsonObject } from "../../../../schemas/admission/json.js";
import { PLACEHOLDER_TEXT } from "../neutral/dialogue.js";
import { SIGNATURE_MARK } from "../neutral/signature.js";
import { isThinking } from "./wire.js";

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
    else if (fieldOf(messages.at(-1), "role") === "system") messages.push({ ...message, content: PLACEHOLDER_TEXT });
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

/** The blocks of a message of any shape. */
function blocksOf(message: unknown): unknown[] {
  const content = fieldOf(message, "content");
  return Array.isArray(content) ? content : [];
}

/**
 * Under manual thinking, Anthropic refuses to go on with an assistant's turn that did not begin with a thinking block.
 * Such a turn lasts through all its tool calls and their results.
 */
function allowsManualThinking(messages: readonly unknown[]): boolean {
  const isResult = (block: unknown) => fieldOf(block, "type") === "tool_result";
  let opening: unknown;
  let hasResults = false;
  for (const message of messages) {
    const role = fieldOf(message, "role");
    if (role === "assistant") [opening, hasResults] = [opening ?? message, false];
    if (role !== "user") continue;
    // Neighbouring messages of the user count as one, so text after a result does not end the turn.
    hasResults ||= blocksOf(message).some(isResult);
    if (!hasResults) opening = undefined;
  }
  return !opening || isThinking(blocksOf(opening)[0]);
}
