import engines from "../../schemas/admission/engines.cjs";
import { Code } from "./codes.js";
import type { Reporter } from "./reporter.js";

/** Envoy's limit on a compiled expression, as our bootstraps set it. Its default of 100 refuses ordinary patterns. */
export const MAX_REGEX_PROGRAM_SIZE = 100_000;

/** RE2 matches bytes, and needs up to this many instructions for one range of code points. */
const INSTRUCTIONS_PER_WIDE_RANGE = 20;

/** Quoted text, or one escape. The groups are a class's name, long or short, and a hexadecimal or octal code. */
const ESCAPE = /\\(?:Q.*?(?:\\E|$)|[pP](?:\{\^?([^}]*)\}|(.))|x\{(\w+)\}|([0-7]{3})|.)/gs;

/** Our RE2 knows more classes than Envoy's. Those of other scripts could match no single byte anyway. */
const BYTE_CLASS = /^(?:Any|Common|Latin|C[cfos]?|L[lmotu]?|M[cen]?|N[dlo]?|P[cdefios]?|S[ckmo]?|Z[lps]?)$/;

/** Quoted text, an escape, a class, a repeat count or one character. The groups are the count's bounds. */
const TOKEN = /\\Q.*?(?:\\E|$)|\\[pPx]\{[^}]*\}|\\.|\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]\\])*\]?|\{(\d+)(?:,(\d*))?\}|./gs;

/** RE2 refuses a greater count. */
const MAX_REPEAT = 1000;

const TOO_LARGE = "this regular expression is too large for Envoy; use smaller repeat counts";

/**
 * About how many instructions an expression compiles to, found without compiling it. A few kilobytes can stand for
 * millions, which take seconds to compile. One that is past Envoy's limit counts as nothing, since it is never sent.
 */
export function estimateProgramSize(pattern: string): number {
  const size = expandedLength(pattern);
  return size > MAX_REGEX_PROGRAM_SIZE ? 0 : size;
}

/** The length of an expression with its repeats written out. */
function expandedLength(pattern: string): number {
  /** The length at which each open group began. */
  const groups: number[] = [];
  let length = 0;
  let last = 0;
  for (const [token, least, most] of pattern.matchAll(TOKEN)) {
    if (token === "(") groups.push(length++);
    else if (token === ")") last = length - (groups.pop() ?? 0);
    else if (least !== undefined) length += last * (Math.min(Math.max(Number(most || least), 1), MAX_REPEAT) - 1);
    else {
      // A class has about one range for every three characters, and a Unicode class has many.
      last = /^\\Q/.test(token) ? token.length : Math.ceil(token.length / 3) + (/\\[pP]/.test(token) ? 20 : 0);
      length += last;
    }
  }
  return length;
}

/**
 * Reports an error at `field` unless Envoy can compile the RE2 expression. Envoy rejects a whole route table for one
 * that it cannot.
 */
export function checkRegex(pattern: string, field: string, reporter: Reporter): void {
  const fault = faultOf(pattern);
  if (fault) reporter.error(Code.InvalidValue, field, fault);
}

function faultOf(pattern: string): string | undefined {
  if (pattern === "") return "this regular expression is empty; write one, such as /.*";
  if (expandedLength(pattern) > MAX_REGEX_PROGRAM_SIZE) return TOO_LARGE;
  let size: number;
  try {
    size = programSize(pattern);
  } catch (error) {
    const reason = error instanceof Error ? error.message.replace(/^error parsing regexp: /, "") : "";
    // The parser often quotes the whole pattern, which may hold a token that a header must have.
    return `this is not an RE2 regular expression (${reason.replace(`: \`${pattern}\``, "")}); correct it`;
  }
  const wide = [...pattern.matchAll(ESCAPE)].find(isBeyondBytes);
  if (wide) return `Envoy matches bytes, and cannot use ${wide[0]}; write the characters or their bytes instead`;
  return size > MAX_REGEX_PROGRAM_SIZE ? TOO_LARGE : undefined;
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
