// JSON for conversions. `JSON.parse` would round a long id in a tool's arguments, so long integers travel as marked strings.
import { randomBytes } from "node:crypto";
import { FormatError } from "./fields.js";
import { MAX_NESTING, MAX_VALUES } from "./limits.js";

const MARK = randomBytes(12).toString("hex");
const MARKED = new RegExp(`"${MARK}(-?\\d+)"`, "g");
const TOKEN = /["[\]{},]|(?<![\w.+-])-?[1-9]\d{15,400}(?![\w.]|\s*:)/g;

/** Throws a FormatError that calls the text `what`, unless it is JSON within the limits. */
export function parseJson(text: string, what: string): unknown {
  const marked = markLongIntegers(text, what);
  try {
    return JSON.parse(marked);
  } catch {
    throw new FormatError(what, "is not valid JSON");
  }
}

/** Use this for any value that holds a part of what `parseJson` gave. */
export function printJson(value: unknown): string {
  return JSON.stringify(value).replace(MARKED, "$1");
}

/** This also checks the limits, before the parser spends memory on the text. */
function markLongIntegers(text: string, what: string): string {
  let [marked, copied, depth, values] = ["", 0, 0, 0];
  TOKEN.lastIndex = 0;
  for (let match = TOKEN.exec(text); match; match = TOKEN.exec(text)) {
    const [token] = match;
    if (token === '"') TOKEN.lastIndex = endOfString(text, TOKEN.lastIndex);
    else if (token === "]" || token === "}") depth--;
    else if (token.length > 1) {
      marked += `${text.slice(copied, match.index)}"${MARK}${token}"`;
      copied = TOKEN.lastIndex;
    } else {
      if (token !== "," && ++depth > MAX_NESTING) throw new FormatError(what, `is nested over ${MAX_NESTING} deep`);
      if (++values > MAX_VALUES) throw new FormatError(what, `has over ${MAX_VALUES} values`);
    }
  }
  return marked + text.slice(copied);
}

function endOfString(text: string, start: number): number {
  for (let quote = text.indexOf('"', start); quote >= 0; quote = text.indexOf('"', quote + 1)) {
    let backslashes = 0;
    while (text[quote - 1 - backslashes] === "\\") backslashes++;
    if (backslashes % 2 === 0) return quote + 1;
  }
  return text.length;
}
