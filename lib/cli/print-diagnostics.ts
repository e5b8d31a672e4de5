import picocolors from "picocolors";
import type { Diagnostic } from "../../schemas/diagnostic.js";
import { qualifiedName, type ResourceId } from "../../schemas/resource.js";
import { createExcerptReader } from "./excerpt.js";

/** Where text goes, such as `process.stderr`. */
export interface Output {
  isTTY?: boolean;
  write(text: string): unknown;
}

type Colors = ReturnType<typeof picocolors.createColors>;

const EXCERPT_WIDTH = 100;

/** Writes one line for each diagnostic. A terminal also gets colour, and the line of the manifest with a caret. */
export function printDiagnostics(diagnostics: readonly Diagnostic[], stream: Output): void {
  const colors = colorsFor(stream);
  const readExcerpt = createExcerptReader();
  const lines = diagnostics.map((diagnostic) => {
    const { severity, code, file, line, column = 1 } = diagnostic;
    const paint = severity === "error" ? colors.red : colors.yellow;
    const place = file === undefined ? "" : `${colors.bold(printable(placeOf(diagnostic)))}: `;
    const headline = `${place}${paint(severity)}: ${printable(sentenceOf(diagnostic))} ${colors.dim(`[${code}]`)}\n`;
    if (!stream.isTTY || file === undefined || line === undefined) return headline;
    const text = readExcerpt(file, line);
    if (text === undefined || column > text.length + 1) return headline;
    const from = column > EXCERPT_WIDTH - 20 ? column - 20 : 0;
    const shown = printable(text.slice(from, from + EXCERPT_WIDTH).replaceAll("\t", " "));
    const gutter = (label: string) => colors.dim(`${label.padStart(6)} |`);
    return `${headline}${gutter(String(line))} ${shown}\n${gutter("")} ${" ".repeat(column - 1 - from)}${paint("^")}\n`;
  });
  if (lines.length > 0) stream.write(lines.join(""));
}

export function colorsFor({ isTTY = false }: Output): Colors {
  return picocolors.createColors(isTTY && !process.env.NO_COLOR && process.env.TERM !== "dumb");
}

/** `file:line:column`, as far as they are known. */
export function placeOf({ file, line, column }: Diagnostic): string {
  return [file, line, column].filter((part) => part !== undefined).join(":");
}

/** The object, the field and the message. */
export function sentenceOf({ object, field, message }: Diagnostic): string {
  return [object && subjectOf(object), field, message].filter(Boolean).join(": ");
}

/** Such as `Backend default/openai`. */
export function subjectOf(id: ResourceId): string {
  return [id.kind, id.name && qualifiedName(id)].filter(Boolean).join(" ");
}

/** Names and keys come from the input, and must not move a terminal's cursor or start a line of their own. */
export function printable(text: string): string {
  return text.replace(
    /[\p{Cc}\p{Cs}\u2028-\u202e\ufffe\uffff]/gu,
    (found) => `\\u${found.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}
