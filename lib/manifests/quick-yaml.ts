import type { JsonObject } from "../../schemas/admission/json.js";
import { Limit } from "./limits.js";
import { readScalar, surpriseOf } from "./scalars.js";

const COMMENT = "#[ -~\\u00a0-\\u2027]*";
const LINE_END = `(?: +${COMMENT}| *)\\r?(?:\\n|$)`;

const MARKER = new RegExp(`---${LINE_END}`, "y");
const EMPTY_LINE = new RegExp(` *(?:${COMMENT})?\\r?(?:\\n|$)`, "y");
const REST_OF_LINE = new RegExp(LINE_END, "y");
const KEY = /[A-Za-z][\w./-]{0,400}:(?=[ \r\n]|$)/y;
const PLAIN = /[\w./](?:[!-9;-~]|:(?=[!-~])| +(?=[!"$-~]))*/y;
const OTHER = /"[ !#-[\]-~]*"|'[ -&(-~]*'|\{\}|\[\]/y;

const [NEWLINE, SPACE, HASH, DASH] = [0x0a, 0x20, 0x23, 0x2d];
const GIVE_UP = new Error("this needs js-yaml");

/**
 * Reads the plainest YAML, as most manifests are, several times faster than js-yaml: block mappings and lists of
 * one-line scalars. For anything else, or anything that deserves a warning, it gives `undefined`.
 */
export function readQuickYaml(text: string): JsonObject | undefined {
  try {
    return new Reader(text).document();
  } catch (error) {
    // A very long scalar can overflow the stack of a regular expression.
    if (error === GIVE_UP || error instanceof RangeError) return undefined;
    throw error;
  }
}

class Reader {
  private at = 0;
  /** The column of `at`, which is at the next key or dash. It is -1 at the end of the text. */
  private column = 0;

  constructor(private readonly text: string) {}

  document(): JsonObject {
    this.take(MARKER);
    this.nextLine();
    if (this.column !== 0) throw GIVE_UP;
    return this.mapping(1);
  }

  private mapping(depth: number): JsonObject {
    const { column, text } = this;
    const result: JsonObject = {};
    if (depth >= Limit.Depth - 1) throw GIVE_UP;
    do {
      const start = this.at;
      if (!this.take(KEY)) throw GIVE_UP;
      const key = text.slice(start, this.at - 1);
      if (Object.hasOwn(result, key) || readScalar(key) !== undefined) throw GIVE_UP;
      result[key] = this.endLine() ? this.block(column, depth + 1) : this.scalar();
    } while (this.column === column);
    if (this.column > column) throw GIVE_UP;
    return result;
  }

  /** The value on the lines below a key. A list may stand at the key's own column. */
  private block(keyColumn: number, depth: number): unknown {
    this.nextLine();
    if (this.column >= keyColumn && this.isAtDash()) return this.list(depth);
    return this.column > keyColumn ? this.mapping(depth) : null;
  }

  private list(depth: number): unknown[] {
    const { column } = this;
    const items: unknown[] = [];
    do {
      this.at++;
      this.column += 1 + this.skipSpaces();
      KEY.lastIndex = this.at;
      items.push(KEY.test(this.text) ? this.mapping(depth + 1) : this.scalar());
    } while (this.column === column && this.isAtDash());
    if (this.column > column) throw GIVE_UP;
    return items;
  }

  private scalar(): unknown {
    this.skipSpaces();
    const start = this.at;
    const isPlain = this.take(PLAIN);
    if (!isPlain && !this.take(OTHER)) throw GIVE_UP;
    const written = this.text.slice(start, this.at);
    if (!this.endLine()) throw GIVE_UP;
    this.nextLine();
    if (!isPlain) return written === "{}" ? {} : written === "[]" ? [] : written.slice(1, -1);
    const value = readScalar(written);
    if (typeof value === "number" && surpriseOf(written, value)) throw GIVE_UP;
    return value === undefined ? written : value;
  }

  /** Moves from the start of a line to the first thing that is not blank or a comment. */
  private nextLine(): void {
    while (this.at < this.text.length) {
      this.column = this.skipSpaces();
      if (this.text.charCodeAt(this.at) > HASH || !this.take(EMPTY_LINE)) return;
    }
    this.column = -1;
  }

  /** Moves past the end of the line, if only spaces and a comment are left. Most lines need no pattern for that. */
  private endLine(): boolean {
    const next = this.text.charCodeAt(this.at);
    if (next === SPACE && this.text.charCodeAt(this.at + 1) > HASH) return false;
    if (next !== NEWLINE) return this.take(REST_OF_LINE);
    this.at++;
    return true;
  }

  private skipSpaces(): number {
    const start = this.at;
    while (this.text.charCodeAt(this.at) === SPACE) this.at++;
    return this.at - start;
  }

  private isAtDash(): boolean {
    return this.text.charCodeAt(this.at) === DASH && this.text.charCodeAt(this.at + 1) === SPACE;
  }

  private take(pattern: RegExp): boolean {
    pattern.lastIndex = this.at;
    if (!pattern.test(this.text)) return false;
    this.at = pattern.lastIndex;
    return true;
  }
}
