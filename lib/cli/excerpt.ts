import { holdsToken } from "../../schemas/admission/token-like.js";
import { rereadText } from "../manifests/read-text.js";

/** Gives a line of a file, or as much of it as can hold no secret, or `undefined`. */
export type ExcerptReader = (file: string, line: number) => string | undefined;

const SECRET_OBJECT = /kind["']?\s*:\s*["']?\w*secret(?:list)?\b(?![-.])|stringData|^\W*data\W*:/im;
const CREDENTIAL = /inlin|token|authoriz|api.?key|passw|bearer|basic.?auth|\{SHA\}|:\/\/[^/\s]*@/i;

const KEY = /^[\s-]*"?[a-z]{1,30}"?: /i;
const BLOCK_OF_TEXT = /[:-]\s+[|>]/;

/** A key with no value, a word under `kind` or `type`, or one plain value under a key that never holds a credential. */
const HARMLESS_LINES = [
  /^[\s-]*"?[a-z]{1,30}"?:\s*[[{]?\s*$/i,
  /^[\s-]*"?(?:kind|type)"?: +"?[A-Za-z]{0,20}"?,?\s*$/,
  /^[\s-]*"?(?:apiVersion|namespace|host|port|model|region|publisher)"?: +"?[\w./-]{0,40}"?,?\s*$/,
];

/**
 * The lines that need showing are the mistaken ones, where a token may sit under a misspelt key or in broken YAML. So
 * this goes by the text of the whole document and not by its fields, and errs towards showing nothing.
 */
export function createExcerptReader(): ExcerptReader {
  let current: { file: string; lines: string[]; levels: Level[] } | undefined;
  return (file, line) => {
    if (current?.file !== file) {
      const lines = rereadText(file)?.split(/\r?\n/) ?? [];
      current = { file, lines, levels: levelsOf(lines) };
    }
    const [text, level] = [current.lines[line - 1], current.levels[line - 1]];
    if (text === undefined || level === "secret") return undefined;
    return level === "plain" && !holdsToken(text) ? text : withoutCredential(text);
  };
}

function withoutCredential(line: string): string | undefined {
  if (line.length < 200 && !holdsToken(line) && HARMLESS_LINES.some((shape) => shape.test(line))) return line;
  const key = KEY.exec(line)?.[0];
  return key === undefined || CREDENTIAL.test(key) || holdsToken(key) ? undefined : `${key}...`;
}

type Level = "plain" | "credential" | "secret";

/** For each line, how sensitive its document is. */
function levelsOf(lines: readonly string[]): Level[] {
  const documents: string[][] = [[]];
  for (const line of lines) {
    if (/^---(?:\s|$)/.test(line)) documents.push([]);
    documents.at(-1)?.push(line);
  }
  return documents.flatMap((document) => {
    const has = (pattern: RegExp) => document.some((line) => pattern.test(line));
    // Within a block of text, a token can look like anything.
    const level = has(SECRET_OBJECT)
      ? "secret"
      : !has(CREDENTIAL)
        ? "plain"
        : has(BLOCK_OF_TEXT)
          ? "secret"
          : "credential";
    return document.map((): Level => level);
  });
}
