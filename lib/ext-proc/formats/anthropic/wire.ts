// What both sides know of Anthropic's messages, and how a client is made to carry what they have no field for.
import { fieldOf } from "../../../../schemas/admission/json.js";
import { readSignature, SIGNATURE_MARK, type Signature, signatureText } from "../neutral/signature.js";

export const FORMAT_NAME = "AnthropicMessages";
export const CALL_ID = /^[\w-]+$/;

/** A content block. */
export interface Block {
  type: string;
  [field: string]: unknown;
}

const ENCODED_ID = "toolu_b64_";
const CALL_SIGNATURE = `${SIGNATURE_MARK}call:`;

/**
 * An id that Anthropic takes too, as the client may send it there unconverted. The server's own can be recovered from
 * it, since a model such as Kimi reads ids like `functions.search:0` in its history.
 */
export function writeCallId(id: string): string {
  return CALL_ID.test(id) && !id.startsWith(ENCODED_ID) ? id : ENCODED_ID + Buffer.from(id).toString("base64url");
}

export function readCallId(text: string): string {
  if (!text.startsWith(ENCODED_ID)) return text;
  const id = Buffer.from(text.slice(ENCODED_ID.length), "base64url").toString();
  return writeCallId(id) === text ? id : text;
}

/** The `data` of the `redacted_thinking` block that carries a call's signature. It names the call, as clients reorder blocks. */
export function writeCallSignature(id: string, signature: Signature): string {
  return `${CALL_SIGNATURE}${writeCallId(id)}:${signatureText(signature)}`;
}

export function readCallSignature(data: string): { id: string; signature?: Signature } | undefined {
  const colon = data.startsWith(CALL_SIGNATURE) ? data.indexOf(":", CALL_SIGNATURE.length) : -1;
  if (colon < 0) return undefined;
  const id = readCallId(data.slice(CALL_SIGNATURE.length, colon));
  return { id, signature: readSignature(data.slice(colon + 1), FORMAT_NAME) };
}

export function isThinking(block: unknown): boolean {
  const type = fieldOf(block, "type");
  return type === "thinking" || type === "redacted_thinking";
}
