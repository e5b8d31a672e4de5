import { Limit } from "./limits.js";

/**
 * Parses a document that is a JSON object, or gives `undefined`. It `isPlain` if there is nothing to report about it:
 * no duplicate key, no rounded number and no great depth.
 */
export function readQuickJson(text: string): { value: unknown; isPlain: boolean } | undefined {
  if (!/^\s*\{/.test(text)) return undefined;
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch {
    return undefined;
  }
  // A string can hold what looks like the end of a key, which only makes the count too high.
  const keyEnd = /"\s*:/g;
  let written = 0;
  while (keyEnd.test(text)) written++;
  return { value, isPlain: countKeys(value, 1) === written };
}

/** NaN if anything is too large or too deep. */
function countKeys(value: unknown, depth: number): number {
  if (typeof value === "number") return Math.abs(value) > Number.MAX_SAFE_INTEGER ? Number.NaN : 0;
  if (typeof value !== "object" || value === null) return 0;
  if (depth > Limit.Depth) return Number.NaN;
  const children = Object.values(value);
  return children.reduce((sum, child) => sum + countKeys(child, depth + 1), Array.isArray(value) ? 0 : children.length);
}
