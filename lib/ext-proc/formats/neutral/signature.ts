/** A server's proof that reasoning is its model's own. Any other server refuses it, so it is sent only to its issuer. */
export interface Signature {
  /** The name of the issuing server's format. Empty for reasoning that had no signature. */
  issuer: string;
  value: string;
  /** The value is the reasoning itself, encrypted. */
  redacted?: boolean;
}

/** Begins each signature in a converted reply. No provider's own has it, as those are base64. */
export const SIGNATURE_MARK = "envoy-backends.sig1.";

const UNSIGNED: Signature = { issuer: "", value: "" };

/** A signature as text that a client hands back. Without one, the text only marks reasoning as another format's. */
export function signatureText({ issuer, redacted, value }: Signature = UNSIGNED): string {
  return `${SIGNATURE_MARK}${issuer}.${redacted ? "r" : "s"}.${value}`;
}

/** Reads what a client hands back. Text without the mark is from an unconverted reply, and so from `usualIssuer`. */
export function readSignature(text: string | undefined, usualIssuer: string, redacted = false): Signature | undefined {
  if (!text) return undefined;
  if (!text.startsWith(SIGNATURE_MARK)) return { issuer: usualIssuer, value: text, ...(redacted && { redacted }) };
  const [, issuer, kind, value] = /^(\w+)\.([rs])\.(.+)$/s.exec(text.slice(SIGNATURE_MARK.length)) ?? [];
  return issuer && value ? { issuer, value, ...(kind === "r" && { redacted: true }) } : undefined;
}
