// Finds the model that a request names. The guards are chosen by the result, so a request in which some server could
// find another model is refused.

import { unescape as percentDecode } from "node:querystring";
import { formParts, isMultipart } from "../ai/multipart.js";
import { Rejection } from "../ai/rejection.js";
import { type Decoding, decodeBody, MODEL_KEY } from "../ai/request-body.js";
import { bufferOf } from "../json/buffer-of.js";
import { MAX_ENTRIES, opensObject, type Span, scanObject } from "../json/json-scanner.js";

/** The longest value that an HTTPRoute can match. */
const MAX_NAME_BYTES = 4096;
/** No way to write a name takes more than six bytes for one, so a text that is cut here is too long in any case. */
const MAX_WRITTEN_BYTES = 8 * MAX_NAME_BYTES;

/** Some servers also part a query at semicolons. */
const MODEL_PARAMETER =
  /(?:^|[&;])(?:m|%[46]d)(?:o|%[46]f)(?:d|%[46]4)(?:e|%[46]5)(?:l|%[46]c)(?:=([^&]*)|(?=[&;]|$))/gi;
/** Gemini's `/models/NAME:method`, and Bedrock's `/model/NAME/call`. */
const MODEL_SEGMENT = /\/models?(?=\/)/g;
const CALL_AFTER_MODEL = /(?::[A-Za-z]+|\/(?:converse(?:-stream)?|invoke(?:-with-[a-z-]+)?|count-tokens))\/?$/;
/** The keys of those bodies of Gemini's that repeat the path's model, as `models/NAME`. No other API takes such a body. */
const GEMINI_KEY =
  /^(?:model|contents?|title|tools|(?:task|output|generation|safety|system|tool|cached)_?(?:type|dimensionality|config|settings|instruction|content))$/i;
/** What a header cannot carry, what Envoy or a server would trim, and what was not UTF-8. */
const UNFIT_NAME = /[\p{Cc}\p{Surrogate}\ufffd]|^\s|\s$/u;
/** A server that obeys another charset, such as UTF-7, reads other keys from the same bytes. */
const OTHER_CHARSET = /charset\s*[*=](?!"?(?:utf-?8|us-ascii|iso-8859-1)"?\s*(?:;|$))/im;
const TRANSFER_ENCODING = /^content-(?:transfer-)?encoding:(?!\s*(?:7bit|8bit|binary)\s*$)/im;
/** White space, byte order marks, and the NULs of UTF-16 and UTF-32. */
const PADDING = new Set([0x00, 0x09, 0x0a, 0x0d, 0x20, 0xef, 0xbb, 0xbf, 0xfe, 0xff]);
const MAX_PADDING_BYTES = 1024;

/** The parts of a request, other than its body, that bear on its model. */
export interface RequestHead {
  /** With its query. */
  path: string;
  /** False for a request that only fetches, where `/models/llama3:latest` is no call of Gemini's. */
  isCall: boolean;
  contentType: string;
  contentEncoding: string;
}

/** What a body names, once for each way to read it that finds a model, and its size when it is decompressed. */
export interface BodyReading {
  names: string[];
  decodedBytes: number;
}

/** Throws a Rejection if the body cannot be read, or names a model twice. */
export async function readModels(
  body: Uint8Array,
  head: RequestHead,
  limit: number,
  decoding: Decoding,
): Promise<BodyReading> {
  if (body.length === 0) return { names: [], decodedBytes: 0 };
  const { contentType, contentEncoding } = head;
  const isGeminiCall = inPath(head) !== undefined;
  if (OTHER_CHARSET.test(contentType))
    throw unsupported("The gateway reads the model only from UTF-8. Use that charset.");
  const sent = bufferOf(body);
  const isForm = isMultipart(contentType);
  // Many servers take JSON under any Content-Type, and curl sends it as a form.
  const inForm = (bytes: Buffer) => (/urlencoded/i.test(contentType) ? inParameters(bytes.toString("latin1")) : []);
  if (/^(?:identity)?$/i.test(contentEncoding)) {
    const names = [...inJson(sent, isGeminiCall), ...inForm(sent), ...(isForm ? inMultipart(sent, contentType) : [])];
    return { names, decodedBytes: sent.length };
  }
  // A server may ignore the encoding, and one body can be valid both ways.
  if (isForm) throw unsupported("The gateway cannot read the model from a compressed form. Send it uncompressed.");
  if (resemblesJson(sent)) throw invalid("The request body is not compressed, though it has a Content-Encoding.");
  const decoded = bufferOf(await decodeBody(sent, contentEncoding, limit, decoding));
  // Decoders differ over what follows the end of a stream, and nothing that follows a whole object can change it.
  if (!opensObject(decoded)) throw invalid("A compressed request body must be a JSON object.");
  return {
    names: [...inJson(decoded, isGeminiCall), ...inForm(decoded), ...inForm(sent)],
    decodedBytes: decoded.length,
  };
}

/** The one model that the path, the query and the body name, if they name any. Throws a Rejection if they disagree. */
export function namedModel(head: RequestHead, inBody: readonly string[]): string | undefined {
  const query = head.path.includes("?") ? head.path.slice(head.path.indexOf("?") + 1) : "";
  checkDecodedQuery(query);
  const [name, ...more] = new Set([inPath(head) ?? [], inParameters(query), inBody].flat());
  if (more.length > 0) throw invalid("The request names different models in its path, query or body. Name one.");
  if (!name) return undefined;
  if (Buffer.byteLength(name) > MAX_NAME_BYTES) throw nameTooLong();
  if (!UNFIT_NAME.test(name)) return name;
  throw invalid("The model's name has a control character, invalid Unicode, or a space at one end. Remove it.");
}

function inPath({ path: target, isCall }: RequestHead): string | undefined {
  const path = percentDecode(target.split("?", 1)[0] ?? "");
  const end = isCall ? path.search(CALL_AFTER_MODEL) : -1;
  const [first, second] = path.slice(0, Math.max(end, 0)).matchAll(MODEL_SEGMENT);
  // Either could be a route's prefix, or a part of the name.
  if (second) throw invalid('The path has "/models/" more than once, so its model is unclear. Name it once.');
  return first && path.slice(first.index + first[0].length + 1, end);
}

/** When Envoy's JWT filter removes `access_token`, it decodes the other parameters, and the server then decodes them again. */
function checkDecodedQuery(query: string): void {
  const decoded = percentDecode(query);
  if (!/(?:^|&)access_token(?:[=&]|$)/.test(decoded)) return;
  // Servers differ over whether a "#" ends the query.
  const readings = [decoded, decoded.replace(/#.*/s, "")].map((text) => inParameters(text)[0]);
  if (readings.every((name) => name === inParameters(query)[0])) return;
  throw invalid('Beside "access_token", this query could be read as naming another model. Send the token in a header.');
}

function inParameters(text: string): string[] {
  const [first, second] = text.matchAll(MODEL_PARAMETER);
  if (!first) return [];
  const value = first[1] ?? "";
  if (second) throw namedTwice();
  if (value.length > MAX_WRITTEN_BYTES) throw nameTooLong();
  if (/[^!-~]|;/.test(value)) throw invalid('The parameter "model" has a character that must be percent-encoded.');
  return [percentDecode(value.replaceAll("+", " "))];
}

function inJson(bytes: Buffer, isGeminiCall: boolean): string[] {
  const members = scanObject(bytes);
  if (!members) {
    if (!resemblesJson(bytes)) return [];
    throw invalid(
      `The gateway cannot read the model from this body. Send one valid JSON object of at most ${MAX_ENTRIES} keys, in UTF-8 with no byte order mark.`,
    );
  }
  const decode = ({ start, end }: Span): unknown => JSON.parse(bytes.toString("utf8", start, end));
  const keys = members.map(({ key }) => String(decode(key)));
  const [first, second] = members.filter((_, index) => MODEL_KEY.test(keys[index] ?? ""));
  if (!first) return [];
  if (second) throw namedTwice();
  if (first.value.end - first.value.start > MAX_WRITTEN_BYTES) throw nameTooLong();
  const value = decode(first.value);
  if (value === null) return [];
  if (typeof value !== "string") throw invalid('The field "model" is not a string.');
  return [isGeminiCall && keys.every((key) => GEMINI_KEY.test(key)) ? value.replace(/^models\//, "") : value];
}

/** Whether a lenient server might read an object here: past a byte order mark, in UTF-16, or before further data. */
function resemblesJson(bytes: Buffer): boolean {
  // No text begins with four NULs, but a gRPC-Web message of 123 bytes has them before its brace.
  if (bytes.length >= 4 && bytes.readUInt32BE(0) === 0) return false;
  const first = bytes.subarray(0, MAX_PADDING_BYTES).find((byte) => !PADDING.has(byte));
  return first === undefined ? bytes.length > MAX_PADDING_BYTES : first === 0x7b;
}

function inMultipart(bytes: Buffer, contentType: string): string[] {
  const [first, second] = formParts(bytes, contentType).filter(({ name }) => MODEL_KEY.test(name));
  if (!first) return [];
  if (second) throw namedTwice();
  if (TRANSFER_ENCODING.test(first.head) || OTHER_CHARSET.test(first.head))
    throw invalid('The form field "model" has an encoding of its own. Send it as plain UTF-8.');
  return [first.value.toString("utf8", 0, MAX_WRITTEN_BYTES)];
}

function namedTwice(): Rejection {
  return invalid('The request has "model" more than once, counting other cases of that name. Send it once.');
}

function nameTooLong(): Rejection {
  return invalid(`The model's name is longer than ${MAX_NAME_BYTES} bytes.`);
}

function invalid(message: string): Rejection {
  return new Rejection("invalid_body", message);
}

function unsupported(message: string): Rejection {
  return new Rejection("unsupported_encoding", message);
}
