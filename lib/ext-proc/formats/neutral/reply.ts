// The neutral model of a reply. A plain reply is read as the events of a stream too, so the two cannot differ.
import { FormatError } from "./fields.js";
import type { AssistantPart } from "./request.js";
import type { Signature } from "./signature.js";

/**
 * A reply is `start`, its parts one after another, and `end`. An `error` may come at any point, and is then the last.
 * - Neighbouring `text` events are one part, and so are neighbouring `reasoning` events. Neither is ever empty.
 * - A `signature` ends the reasoning before it. After anything else, it is a part of reasoning with no text.
 * - `toolArguments` go on with the last `toolCall`. Each call has at least one, and together they are its JSON text.
 * - A server's side leaves an id or the model empty if the server gave none. They are filled in for the client's side.
 * - `ping` carries nothing, and keeps idle connections open.
 */
export type ReplyEvent =
  | ({ type: "start" } & ReplyStart)
  | { type: "text"; text: string }
  | { type: "reasoning"; text: string }
  | { type: "signature"; signature: Signature }
  | { type: "toolCall"; id: string; name: string; signature?: Signature }
  | { type: "toolArguments"; text: string }
  | { type: "ping" }
  | ({ type: "end" } & ReplyEnd)
  | { type: "error"; error: GatewayError };

export interface ReplyStart {
  id: string;
  model: string;
  /** What is known this early. */
  usage?: Usage;
}

export interface ReplyEnd {
  reason: "complete" | "toolCalls" | "length" | "filtered";
  /** The client's stop sequence that ended the reply, where the server says which. */
  stopSequence?: string;
  /** The totals. */
  usage?: Usage;
}

export interface Usage {
  /** Cached tokens included. */
  input: number;
  /** Reasoning included. */
  output: number;
  cacheRead?: number;
  cacheWrite?: number;
  reasoning?: number;
}

export interface ChatReply extends ReplyStart, ReplyEnd {
  parts: AssistantPart[];
}

/** Why the gateway itself answers a request, or what a server of another format answered. */
export interface GatewayError {
  status: number;
  /** Such as `missing_model`. */
  code: string;
  message: string;
}

/**
 * Reads one stream, in chunks that may end anywhere. Damage gives an `error` event, after the events that
 * came before it. Only `end` may throw a FormatError in its place. Neither is called after an `end` or `error` event.
 */
export interface StreamReader {
  write(chunk: Uint8Array): ReplyEvent[];
  /** The body has ended. If the reply was not complete, this gives no `end` event, and the client is sent an error. */
  end(): ReplyEvent[];
}

/** The event for a reply that cannot be read. */
export function damaged({ message }: FormatError): ReplyEvent & { type: "error" } {
  const error = { status: 502, code: "invalid_reply", message: `The server's reply cannot be read: ${message}.` };
  return { type: "error", error };
}

/** Adds what an event says to the parts of a reply so far. */
export function addToParts(parts: AssistantPart[], event: ReplyEvent): void {
  const last = parts.at(-1);
  const openReasoning = last?.type === "reasoning" && !last.signature ? last : undefined;
  switch (event.type) {
    case "text":
      if (last?.type === "text") last.text += event.text;
      else parts.push({ ...event });
      break;
    case "reasoning":
      if (openReasoning) openReasoning.text += event.text;
      else parts.push({ ...event });
      break;
    case "signature":
      if (openReasoning) openReasoning.signature = event.signature;
      else parts.push({ type: "reasoning", text: "", signature: event.signature });
      break;
    case "toolCall":
      parts.push({ ...event, arguments: "" });
      break;
    case "toolArguments":
      if (last?.type === "toolCall") last.arguments += event.text;
      break;
  }
}

/** The reply that the events make up. They hold no `error`. */
export function collectReply(events: readonly ReplyEvent[]): ChatReply {
  const start = events.find((event) => event.type === "start");
  const end = events.find((event) => event.type === "end");
  if (!start || !end) throw new FormatError("the reply", "is not complete");
  const parts: AssistantPart[] = [];
  for (const event of events) addToParts(parts, event);
  const { type, ...ending } = end;
  return { id: start.id, model: start.model, parts, ...ending };
}
