// Regular expressions as Envoy runs them: by RE2, on bytes.
import engines from "../../schemas/admission/engines.cjs";
import { searchAll } from "../../schemas/admission/regex-search.js";

export function matchesWhole(pattern: string, text: string): boolean {
  return compile(pattern).matches(asBytes(text));
}

/** RE2's `GlobalReplace`, for a path in ASCII. The substitution names a group as `\1`. */
export function replaceAll(pattern: string, path: string, substitution: string): string {
  let [result, copied] = ["", 0];
  for (const bounds of searchAll(compile(pattern), [...path])) {
    const group = (_: string, digit: string) => path.slice(bounds[2 * +digit] ?? 0, bounds[2 * +digit + 1] ?? 0);
    result += path.slice(copied, bounds[0]) + substitution.replace(/\\(\d)/g, group);
    copied = bounds[1] ?? copied;
  }
  return result + path.slice(copied);
}

function compile(pattern: string) {
  return engines.re2().RE2JS.compile(asBytes(pattern));
}

function asBytes(text: string): string {
  return Buffer.from(text).toString("latin1");
}
