// Short ways to write the neutral model, for the tests of a server's side.
import fc from "fast-check";
import { printJson } from "../../lib/ext-proc/formats/neutral/json-text.js";

export const text = (text, more = {}) => ({ type: "text", text, ...more });
export const user = (...parts) => ({ role: "user", parts });
export const assistant = (...parts) => ({ role: "assistant", parts });
export const reasoning = (text, signature?) => ({ type: "reasoning", text, ...(signature && { signature }) });
export const call = (id, name, args = "{}", more = {}) => ({ type: "toolCall", id, name, arguments: args, ...more });
export const result = (callId, content, more = {}) => ({
  type: "toolResult",
  callId,
  content: typeof content === "string" ? [text(content)] : content,
  ...more,
});
export const inline = (type, mediaType, more = {}) => ({
  type,
  source: { type: "base64", mediaType, data: "AAAA" },
  field: "messages[0].content[1]",
  ...more,
});
export const linked = (type, url) => ({ type, source: { type: "url", url }, field: "messages[0].content[1]" });

/** The body as the server gets it, for a request that says "Hi" unless the fields say otherwise. */
export function bodyFor(side, fields, provider?) {
  const request = { system: [], turns: [user(text("Hi"))], tools: [], stream: false, ...fields };
  return JSON.parse(printJson(side.writeRequest(request, { provider, selfHosted: false })));
}

/** Reads a stream as a conversion does: up to the first `end` or `error`. */
export function eventsOf(side, ...chunks) {
  const reader = side.readStream();
  const events = [];
  const isLast = ({ type }) => type === "end" || type === "error";
  for (const read of [...chunks.map((chunk) => () => reader.write(Buffer.from(chunk))), () => reader.end()]) {
    for (const event of read()) {
      events.push(event);
      if (isLast(event)) return events;
    }
  }
  return events;
}

/** Lengths of chunks, which `cut` uses in a cycle. */
export const chunkLengths = fc.array(fc.oneof(fc.integer({ min: 1, max: 8 }), fc.integer({ min: 1, max: 400 })), {
  minLength: 1,
});

export function cut(bytes, lengths) {
  const chunks = [];
  for (let start = 0; start < bytes.length; start += chunks.at(-1).length) {
    chunks.push(bytes.subarray(start, start + lengths[chunks.length % lengths.length]));
  }
  return chunks;
}
