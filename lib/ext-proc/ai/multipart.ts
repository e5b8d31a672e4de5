// Servers differ over every loose end of a multipart form, and a field that only they see would pass a guard by. So
// this takes only the plain form that clients write.

import { unescape as percentDecode } from "node:querystring";
import { bufferOf } from "../json/buffer-of.js";
import { MAX_ENTRIES } from "../json/json-scanner.js";
import { Rejection } from "./rejection.js";
import { MODEL_KEY } from "./request-body.js";

const MAX_HEAD_BYTES = 16 * 1024;

const CONTENT_TYPE =
  /^multipart\/form-data(?: *; *charset=[\w"-]+)? *; *boundary=(?:([\w'+./=:-]{1,200})|"([\w'()+,./=:? -]{0,199}[\w'()+,./=:?-])")(?: *; *charset=[\w"-]+)? *;?$/i;
const HEADER_LINE = /^[\w-]+:[^\r\n\0]*$/;
const DISPOSITION = /^content-disposition:/i;
const FIELD_NAME = /^content-disposition:[ \t]*form-data *(?:;.*)?; *name=(?:"([^"\\]*)"|([\w.[\]-]+)) *(?:;|$)/i;
const NAME_PARAMETER = /\bname\s*[*=]/gi;

/** One field of a form. Its `head` is the text of its headers. */
export interface FormPart {
  name: string;
  head: string;
  value: Buffer;
}

/** The parts of a `multipart/form-data` body, as views of it. Throws a Rejection unless it has only one reading. */
export function formParts(body: Buffer, contentType: string): FormPart[] {
  const delimiter = Buffer.from(delimiterOf(contentType));
  const textAt = (start: number, length = 2) => body.toString("latin1", start, start + length);
  const parts: FormPart[] = [];
  let at = textAt(0) === "\r\n" ? 2 : 0;
  if (body.indexOf(delimiter) !== at) throw malformed("it does not begin with its boundary");
  for (at += delimiter.length; textAt(at) === "\r\n"; ) {
    const next = body.indexOf(delimiter, at);
    if (next < 0 || textAt(next - 2) !== "\r\n") throw malformed("a part does not end with CRLF and the boundary");
    if (parts.length === MAX_ENTRIES) throw malformed(`it has more than ${MAX_ENTRIES} parts`);
    parts.push(readPart(body.subarray(at + 2, next - 2)));
    at = next + delimiter.length;
  }
  if (!/^--(?:\r\n){0,2}$/.test(textAt(at, 7))) throw malformed("it does not end with its closing boundary");
  return parts;
}

/** A copy of a form whose only field `model` has this value. */
export function formWithModel(body: Uint8Array, contentType: string, model: string): Uint8Array {
  const delimiter = delimiterOf(contentType);
  const others = formParts(bufferOf(body), contentType).filter(({ name }) => !MODEL_KEY.test(name));
  const own = { head: 'Content-Disposition: form-data; name="model"', value: Buffer.from(model) };
  const latin1 = (text: string) => Buffer.from(text, "latin1");
  const parts = [own, ...others].flatMap(({ head, value }) => [
    latin1(`${delimiter}\r\n${head}\r\n\r\n`),
    value,
    latin1("\r\n"),
  ]);
  return Buffer.concat([...parts, latin1(`${delimiter}--\r\n`)]);
}

export function isMultipart(contentType: string): boolean {
  return /multipart\/form-data/i.test(contentType);
}

function delimiterOf(contentType: string): string {
  const [, plain, quoted] = CONTENT_TYPE.exec(contentType) ?? [];
  const boundary = plain ?? quoted;
  if (!boundary || /boundary=/i.test(boundary)) throw malformed("its Content-Type does not give one plain boundary");
  return `--${boundary}`;
}

function readPart(part: Buffer): FormPart {
  const end = part.subarray(0, MAX_HEAD_BYTES).indexOf("\r\n\r\n");
  if (end < 0) throw malformed(`a part's headers do not end within ${MAX_HEAD_BYTES} bytes`);
  const head = part.toString("latin1", 0, end);
  const lines = head.split("\r\n");
  if (!lines.every((line) => HEADER_LINE.test(line))) throw malformed("a part has a folded or broken header");
  const [disposition = "", ...more] = lines.filter((line) => DISPOSITION.test(line));
  const hasOneName = more.length === 0 && head.match(NAME_PARAMETER)?.length === 1;
  const [, quoted, plain] = (hasOneName && FIELD_NAME.exec(disposition)) || [];
  const name = quoted ?? plain;
  if (name === undefined)
    throw malformed('a part does not have exactly one plain name, or its file name holds "name=" or "name*"');
  return { name: percentDecode(name).trim(), head, value: part.subarray(end + 4) };
}

function malformed(why: string): Rejection {
  return new Rejection("invalid_body", `The gateway cannot find the model in this multipart form: ${why}.`);
}
