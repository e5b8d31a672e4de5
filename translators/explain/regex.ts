// Regular expressions as Envoy runs them: by RE2, on bytes. The RE2 that checks manifests finds no groups, and so
// could not rewrite a path.
import { RE2JS } from "re2js";

export function matchesWhole(pattern: string, text: string): boolean {
  return RE2JS.compile(asBytes(pattern)).matches(asBytes(text));
}

/** RE2's `GlobalReplace`, for ASCII. The substitution names a group as `\1`. */
export function replaceAll(pattern: string, text: string, substitution: string): string {
  const matcher = RE2JS.compile(asBytes(pattern)).matcher(text);
  let [result, copied, lastEnd] = ["", 0, -1];
  while (matcher.find()) {
    const [start, end] = [matcher.start(), matcher.end()];
    // RE2 takes no empty match where the last one ended.
    if (end === lastEnd) continue;
    result += text.slice(copied, start) + substitution.replace(/\\(\d)/g, (_, group) => matcher.group(+group) ?? "");
    copied = lastEnd = end;
  }
  return result + text.slice(copied);
}

function asBytes(text: string): string {
  return Buffer.from(text).toString("latin1");
}
