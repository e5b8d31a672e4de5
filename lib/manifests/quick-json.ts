import { Limit } from "./limits.js";

/**
 * Parses a document that is a JSON object, or gives `undefined`. It `isPlain` if there is nothing to report about it:
 * no duplicate key and no rounded number.
 */
export function readQuickJson(text: string): { value: unknown; isPlain: boolean } | undefined {
  const written = /^\s*\{/.test(text) ? countWrittenKeys(text) : undefined;
  if (written === undefined) return undefined;
  try {
    const value: unknown = JSON.parse(text);
    return { value, isPlain: countKeys(value) === written };
  } catch {
    return undefined;
  }
}

/** `undefined` past the limit on nesting, which `JSON.parse` would follow to any depth. */
function countWrittenKeys(text: string): number | undefined {
  let [keys, depth] = [0, 0];
  for (let at = 0; at < text.length; at++) {
    const character = text[at];
    if (character === '"') at = endOfString(text, at);
    else if (character === ":") keys++;
    else if (character === "}" || character === "]") depth--;
    else if ((character === "{" || character === "[") && ++depth > Limit.Depth) return undefined;
  }
  return keys;
}

/** The offset of the quote that closes the JSON string at `start`. */
export function endOfString(text: string, start: number): number {
  let at = start + 1;
  while (at < text.length && text[at] !== '"') at += text[at] === "\\" ? 2 : 1;
  return at;
}

/** NaN if a number is too large to hold exactly. */
function countKeys(value: unknown): number {
  if (typeof value === "number") return Math.abs(value) > Number.MAX_SAFE_INTEGER ? Number.NaN : 0;
  if (typeof value !== "object" || value === null) return 0;
  const children = Object.values(value);
  return children.reduce((sum, child) => sum + countKeys(child), Array.isArray(value) ? 0 : children.length);
}
