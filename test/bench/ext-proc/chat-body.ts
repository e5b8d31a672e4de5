import { seededRandom } from "../../support/seeded-random.js";

/** The pool renames the first to the second, and serves the second as it is. */
export const MODEL = "assistant";
export const TARGET_MODEL = "assistant-v2";

const WORDS = `the a of to and in that is for it with as on function return value request server model because should
  naïve 日本語 "quoted" C:\\path {"key":1} 2024 item. done, why?`.split(/\s+/);
const MESSAGE_BYTES = 4096;

/** A chat request of about that size. Its text has line breaks, quotes and a little that is not ASCII. */
export function chatBody(bytes: number, { model = MODEL, seed = 1, ...fields } = {}) {
  const random = seededRandom(seed);
  const messages = [];
  for (let left = bytes - 60; left > 0; ) {
    let content = "";
    const length = Math.min(left, MESSAGE_BYTES) * 0.85;
    while (content.length < length)
      content += WORDS[Math.floor(random() * WORDS.length)] + (random() < 0.08 ? "\n" : " ");
    messages.push({ role: messages.length % 2 === 0 ? "user" : "assistant", content });
    left -= Buffer.byteLength(JSON.stringify(messages.at(-1))) + 1;
  }
  return Buffer.from(JSON.stringify({ model, messages, max_tokens: 256, ...fields }));
}
