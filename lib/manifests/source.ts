import type { Diagnostic, Position } from "../../schemas/diagnostic.js";
import type { Origin } from "../../schemas/origin.js";
import type { Flaw } from "./flaw.js";
import { type Outline, offsetOf, outlineOf } from "./outline.js";
import type { Chunk } from "./split-documents.js";

/** One document's text, which is parsed for positions only if someone asks for one. */
export class Source {
  #outline: Outline | undefined;
  #lineStarts: number[] | undefined;

  constructor(
    readonly file: string,
    private readonly chunk: Chunk,
  ) {}

  /** The line of the first thing that is not blank, a comment or a marker. */
  firstLine(): number {
    const { text, line } = this.chunk;
    const filler = /(?:---)?[ \t\r]*(?:#.*\r?)?\n/y;
    let skipped = 0;
    while (filler.test(text)) skipped++;
    return line + skipped;
  }

  locate(field: string): Position {
    try {
      this.#outline ??= outlineOf(this.chunk.text);
    } catch {
      // JSON may break a line before a colon, which YAML may not.
      this.#outline = { root: undefined, start: 0, members: new Map() };
    }
    return this.#positionAt(offsetOf(this.#outline, field));
  }

  place({ offset, ...problem }: Flaw): Diagnostic {
    const position = offset === 0 ? { line: this.firstLine(), column: this.chunk.column } : this.#positionAt(offset);
    return { ...problem, file: this.file, ...position };
  }

  #positionAt(offset: number): Position {
    const { text, line, column } = this.chunk;
    this.#lineStarts ??= [0, ...Array.from(text.matchAll(/\n/g), ({ index }) => index + 1)];
    let [low, high] = [0, this.#lineStarts.length];
    while (high - low > 1) {
      const middle = (low + high) >> 1;
      if ((this.#lineStarts[middle] ?? 0) <= offset) low = middle;
      else high = middle;
    }
    return { line: line + low, column: offset - (this.#lineStarts[low] ?? 0) + (low === 0 ? column : 1) };
  }
}

/** `prefix` is the path from the document to the object, which is empty unless that is an item of a List. */
export class ObjectOrigin implements Origin {
  readonly file: string;

  constructor(
    private readonly source: Source,
    private readonly prefix: string,
  ) {
    this.file = source.file;
  }

  get line(): number {
    return this.prefix === "" ? this.source.firstLine() : this.locate("").line;
  }

  locate(field: string): Position {
    return this.source.locate(this.prefix + field);
  }
}
