import { addAbortSignal } from "node:stream";
import { type JsonBody, readJsonBody } from "../json/json-body.js";
import { MAX_ENTRIES, scanArray } from "../json/json-scanner.js";
import { DECODERS } from "../protocol/content-encoding.js";
import { Rejection, tooLarge } from "./rejection.js";

/** Bodies are decompressed side by side, this much at a turn, so that a small one does not wait for large ones. */
const CHUNK_BYTES = 64 * 1024;

/** The keys that a server may take for `model`. Go's match a key in any case, and C's end it at a NUL. */
export const MODEL_KEY = /^model(?:\0|$)/i;

/** What may stop a body's decompression. */
export interface Decoding {
  /** Gives a signal that aborts when nobody waits for the result any more. */
  signal?: () => AbortSignal;
  /** Is told of the memory in use as it grows, and throws a Rejection if there is no room for it. */
  reserve?(bytes: number): void;
}

/** Throws a Rejection unless the body is a JSON object. */
export function jsonBodyOf(bytes: Uint8Array): JsonBody {
  const json = readJsonBody(bytes);
  if (json) return json;
  throw new Rejection("invalid_body", "The request body is not a JSON object.");
}

/** Throws a Rejection unless the body is of at most `limit` bytes once it is decompressed. */
export async function decodeBody(
  bytes: Uint8Array,
  contentEncoding: string | undefined,
  limit: number,
  { signal, reserve }: Decoding = {},
): Promise<Uint8Array> {
  const encoding = contentEncoding?.toLowerCase() || "identity";
  if (encoding === "identity") return bytes;
  const decoder = DECODERS.get(encoding);
  if (!decoder) {
    const message = "The gateway cannot read this Content-Encoding. Use gzip, deflate or br, or no compression.";
    throw new Rejection("unsupported_encoding", message, { "accept-encoding": "gzip, deflate, br" });
  }
  const stream = decoder.create({ chunkSize: CHUNK_BYTES }).end(bytes);
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    for await (const chunk of signal ? addAbortSignal(signal(), stream) : stream) {
      // An abandoned request has given its share back, and must not take another.
      signal?.().throwIfAborted();
      size += chunk.length;
      if (size > limit) throw tooLarge(limit);
      reserve?.(size < CHUNK_BYTES ? size : size + decoder.windowBytes);
      chunks.push(chunk);
    }
  } catch (error) {
    if (error instanceof Rejection) throw error;
    throw new Rejection("invalid_body", `The request body is not valid ${encoding}, as its Content-Encoding says.`);
  }
  return Buffer.concat(chunks);
}

/** A copy in which only the `model` of each object in the array `list` differs. */
export function withModelInEach(bytes: Uint8Array, list: string, model: string): Uint8Array {
  const array = jsonBodyOf(bytes).raw(list);
  if (!array) return bytes;
  const items = scanArray(array);
  if (!items) throw new Rejection("invalid_body", `"${list}" has more than ${MAX_ENTRIES} items. Split the batch.`);
  const offset = array.byteOffset - bytes.byteOffset;
  const parts: Uint8Array[] = [];
  let copied = 0;
  for (const { start, end } of items) {
    const item = readJsonBody(array.subarray(start, end));
    if (!item) continue;
    parts.push(bytes.subarray(copied, offset + start), item.withModel(model));
    copied = offset + end;
  }
  return Buffer.concat([...parts, bytes.subarray(copied)]);
}
