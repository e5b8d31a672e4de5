import { createReplyDecoder, type ReplyDecoder } from "../conversion/reply-decoder.js";
import { FormatError } from "../formats/neutral/fields.js";
import { DECODERS } from "../protocol/content-encoding.js";
import { type Framing, type Reading, UsageReader } from "./usage-reader.js";

/** Reads the body of a successful reply as it passes, and may take the event with the usage out of it. */
export class MeteredReply {
  /** Whether the client gets other bytes than the server sends. They are never compressed. */
  readonly isRewritten: boolean;
  hasEnded = false;
  /** By `performance.now()`, for a stream. */
  firstTokenAt?: number;
  readonly #reader: UsageReader;
  readonly #decoder: ReplyDecoder;
  #unreadBytes = 0;

  constructor(
    readonly framing: Framing,
    contentEncoding: string | undefined,
    hidesUsage: boolean,
  ) {
    const encoding = contentEncoding?.toLowerCase() || "identity";
    this.#reader = new UsageReader(framing);
    this.#decoder = createReplyDecoder(encoding);
    this.isRewritten = hidesUsage && framing === "events" && (encoding === "identity" || DECODERS.has(encoding));
  }

  /** Whether the reply has ended, or the model has said that it is done, after which an SDK may hang up at any event. */
  get mayBeOver(): boolean {
    return this.hasEnded || this.#reader.hasFinishReason;
  }

  get reading(): Reading {
    const { reading } = this.#reader;
    return this.#unreadBytes > 0 ? { ...reading, textBytes: reading.textBytes + this.#unreadBytes } : reading;
  }

  /** What is to take the chunk's place, or `undefined` if the chunk goes on. */
  async read(chunk: Uint8Array, isLast: boolean): Promise<Uint8Array | undefined> {
    const decoded = await this.#decoder.decode(chunk);
    if (decoded instanceof FormatError) this.#unreadBytes += chunk.length;
    const parts = decoded instanceof FormatError ? [] : this.#reader.write(decoded);
    if (isLast) parts.push(...this.#reader.end());
    this.hasEnded = isLast;
    if (this.framing !== "document" && this.#reader.hasText) this.firstTokenAt ??= performance.now();
    if (!this.isRewritten) return undefined;
    const body = Buffer.concat(parts);
    return body.equals(chunk) ? undefined : body;
  }

  close(): void {
    this.#decoder.close?.();
  }
}
