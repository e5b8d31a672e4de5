// gRPC puts five bytes before each message: flags, and then the length.
import { Code, ConnectError } from "@connectrpc/connect";

/** Protobuf's own limit. It leaves the limit on bodies to `maxBodyBytes`, whose refusal a client can read. */
export const MAX_MESSAGE_BYTES = 2 ** 31 - 1;

const PREFIX_BYTES = 5;
const COMPRESSED = 1;
/** Up to this, a copy into Node's pool of small buffers costs less than a second write. */
const MAX_COPIED_BYTES = 4000;

/** A message behind its prefix, as the chunks to write. */
export function frame(message: Uint8Array): Uint8Array[] {
  const isCopied = message.length <= MAX_COPIED_BYTES;
  const first = Buffer.allocUnsafe(PREFIX_BYTES + (isCopied ? message.length : 0));
  first.writeUInt8(0, 0);
  first.writeUInt32BE(message.length, 1);
  if (!isCopied) return [first, message];
  first.set(message, PREFIX_BYTES);
  return [first];
}

/** Takes the messages out of a stream's chunks, however those are cut. */
export class FrameReader {
  readonly #chunks: Buffer[] = [];
  /** How much of the first chunk has been read. */
  #offset = 0;
  readonly #prefix = Buffer.allocUnsafe(PREFIX_BYTES);
  /** Present from a prefix until its message is whole. */
  #message?: Buffer;
  #filled = 0;

  /** Whether a message has begun and is not whole, once `take` has given `undefined`. */
  get isPartial(): boolean {
    return this.#filled > 0 || this.#message !== undefined;
  }

  push(chunk: Buffer): void {
    this.#chunks.push(chunk);
  }

  /** The next message, if all of it has come. Throws a ConnectError for one that is too large or compressed. */
  take(): Uint8Array | undefined {
    if (!this.#message) {
      if (!this.#fill(this.#prefix)) return undefined;
      const length = this.#prefix.readUInt32BE(1);
      if (length > MAX_MESSAGE_BYTES) {
        const text = `a message of ${length} bytes is over the limit of ${MAX_MESSAGE_BYTES}`;
        throw new ConnectError(text, Code.ResourceExhausted);
      }
      // Memory of its own: a view would keep the bytes of other streams alive, which no budget counts.
      this.#message = Buffer.allocUnsafeSlow(length);
    }
    const message = this.#message;
    if (!this.#fill(message)) return undefined;
    this.#message = undefined;
    if (this.#prefix.readUInt8(0) & COMPRESSED) {
      throw new ConnectError("a message is compressed; turn gRPC compression off for this service", Code.Internal);
    }
    return new Uint8Array(message.buffer, message.byteOffset, message.length);
  }

  /** Copies what has come into `target`, and says whether that is now full. */
  #fill(target: Buffer): boolean {
    for (let chunk = this.#chunks[0]; chunk && this.#filled < target.length; chunk = this.#chunks[0]) {
      const copied = chunk.copy(target, this.#filled, this.#offset);
      this.#filled += copied;
      this.#offset += copied;
      if (this.#offset < chunk.length) break;
      this.#chunks.shift();
      this.#offset = 0;
    }
    if (this.#filled < target.length) return false;
    this.#filled = 0;
    return true;
  }
}
