import engines from "../../schemas/admission/engines.cjs";
import { Code } from "../codes.js";
import type { Reporter } from "../reporter.js";

/** Envoy's limit on a compiled expression, as our bootstraps set it. Its default of 100 refuses ordinary patterns. */
export const MAX_REGEX_PROGRAM_SIZE = 100_000;

/** RE2 matches bytes, and needs up to this many instructions for one range of code points. */
const INSTRUCTIONS_PER_WIDE_RANGE = 20;

export function checkRegex(pattern: string, field: string, reporter: Reporter): void {
  let size: number;
  try {
    size = programSize(pattern);
  } catch (error) {
    const reason = error instanceof Error ? error.message.replace(/^error parsing regexp: /, "") : "";
    reporter.error(Code.InvalidValue, field, `this is not an RE2 regular expression (${reason}); correct it`);
    return;
  }
  if (size <= MAX_REGEX_PROGRAM_SIZE) return;
  reporter.error(Code.InvalidValue, field, "this regular expression is too large for Envoy; use smaller repeat counts");
}

/** An upper bound of the size that Envoy will measure. */
function programSize(pattern: string): number {
  let size = 0;
  for (const { runes } of engines.re2().RE2JS.compile(pattern).re2().prog.inst) {
    size += 2;
    for (const rune of runes) size += rune < 0x80 ? 1 : INSTRUCTIONS_PER_WIDE_RANGE / 2;
  }
  return size;
}
