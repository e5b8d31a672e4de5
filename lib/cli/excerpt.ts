import { rereadText } from "../manifests/read-text.js";

/** Gives a line of a file, or `undefined` if it cannot be read or might hold a secret. */
export type ExcerptReader = (file: string, line: number) => string | undefined;

const SECRET_OBJECT = /kind["']?\s*:\s*["']?\w*secret(?:list)?\b(?![-.])|stringData|^\W*data\W*:/im;
const CREDENTIAL = /inlin|token|authoriz|api.?key|passw|bearer|:\/\/[^/\s]*@/i;

/** A key with no value, or one plain value under a key that never holds a credential. */
const HARMLESS_LINE =
  /^[\s-]*(?:"?[\w-]{1,30}"?:\s*[[{]?|"?(?:apiVersion|kind|type|name|namespace|host|port|model|region|publisher)"?: +"?[\w./-]{0,40}"?,?)\s*$/;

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
    return level === "plain" || (text.length < 200 && HARMLESS_LINE.test(text)) ? text : undefined;
  };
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
    const isSecret = document.some((line) => SECRET_OBJECT.test(line));
    const level = isSecret ? "secret" : document.some((line) => CREDENTIAL.test(line)) ? "credential" : "plain";
    return document.map((): Level => level);
  });
}
