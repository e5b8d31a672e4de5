// The variables that Flux replaces after it has run Kustomize, in the syntax of its envsubst package.
import { Limit } from "../limits.js";
import { parseDocument } from "../parse-document.js";

/** Gives a variable's value, or `null` if it has one that we do not know, or `undefined` if it is not set. */
export type Lookup = (name: string) => string | null | undefined;

/** A text with its variables replaced. Unless `isKnown`, some of them still stand as they were written. */
export interface Substituted {
  text: string;
  isKnown: boolean;
}

/** The names that Flux lets a value have. */
export const VARIABLE_NAME = /^[A-Za-z_]\w*$/;

const HEAD = /\$\{(?:#([\p{L}\p{Nd}_]+)(?=\})|([\p{L}\p{Nd}_]+)(:[-=?+]?|=|[,^]{1,2}|\/[/#%]?|##?|%%?|(?=\})))/uy;
const DEFAULTING = /^(?::[-=?+]|=)$/;

/** An operator would take too long on a longer value, or could make far too much of it. */
const MAX_OPERAND = 1000;

class Malformed extends Error {}

/** Replaces `${NAME}` and its forms with operators, and `$$` with `$`. A text that Flux cannot parse stays as it is. */
export function substitute(text: string, lookup: Lookup): Substituted {
  let at = 0;

  /** Reads up to one of the `stops`, or to the end. Within an operand, only the patterns of `/` have escapes. */
  function read(stops: string, escapes: readonly string[], depth: number): Substituted {
    const result = { text: "", isKnown: true };
    let start = at;
    while (at < text.length && !stops.includes(text.charAt(at))) {
      const isEscape = escapes.some((one) => text.startsWith(one, at));
      if (!isEscape && !text.startsWith("${", at)) {
        at++;
        continue;
      }
      result.text += text.slice(start, at);
      const from = at;
      if (isEscape) at += 2;
      const value = isEscape ? text.charAt(from + 1) : expression(depth + 1);
      result.text += value ?? text.slice(from, at);
      result.isKnown &&= value !== undefined;
      start = at;
    }
    result.text += text.slice(start, at);
    return result;
  }

  function operandsOf(operator: string, depth: number): Substituted[] {
    if (!/^[:=/#%]/.test(operator)) return [];
    if (operator !== ":" && !operator.startsWith("/")) return [read("}", [], depth)];
    const escapes = operator === ":" ? [] : ["$$", "\\/", "\\\\"];
    const first = read(operator === ":" ? ":}" : "/", escapes, depth);
    if (text[at] !== operator[0]) return [first];
    while (text[at] === operator[0]) at++;
    return text[at] === "}" ? [first] : [first, read("}", escapes, depth)];
  }

  function expression(depth: number): string | undefined {
    HEAD.lastIndex = at;
    const [head, measured, name = measured, operator = ""] = HEAD.exec(text) ?? [];
    if (!head || !name || depth > Limit.Depth) throw new Malformed();
    at += head.length;
    const operands = operandsOf(operator, depth);
    if (text[at++] !== "}") throw new Malformed();
    const value = lookup(name);
    if (value === null) return undefined;
    const texts = operands.every(({ isKnown }) => isKnown) ? operands.map((operand) => operand.text) : undefined;
    if (DEFAULTING.test(operator)) return value || texts?.[0];
    if (value === undefined || !texts) return undefined;
    return measured ? String(Buffer.byteLength(value)) : apply(operator, value, texts);
  }

  try {
    return read("", ["$$"], 0);
  } catch (error) {
    if (error instanceof Malformed) return { text, isKnown: true };
    throw error;
  }
}

function apply(operator: string, value: string, [first = "", second]: readonly string[]): string | undefined {
  if (operator === "") return value;
  if ([value, first, second ?? ""].some(({ length }) => length > MAX_OPERAND)) return undefined;
  switch (operator) {
    case ",":
      return value.replace(/^./u, (letter) => letter.toLowerCase());
    case ",,":
      return value.toLowerCase();
    case "^":
      return value.replace(/^./u, (letter) => letter.toUpperCase());
    case "^^":
      return value.toUpperCase();
    case ":":
      return substring(value, first, second);
    case "/":
      return value.replace(first, () => second ?? "");
    case "//":
      return value.replaceAll(first, () => second ?? "");
    case "/#":
      return second !== undefined && value.startsWith(first) ? second + value.slice(first.length) : value;
    case "/%":
      return second !== undefined && value.endsWith(first)
        ? value.slice(0, value.length - first.length) + second
        : value;
    default:
      return /^[#%]/.test(operator) ? trimmed(value, first, operator) : value;
  }
}

function substring(value: string, offset: string, length: string | undefined): string {
  if (![offset, length ?? "0"].every((text) => /^[-+]?\d+$/.test(text))) return value;
  return value.slice(Number(offset)).slice(0, length === undefined ? undefined : Number(length));
}

/** `#` cuts a prefix and `%` a suffix: the shortest that fits the pattern or, with the sign twice, the longest. */
function trimmed(value: string, pattern: string, operator: string): string | undefined {
  const [before = "", after, ...more] = pattern.split("*");
  // Of the shell's patterns, manifests use only text with one star.
  if (more.length > 0 || /[?[\\]/.test(pattern)) return undefined;
  const fits = (part: string) =>
    after === undefined
      ? part === before
      : part.length >= pattern.length - 1 && part.startsWith(before) && part.endsWith(after);
  const isPrefix = operator.startsWith("#");
  const sizes = Array.from({ length: value.length }, (_, index) => index + 1);
  if (operator.length === 2) sizes.reverse();
  const size = sizes.find((one) => fits(isPrefix ? value.slice(0, one) : value.slice(-one))) ?? 0;
  return isPrefix ? value.slice(size) : value.slice(0, value.length - size);
}

/** Matches a string that Kustomize writes with quotes, or as a block. */
const NEEDS_QUOTES = /^(?:[\s#,[\]{}&*!|>'"%@`]|[-?:] )|: | #|[\n\t]|[: ]$/;

/**
 * The value that a string has once its variables are replaced. Flux replaces them in Kustomize's output, which has only
 * the quotes that it needs, and parses that again. So `"${PORT}"` becomes a number, whatever its author's quotes.
 */
export function reread(written: string, substituted: string): unknown {
  if (NEEDS_QUOTES.test(written)) return substituted;
  const { value } = parseDocument(`- ${substituted}`, { values: 0 });
  return Array.isArray(value) && value.length === 1 ? value[0] : substituted;
}
