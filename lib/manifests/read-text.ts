import { createReadStream, readFileSync, statSync } from "node:fs";
import type { Readable } from "node:stream";
import { codeOf, messageOf } from "../runtime/errors.js";
import { ManifestCode } from "./codes.js";
import { DocumentError } from "./flaw.js";
import { Limit, TOO_LARGE } from "./limits.js";

/** How diagnostics name standard input. */
export const STDIN = "<stdin>";

let stdinText: string | undefined;

/** Reads a file, a pipe or `STDIN`, as UTF-8 or UTF-16. Throws a DocumentError. */
export async function readText(file: string): Promise<string> {
  try {
    if (file !== STDIN) return readRegularFile(file) ?? decode(await drain(createReadStream(file)));
    stdinText ??= decode(await drain(process.stdin));
    return stdinText;
  } catch (error) {
    throw error instanceof DocumentError ? error : unreadable(error);
  }
}

/** The text of an input once more, if it can be had without waiting. */
export function rereadText(file: string): string | undefined {
  try {
    return file === STDIN ? stdinText : readRegularFile(file);
  } catch {
    return undefined;
  }
}

/** The first mebibyte of a file that is too large to read. */
export async function readStart(file: string): Promise<string> {
  return decode(await drain(createReadStream(file, { end: 2 ** 20 - 1 })));
}

export function unreadable(error: unknown): DocumentError {
  const cure = codeOf(error) === "EACCES" ? "grant access to it, or exclude it" : "mend it, or exclude it";
  return new DocumentError(
    ManifestCode.UnreadableFile,
    `cannot be read (${codeOf(error) ?? messageOf(error)}); ${cure}`,
  );
}

/** Small files are read several times faster without a trip to the thread pool. */
function readRegularFile(file: string): string | undefined {
  const stats = statSync(file);
  if (!stats.isFile()) return undefined;
  if (stats.size > Limit.Bytes) throw new DocumentError(ManifestCode.LimitExceeded, TOO_LARGE);
  return decode(readFileSync(file));
}

export async function drain(stream: Readable): Promise<Buffer> {
  const parts: Buffer[] = [];
  let size = 0;
  for await (const part of stream) {
    size += part.length;
    if (size > Limit.Bytes) throw new DocumentError(ManifestCode.LimitExceeded, TOO_LARGE);
    parts.push(part);
  }
  return Buffer.concat(parts);
}

/** Windows PowerShell writes UTF-16 when output is redirected. Like kubectl, we know it by its byte order mark. */
function decode(bytes: Buffer): string {
  const mark = bytes.length < 2 ? 0 : bytes.readUInt16BE();
  const encoding = mark === 0xfffe ? "utf-16le" : mark === 0xfeff ? "utf-16be" : "utf-8";
  return new TextDecoder(encoding).decode(bytes);
}
