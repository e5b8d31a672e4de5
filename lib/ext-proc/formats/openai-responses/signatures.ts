// A signature travels as the `encrypted_content` of a reasoning item. A call has no field that clients hand back, so its
// signature gets a reasoning item of its own, just before the call.
import { isObject } from "../../../../schemas/admission/json.js";
import { SIGNATURE_MARK, type Signature, signatureText } from "../neutral/signature.js";

/** Comes before the issuer of a call's signature. */
const FOR_CALL = "Call_";
/** Follows the prefix in the id of each item of a converted reply. OpenAI's own ids are hexadecimal there. */
export const ID_MARK = "_gw";

export function callSignatureText(signature: Signature): string {
  return signatureText({ ...signature, issuer: FOR_CALL + signature.issuer });
}

/** The signature of the call that comes next, if this is one. */
export function asCallSignature(signature: Signature | undefined): Signature | undefined {
  if (!signature?.issuer.startsWith(FOR_CALL)) return undefined;
  return { ...signature, issuer: signature.issuer.slice(FOR_CALL.length) };
}

/** The ids of converted items go too, as OpenAI looks an id up, and wants the reasoning that came with it. */
export function removeForeignSignatures(body: unknown): void {
  if (!isObject(body) || !Array.isArray(body.input)) return;
  const ourId = new RegExp(`^[a-z]+${ID_MARK}[0-9a-f]{24}$`);
  body.input = body.input.filter((item: unknown) => {
    if (!isObject(item) || item.type === "item_reference") return true;
    const { id, encrypted_content: content } = item;
    const isOurs = typeof id === "string" && ourId.test(id);
    if (isOurs) delete item.id;
    return item.type !== "reasoning" || !(isOurs || (typeof content === "string" && content.includes(SIGNATURE_MARK)));
  });
}
