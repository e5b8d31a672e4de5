import { promisify } from "node:util";
import { brotliDecompress, gunzip, inflate } from "node:zlib";
import { codeOf } from "../errors.js";
import { type JsonBody, readJsonBody } from "../ext-proc/json-model.js";
import { MAX_ENTRIES, scanArray } from "../ext-proc/json-scanner.js";
import { Rejection, tooLarge } from "./rejection.js";

const DECODERS = new Map([
  ["gzip", promisify(gunzip)],
  ["x-gzip", promisify(gunzip)],
  ["deflate", promisify(inflate)],
  ["br", promisify(brotliDecompress)],
]);

/** A few kilobytes can grow to the body limit, so bodies take turns. Side by side, each would hold that much at once. */
let lastDecoding: Promise<unknown> = Promise.resolve();

/** A request's body, decompressed and known to be a JSON object. */
export interface RequestBody {
  bytes: Uint8Array;
  json: JsonBody;
}

/** Throws a Rejection unless the body is a JSON object of at most `limit` bytes once it is decompressed. */
export async function readBody(sent: Uint8Array, encoding: string | undefined, limit: number): Promise<RequestBody> {
  const bytes = await decode(sent, encoding?.toLowerCase() || "identity", limit);
  const json = readJsonBody(bytes);
  if (json) return { bytes, json };
  throw new Rejection("invalid_body", "The request body is not a JSON object.");
}

async function decode(bytes: Uint8Array, encoding: string, limit: number): Promise<Uint8Array> {
  if (encoding === "identity") return bytes;
  const decoder = DECODERS.get(encoding);
  if (!decoder) {
    const message = "The gateway cannot read this Content-Encoding. Use gzip, deflate or br, or no compression.";
    throw new Rejection("unsupported_encoding", message, { "accept-encoding": "gzip, deflate, br" });
  }
  const decoding = lastDecoding.then(() => decoder(bytes, { maxOutputLength: limit }));
  lastDecoding = decoding.then(
    () => {},
    () => {},
  );
  return decoding.catch((error) => {
    if (codeOf(error) === "ERR_BUFFER_TOO_LARGE") throw tooLarge(limit);
    throw new Rejection("invalid_body", `The request body is not valid ${encoding}, as its Content-Encoding says.`);
  });
}

/** A copy in which only the `model` of each object in the array `list` differs. */
export function withModelInEach({ bytes, json }: RequestBody, list: string, model: string): Uint8Array {
  const array = json.raw(list);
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
