import { MAX_EVENT_BYTES } from "../formats/neutral/limits.js";

/** Counts and a model's name are far smaller. The text of most replies is too. */
const MAX_MEMBER_BYTES = 256 * 1024;

const [QUOTE, BACKSLASH, COMMA, OPEN_ARRAY, CLOSE_ARRAY, OPEN_OBJECT, CLOSE_OBJECT] = Buffer.from('"\\,[]{}');

/**
 * Cuts a JSON text, in chunks that may end anywhere, into the members of its object or the items of its array. Only one
 * piece is in memory at a time, and of one that is too large only the size is told. It does not check the text.
 */
export class JsonPieces {
  #depth = 0;
  #isArray = false;
  #isInString = false;
  #isEscaped = false;
  #parts: Uint8Array[] = [];
  #size = 0;

  /** `onPiece` gets an item as it is, and a member as an object of its own. */
  constructor(
    private readonly onPiece: (text: string) => void,
    private readonly onSkipped: (bytes: number) => void,
  ) {}

  write(chunk: Uint8Array): void {
    let start = 0;
    for (let at = 0; at < chunk.length; at++) {
      const byte = chunk[at];
      if (this.#isInString) {
        this.#isInString = this.#isEscaped || byte !== QUOTE;
        this.#isEscaped = !this.#isEscaped && byte === BACKSLASH;
      } else if (byte === QUOTE) {
        this.#isInString = true;
      } else if (byte === OPEN_OBJECT || byte === OPEN_ARRAY) {
        if (this.#depth++ > 0) continue;
        this.#isArray = byte === OPEN_ARRAY;
        start = at + 1;
      } else if (
        byte === CLOSE_OBJECT || byte === CLOSE_ARRAY ? --this.#depth === 0 : byte === COMMA && this.#depth === 1
      ) {
        this.#keep(chunk.subarray(start, at));
        this.end();
        start = at + 1;
      }
    }
    if (this.#depth > 0) this.#keep(chunk.subarray(start));
  }

  /** Hands over the piece so far, which is not valid JSON if the text was cut in it. */
  end(): void {
    const [bytes, size] = [Buffer.concat(this.#parts), this.#size];
    [this.#parts, this.#size] = [[], 0];
    if (bytes.length < size) this.onSkipped(size);
    else if (size > 0) this.onPiece(this.#isArray ? bytes.toString() : `{${bytes}}`);
  }

  #keep(part: Uint8Array): void {
    this.#size += part.length;
    if (this.#size > (this.#isArray ? MAX_EVENT_BYTES : MAX_MEMBER_BYTES)) this.#parts = [];
    else this.#parts.push(part);
  }
}
