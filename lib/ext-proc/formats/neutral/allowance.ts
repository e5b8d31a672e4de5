import { FormatError } from "./fields.js";
import { MAX_KEPT_BYTES } from "./limits.js";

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
