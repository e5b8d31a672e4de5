import { createHmac, randomBytes } from "node:crypto";

/** Every reply reports these counts. `input` includes `cached`, and `output` includes `reasoning`. */
export const TOKENS = { input: 20, cached: 8, output: 12, reasoning: 5 };
export const REASONING = "I need both, so I’ll ask for them at once.";
export const GREETING = "Grüß dich 👋";
export const CITIES = ["Zürich", "東京"];
export const STRUCTURED = { city: "Zürich", sunny: true };

/**
 * What the model says next, as `{reasoning, text, calls, isCutOff}`. Given tools, it calls the first and the last at
 * once. Given their results, it repeats each beside the call that it answers, so a result that went astray shows.
 */
export function nextTurn({ tools, results, wantsJson }) {
  if (results.length > 0) {
    const lines = results.map(({ call, text }) => `${call?.name}(${call?.input.city}) = ${text}`);
    return { reasoning: "Now I know.", text: lines.sort().join("; "), calls: [] };
  }
  if (tools.length === 0) return { text: wantsJson ? JSON.stringify(STRUCTURED) : GREETING, calls: [] };
  const calls = [tools[0], tools.at(-1)].map((name, index) => ({ name, input: { city: CITIES[index] } }));
  return { reasoning: REASONING, text: "Let me look.", calls };
}

/** The text as a stream would send it, a few characters at a time. */
export const piecesOf = (text = "") => text.match(/.{1,7}/gsu) ?? [];

/** A signature that only this signer gives for this text. It is as long as real ones are, which is too long for an id. */
export function signerOf(name) {
  return (text) => Buffer.concat(Array(5).fill(createHmac("sha512", name).update(text).digest())).toString("base64");
}

export const newId = (prefix) => `${prefix}${randomBytes(11).toString("hex")}`;

export function serverSentEvent(data, name?) {
  return `${name ? `event: ${name}\n` : ""}data: ${typeof data === "string" ? data : JSON.stringify(data)}\n\n`;
}
