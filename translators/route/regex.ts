import engines from "../../schemas/admission/engines.cjs";
import { Code } from "../codes.js";
import type { Reporter } from "../reporter.js";

/** Envoy's limit on a compiled expression, as our bootstraps set it. Its default of 100 refuses ordinary patterns. */
export const MAX_REGEX_PROGRAM_SIZE = 100_000;

/** RE2 matches bytes, and needs up to this many instructions for one range of code points. */
const INSTRUCTIONS_PER_WIDE_RANGE = 20;

/** Quoted text, or one escape. The groups are a class's name, long or short, and a hexadecimal or octal code. */
const ESCAPE = /\\(?:Q.*?(?:\\E|$)|[pP](?:\{\^?([^}]*)\}|(.))|x\{(\w+)\}|([0-7]{3})|.)/gs;

/** Our RE2 knows more classes than Envoy's. Those of other scripts could match no single byte anyway. */
const BYTE_CLASS = /^(?:Any|Common|Latin|C[cfos]?|L[lmotu]?|M[cen]?|N[dlo]?|P[cdefios]?|S[ckmo]?|Z[lps]?)$/;

/** Envoy rejects a whole route table for one expression that it cannot compile. */
export function checkRegex(pattern: string, field: string, reporter: Reporter): void {
  const fault = faultOf(pattern);
  if (fault) reporter.error(Code.InvalidValue, field, fault);
}

function faultOf(pattern: string): string | undefined {
  if (pattern === "") return "this regular expression is empty; write one, such as /.*";
  let size: number;
  try {
    size = programSize(pattern);
  } catch (error) {
    const reason = error instanceof Error ? error.message.replace(/^error parsing regexp: /, "") : "";
    return `this is not an RE2 regular expression (${reason}); correct it`;
  }
  const wide = [...pattern.matchAll(ESCAPE)].find(isBeyondBytes);
  if (wide) return `Envoy matches bytes, and cannot use ${wide[0]}; write the characters or their bytes instead`;
  if (size <= MAX_REGEX_PROGRAM_SIZE) return undefined;
  return "this regular expression is too large for Envoy; use smaller repeat counts";
}

function isBeyondBytes([, long, short, hex = "0", octal = "0"]: RegExpMatchArray): boolean {
  const name = long ?? short;
  if (name !== undefined) return !BYTE_CLASS.test(name);
  return Number.parseInt(hex, 16) > 0xff || Number.parseInt(octal, 8) > 0xff;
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
