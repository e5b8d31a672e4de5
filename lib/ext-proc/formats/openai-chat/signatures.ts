// Chat has no field for signatures. A call's goes where Gemini's compatible endpoint puts it. Those of reasoning go in
// `reasoning_signature`, as one string that is sent once and holds the signed text too: of a field that it does not
// know, the official Node SDK keeps only the last delta, while other clients join the deltas.
import { isObject } from "../../../../schemas/admission/json.js";
import { Fields } from "../neutral/fields.js";
import { parseJson, printJson } from "../neutral/json-text.js";
import type { AssistantPart, ReasoningPart, TextPart, ToolCallPart } from "../neutral/request.js";
import { readSignature, SIGNATURE_MARK, signatureText } from "../neutral/signature.js";

/** The issuer of a signature that a chat server gave. */
export const ISSUER = "OpenAIChat";
/** Stands in place of the issuer where the value is a list of `SignedReasoning`. */
const LIST = "List";

/** A signed part of a reply, and its place. A server wants its parts back in the order that it wrote them. */
export interface SignedReasoning {
  signature: string;
  text: string;
  /** The length of the reply's text before it. */
  textBefore: number;
  callsBefore: number;
}

export function packReasoning(list: SignedReasoning[]): string {
  return signatureText(list.length > 0 ? { issuer: LIST, value: printJson(list) } : undefined);
}

/** All the parts of an assistant's message: its reasoning, put back among its texts and calls. */
export function withReasoning(message: Fields, texts: TextPart[], calls: ToolCallPart[]): AssistantPart[] {
  const signature = readSignature(message.text("reasoning_signature"), ISSUER);
  const [content, other] = [message.text("reasoning_content"), message.any("reasoning")];
  if (signature?.issuer === LIST) {
    const field = message.pathOf("reasoning_signature");
    const list = new Fields({ [field]: parseJson(signature.value, field) }).objects(field);
    return interleave(list, texts, calls);
  }
  const text = content || (typeof other === "string" ? other : "");
  const reasoning: ReasoningPart[] =
    text || signature ? [{ type: "reasoning", text, ...(signature && { signature }) }] : [];
  return [...reasoning, ...texts, ...calls];
}

function interleave(list: Fields[], texts: TextPart[], calls: ToolCallPart[]): AssistantPart[] {
  const parts: AssistantPart[] = [];
  const [textsLeft, callsLeft] = [texts.toReversed(), calls.toReversed()];
  let textTaken = 0;
  for (const entry of list) {
    const textBefore = entry.number("textBefore") ?? 0;
    while (textTaken < textBefore) {
      const part = textsLeft.pop();
      if (!part) break;
      const text = part.text.slice(0, Math.ceil(textBefore - textTaken));
      const rest = part.text.slice(text.length);
      parts.push(rest ? { type: "text", text } : part);
      if (rest) textsLeft.push({ ...part, text: rest });
      textTaken += text.length;
    }
    const callsAfter = Math.max(0, calls.length - (entry.number("callsBefore") ?? 0));
    for (const call of callsLeft.splice(callsAfter).reverse()) parts.push(call);
    const signature = readSignature(entry.text("signature"), ISSUER);
    parts.push({ type: "reasoning", text: entry.text("text") ?? "", ...(signature && { signature }) });
  }
  return [...parts, ...textsLeft.reverse(), ...callsLeft.reverse()];
}

export function callSignatureField(text: string | undefined): object | undefined {
  return text ? { extra_content: { google: { thought_signature: text } } } : undefined;
}

export function callSignatureOf(call: Fields): string | undefined {
  return call.object("extra_content")?.object("google")?.text("thought_signature");
}

export function removeForeignSignatures(body: unknown): void {
  const objectsIn = (list: unknown) => (Array.isArray(list) ? list.filter(isObject) : []);
  const isMarked = (value: unknown) => value !== undefined && printJson(value).includes(SIGNATURE_MARK);
  for (const message of objectsIn(isObject(body) && body.messages)) {
    if (isMarked(message.reasoning_signature)) {
      delete message.reasoning_signature;
      delete message.reasoning_content;
    }
    for (const call of objectsIn(message.tool_calls)) if (isMarked(call.extra_content)) delete call.extra_content;
  }
}
