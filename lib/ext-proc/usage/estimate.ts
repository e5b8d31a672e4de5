// What a request is taken to have used where its reply does not say. docs/usage.md states these rules.

import type { Usage } from "../formats/neutral/reply.js";
import { bufferOf } from "../json/buffer-of.js";
import type { Reading } from "./usage-reader.js";

const BYTES_PER_TOKEN = 4;
/** Providers charge an image by its pixels, and scale it down to a few hundred or a few thousand tokens. */
const TOKENS_PER_ATTACHMENT = 1000;

/** Base64 in a data URL, or under the keys at which the formats take it bare. JSON may escape a slash. */
const ATTACHMENT = /(?:;base64,|"(?:data|bytes)"\s{0,8}:\s{0,8}")[\w+/\\=-]{256}[\w+/\\=-]*/g;

export function tokensInBytes(bytes: number): number {
  return Math.ceil(bytes / BYTES_PER_TOKEN);
}

/** For a request's body, once that is decompressed. */
export function estimateInput(body: Uint8Array): number {
  const text = bufferOf(body).toString("latin1");
  let [bytes, attachments] = [text.length, 0];
  for (const [match] of text.matchAll(ATTACHMENT)) {
    bytes -= match.length;
    attachments++;
  }
  return tokensInBytes(bytes) + attachments * TOKENS_PER_ATTACHMENT;
}

/** What a request is charged, and how much of that no server has stated. */
export interface Charge extends Usage {
  estimated?: Pick<Usage, "input" | "output">;
}

/** Keeps what the reply has stated so far, and estimates the rest. Without a reading, no reply had begun. */
export function chargeFor(reading: Reading | undefined, estimatedInput: number): Charge {
  if (reading?.usage && reading.isFinal) return reading.usage;
  const stated = reading?.usage ?? { input: 0, output: 0 };
  const input = stated.input || estimatedInput;
  const output = Math.max(stated.output, reading?.pieces ?? 0, tokensInBytes(reading?.textBytes ?? 0));
  return { ...stated, input, output, estimated: { input: input - stated.input, output: output - stated.output } };
}
