import type { Transform } from "node:stream";
import { createBrotliDecompress, createGunzip, createInflate, type ZlibOptions } from "node:zlib";

export interface Decoder {
  create(options?: ZlibOptions): Transform;
  /** What it may hold beside its output, once that is longer than a chunk. */
  windowBytes: number;
}

/** By the value of `Content-Encoding`, in lower case. */
export const DECODERS: ReadonlyMap<string, Decoder> = new Map([
  ["gzip", { create: createGunzip, windowBytes: 0 }],
  ["x-gzip", { create: createGunzip, windowBytes: 0 }],
  ["deflate", { create: createInflate, windowBytes: 0 }],
  ["br", { create: createBrotliDecompress, windowBytes: 16 * 1024 * 1024 }],
]);
