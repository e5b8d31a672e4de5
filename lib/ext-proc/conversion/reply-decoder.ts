import { FormatError } from "../formats/neutral/fields.js";
import { MAX_KEPT_BYTES } from "../formats/neutral/limits.js";
import { DECODERS } from "../protocol/content-encoding.js";

/** Undoes a reply's `Content-Encoding`, chunk by chunk. One gzip stream may run through all the events of a reply. */
export interface ReplyDecoder {
  /** All that the chunk completes, or why the rest cannot be read. */
  decode(chunk: Uint8Array): Uint8Array | FormatError | Promise<Uint8Array | FormatError>;
  close?(): void;
}

export function replyTooLarge(): FormatError {
  return new FormatError("the body", `is larger than ${MAX_KEPT_BYTES} bytes`);
}

export function createReplyDecoder(encoding: string): ReplyDecoder {
  // A chunk of a stream may have any size: Envoy joins all that arrives while it waits for an answer.
  if (encoding === "identity") return { decode: (chunk) => chunk };
  const stream = DECODERS.get(encoding)?.create();
  if (!stream) return { decode: () => new FormatError("the body", "has an unknown Content-Encoding") };

  let output: Buffer[] = [];
  let size = 0;
  let fault: FormatError | undefined;
  let wake = () => {};
  stream
    .on("data", (part: Buffer) => {
      output.push(part);
      size += part.length;
      if (size > MAX_KEPT_BYTES) stream.destroy(replyTooLarge());
    })
    .on("error", (error) => {
      fault = error instanceof FormatError ? error : new FormatError("the body", `is not valid ${encoding}`);
    })
    .on("close", () => wake());
  return {
    async decode(chunk) {
      if (!stream.destroyed) {
        await new Promise<void>((resolve) => {
          wake = resolve;
          // The last of a chunk's output may follow the callback by a tick.
          stream.write(chunk, () => setImmediate(resolve));
        });
      }
      const decoded = fault ?? Buffer.concat(output);
      [output, size] = [[], 0];
      return decoded;
    },
    close: () => stream.destroy(),
  };
}
