// AWS's binary event stream: frames that each begin with their length, and have headers and checksums.
import { createRequire } from "node:module";
import type * as Smithy from "@smithy/eventstream-codec";
import { FormatError } from "../neutral/fields.js";
import { MAX_EVENT_BYTES } from "../neutral/limits.js";

export interface Frame {
  header(name: string): string | undefined;
  body: string;
}

const LENGTH_BYTES = 4;
/** Two lengths and two checksums. */
const MIN_FRAME_BYTES = 16;

const utf8 = new TextDecoder();
let codec: Smithy.EventStreamCodec | undefined;

/** Cuts chunks into frames. Each byte is copied once, however small the chunks are. */
export class FrameReader {
  /** Has room for the length alone until that is known, and then for the whole frame. */
  #frame = Buffer.alloc(LENGTH_BYTES);
  #filled = 0;

  get isInsideFrame(): boolean {
    return this.#filled > 0;
  }

  /** Throws a FormatError on reaching damage. */
  *read(chunk: Uint8Array): Generator<Frame> {
    for (let offset = 0; offset < chunk.length; ) {
      const piece = chunk.subarray(offset, offset + this.#frame.length - this.#filled);
      this.#frame.set(piece, this.#filled);
      this.#filled += piece.length;
      offset += piece.length;
      if (this.#filled < this.#frame.length) return;
      const full = this.#frame;
      if (full.length === LENGTH_BYTES) {
        this.#frame = Buffer.concat([full], checkedLength(full.readUInt32BE()));
      } else {
        [this.#frame, this.#filled] = [Buffer.alloc(LENGTH_BYTES), 0];
        yield decode(full);
      }
    }
  }
}

function checkedLength(length: number): number {
  if (length > MAX_EVENT_BYTES) throw new FormatError("an event", `is longer than ${MAX_EVENT_BYTES} bytes`);
  if (length < MIN_FRAME_BYTES) throw new FormatError("an event", `is shorter than ${MIN_FRAME_BYTES} bytes`);
  return length;
}

function decode(bytes: Uint8Array): Frame {
  codec ??= loadCodec();
  try {
    const { headers, body } = codec.decode(bytes);
    const header = (name: string) => (headers[name]?.type === "string" ? headers[name].value : undefined);
    return { header, body: utf8.decode(body) };
  } catch {
    throw new FormatError("an event", "has a wrong checksum or damaged headers");
  }
}

/** The package is loaded for the first frame, as it would slow the start of every gateway that has no use for it. */
function loadCodec(): Smithy.EventStreamCodec {
  const { EventStreamCodec }: typeof Smithy = createRequire(import.meta.url)("@smithy/eventstream-codec");
  return new EventStreamCodec(
    (bytes: Uint8Array) => utf8.decode(bytes),
    (text) => Buffer.from(text),
  );
}
