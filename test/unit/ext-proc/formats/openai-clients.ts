// What the tests of OpenAI's two clients' sides share.
import OpenAI from "openai";
import { printJson } from "../../../../lib/ext-proc/formats/neutral/json-text.js";
import { collectReply } from "../../../../lib/ext-proc/formats/neutral/reply.js";

export const text = (text) => ({ type: "text", text });
export const START = { type: "start", id: "r1", model: "m" };
export const USAGE = { input: 10, output: 7, cacheRead: 4, cacheWrite: 2, reasoning: 3 };
export const end = (reason) => ({ type: "end", reason, usage: USAGE });
export const call = (id, name, ...pieces) => [
  { type: "toolCall", id, name },
  ...pieces.map((text) => ({ type: "toolArguments", text })),
];

/** Signed, redacted and hidden reasoning, before and between texts and calls. */
export const SIGNED_REPLY = [
  START,
  { type: "reasoning", text: "First " },
  { type: "reasoning", text: "thought." },
  { type: "signature", signature: { issuer: "AnthropicMessages", value: "c2ln+/1=" } },
  { type: "signature", signature: { issuer: "AnthropicMessages", value: "aGlkZGVu", redacted: true } },
  text("Let me "),
  { type: "ping" },
  text("look 👀."),
  { type: "reasoning", text: 'A "second".' },
  { type: "signature", signature: { issuer: "BedrockConverse", value: "c2lnMg==" } },
  text("Now."),
  { type: "toolCall", id: "a", name: "find", signature: { issuer: "Gemini", value: "Z2Vt" } },
  { type: "toolArguments", text: '{"q":' },
  { type: "toolArguments", text: "1}" },
  { type: "signature", signature: { issuer: "AnthropicMessages", value: "c2lnMw==" } },
  ...call("b", "find", "{}"),
  end("toolCalls"),
];

/** The official SDK, answered by a client's side with each list of events in turn. */
export function sdkAnswering(side, ...replies) {
  const requests = [];
  async function fetch(_url, init) {
    const { request, wishes } = side.readRequest(JSON.parse(init.body));
    const events = replies[Math.min(requests.push(request), replies.length) - 1];
    const write = side.writeStream(wishes);
    const body = request.stream
      ? events.map((event) => write(event)).join("")
      : printJson(side.writeReply(collectReply(events), wishes));
    return new Response(body, {
      headers: { "content-type": request.stream ? "text/event-stream" : "application/json" },
    });
  }
  return { sdk: new OpenAI({ apiKey: "unused", baseURL: "http://127.0.0.1:1", fetch, maxRetries: 0 }), requests };
}

export async function all(stream) {
  const items = [];
  for await (const item of await stream) items.push(item);
  return items;
}
