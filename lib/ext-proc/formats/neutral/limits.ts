// The limits of a conversion. docs/formats.md states them.
import { FormatError } from "./fields.js";

/** Of any JSON text. `JSON.stringify` runs out of stack at a few thousand levels. */
export const MAX_NESTING = 256;
/** In any one JSON text. A body of tiny values would take 25 times its size in memory. */
export const MAX_VALUES = 1_000_000;
/** Of one event of a server's stream. Gemini sends a whole image in one. */
export const MAX_EVENT_BYTES = 16 * 1024 * 1024;
/** Of a plain reply, and of all that a stream's reader or writer keeps from one event to the next. */
export const MAX_KEPT_BYTES = 32 * 1024 * 1024;
export const MAX_TOOLS = 2000;

/** What one more part costs beside its text, so that a stream of empty parts is bounded too. */
export const PART_BYTES = 256;

/** Counts what one stream keeps. The function takes a size to add, and throws a FormatError past the limit. */
export function allowance(): (bytes: number) => void {
  let kept = 0;
  return (bytes) => {
    kept += bytes;
    if (kept > MAX_KEPT_BYTES) throw new FormatError("the reply", `needs more than ${MAX_KEPT_BYTES} bytes to be kept`);
  };
}
