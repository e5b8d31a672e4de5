import { MAX_EVENT_BYTES } from "../formats/neutral/limits.js";

const [LINE_FEED, RETURN] = [0x0a, 0x0d];

/**
 * Cuts server-sent events apart, and keeps each one's own bytes, so that a stream can go on unchanged but for an event
 * that is left out. An event that is too large goes on unread.
 */
export class ServerEvents {
  #parts: Uint8Array[] = [];
  #size = 0;
  #isLineEmpty = true;
  #followsReturn = false;
  /** Whether the last event went on, and so whether the line feed that may complete its last carriage return does. */
  #keptLast = true;

  /** `onData` says whether the event with that data goes on. */
  constructor(
    private readonly onData: (data: string) => boolean,
    private readonly onSkipped: (bytes: number) => void,
  ) {}

  /** The bytes that can go on now. The start of an event waits for its end. */
  write(chunk: Uint8Array): Uint8Array[] {
    const passed: Uint8Array[] = [];
    let start = 0;
    for (let at = 0; at < chunk.length; at++) {
      const byte = chunk[at];
      const completesReturn = this.#followsReturn && byte === LINE_FEED;
      this.#followsReturn = byte === RETURN;
      if (byte !== LINE_FEED && byte !== RETURN) {
        this.#isLineEmpty = false;
      } else if (completesReturn) {
        if (at > start || this.#size > 0) continue;
        if (this.#keptLast) passed.push(chunk.subarray(at, at + 1));
        start = at + 1;
      } else if (this.#isLineEmpty) {
        passed.push(...this.#keep(chunk.subarray(start, at + 1)), ...this.end());
        start = at + 1;
      } else {
        this.#isLineEmpty = true;
      }
    }
    return start < chunk.length ? [...passed, ...this.#keep(chunk.subarray(start))] : passed;
  }

  /** Ends the event so far. Some servers leave out the blank line after the last one. */
  end(): Uint8Array[] {
    const [event, size] = [Buffer.concat(this.#parts), this.#size];
    [this.#parts, this.#size] = [[], 0];
    if (event.length < size) this.onSkipped(size);
    const data = dataOf(event.toString());
    this.#keptLast = data === "" || this.onData(data);
    return this.#keptLast ? [event] : [];
  }

  #keep(part: Uint8Array): Uint8Array[] {
    this.#parts.push(part);
    this.#size += part.length;
    return this.#size > MAX_EVENT_BYTES ? [Buffer.concat(this.#parts.splice(0))] : [];
  }
}

function dataOf(event: string): string {
  const lines = event.replace(/^\uFEFF/, "").split(/[\r\n]/);
  return lines.flatMap((line) => (line.startsWith("data:") ? line.slice("data:".length) : [])).join("\n");
}
