import { createParser } from "eventsource-parser";
import { FormatError } from "./fields.js";
import { printJson } from "./json-text.js";
import { MAX_EVENT_BYTES } from "./limits.js";
import { damaged, type ReplyEvent, type StreamReader } from "./reply.js";

export const EVENT_STREAM = "text/event-stream";

/** What a format makes of the `data` of each event, and of the body's end. Both may throw a FormatError. */
export interface EventHandler {
  onData(data: string): ReplyEvent[];
  onEnd(): ReplyEvent[];
}

/** Reads server-sent events. A comment becomes a `ping`. */
export function readEvents({ onData, onEnd }: EventHandler): StreamReader {
  const decode = lineDecoder();
  const tooLarge = () => new FormatError("an event", `is longer than ${MAX_EVENT_BYTES} characters`);
  let events: ReplyEvent[][] = [];
  const parser = createParser({
    maxBufferSize: MAX_EVENT_BYTES,
    onEvent({ data }) {
      if (data.length > MAX_EVENT_BYTES) throw tooLarge();
      events.push(onData(data));
    },
    onComment: () => events.push([{ type: "ping" }]),
    onError(error) {
      if (error.type === "max-buffer-size-exceeded") throw tooLarge();
    },
  });
  function feed(text: string): ReplyEvent[] {
    events = [];
    try {
      parser.feed(text);
    } catch (error) {
      if (!(error instanceof FormatError)) throw error;
      // What came before the damage must reach the client, wherever the chunks were cut.
      events.push([damaged(error)]);
    }
    return events.flat();
  }
  return {
    write: (chunk) => feed(decode(chunk)),
    // Some servers leave out the blank line after the last event.
    end: () => [...feed("\n\n"), ...onEnd()],
  };
}

/**
 * Decodes chunks, and makes every line end a line feed. With carriage returns alone, the parser takes quadratic time, and
 * holds each event back until the next chunk.
 */
function lineDecoder(): (chunk: Uint8Array) => string {
  const decoder = new TextDecoder();
  let followsReturn = false;
  return (chunk) => {
    const text = decoder.decode(chunk, { stream: true });
    const rest = followsReturn && text.startsWith("\n") ? text.slice(1) : text;
    if (text) followsReturn = text.endsWith("\r");
    return rest.replace(/\r\n?/g, "\n");
  };
}

/** The text of one event. */
export function eventText(data: object, name?: string): string {
  return `${name ? `event: ${name}\n` : ""}data: ${printJson(data)}\n\n`;
}
