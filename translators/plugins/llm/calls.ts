// A call is named by the end of its path.
import type { FormatName } from "../../sdk/index.js";

export const CHAT_COMPLETIONS = "/chat/completions";
export const MODEL_LIST = "/models";

/** OpenAI's calls that take a multipart form. */
export const FORM_CALLS = ["/images/edits", "/images/variations", "/audio/transcriptions", "/audio/translations"];

/** The calls whose bodies are in one format. */
export interface FormatCalls {
  chat: string;
  /** The chat call that streams and its query, where the body does not ask for a stream. */
  stream?: { call: string; query: string };
  others: readonly string[];
}

/** A server that speaks several is sent the first, unless one of them is its provider's own. */
export const FORMAT_CALLS: Readonly<Record<FormatName, FormatCalls>> = {
  OpenAIChat: { chat: CHAT_COMPLETIONS, others: [] },
  OpenAIResponses: { chat: "/responses", others: ["/responses/input_tokens", "/responses/compact"] },
  AnthropicMessages: { chat: "/messages", others: ["/messages/count_tokens"] },
  Gemini: {
    chat: ":generateContent",
    stream: { call: ":streamGenerateContent", query: "alt=sse" },
    others: [":countTokens"],
  },
  BedrockConverse: { chat: "/converse", stream: { call: "/converse-stream", query: "" }, others: [] },
};

export const FORMAT_NAMES = Object.keys(FORMAT_CALLS) as FormatName[];

const FORMAT_OF_CALL = new Map(
  FORMAT_NAMES.flatMap((name) => callsOfFormat(name).map((call) => [call, name] as const)),
);

export function callsOfFormat(name: FormatName): string[] {
  const { chat, stream, others } = FORMAT_CALLS[name];
  return [chat, ...(stream ? [stream.call] : []), ...others];
}

/** A call such as `/embeddings` belongs to none. */
export function formatOfCall(call: string): FormatName | undefined {
  return FORMAT_OF_CALL.get(call);
}

/** Whether the model's name goes in the path, as in `/models/NAME:predict`, and not in the body. */
export function hasModelInPath(call: string): boolean {
  const format = formatOfCall(call);
  return call.startsWith(":") || (format !== undefined && FORMAT_CALLS[format].stream !== undefined);
}
