// Which of a server's reasoning a client is shown.
import { allowance, PART_BYTES } from "../neutral/limits.js";
import { addToParts, type ReplyEvent } from "../neutral/reply.js";
import type { AssistantPart } from "../neutral/request.js";

export interface Wishes {
  thinking: "manual" | "adaptive" | "unasked";
}

/**
 * Gives the events to write in place of each event of one reply.
 * - A client that did not ask for thinking may read `content[0].text`. It is shown reasoning only before a tool call,
 *   where servers such as DeepSeek need it back.
 * - A bare signature after the last text is left out, as clients take the last block for the answer.
 */
export function shownReasoning({ thinking }: Wishes): (event: ReplyEvent) => ReplyEvent[] {
  const isAsked = thinking !== "unasked";
  const keep = allowance();
  let held: AssistantPart[] = [];
  let holdsSignature = false;
  let followsText = false;

  function hold(event: ReplyEvent, bytes: number): ReplyEvent[] {
    keep(bytes);
    holdsSignature ||= event.type === "signature";
    addToParts(held, event);
    // The connection would otherwise be idle for as long as the model thinks.
    return [{ type: "ping" }];
  }
  function release(): ReplyEvent[] {
    const events = held.flatMap(eventsOf);
    [held, holdsSignature] = [[], false];
    return events;
  }
  return (event) => {
    switch (event.type) {
      case "signature":
        return isAsked && !followsText ? [event] : hold(event, event.signature.value.length + PART_BYTES);
      case "reasoning":
        if (!isAsked) return hold(event, event.text.length);
        break;
      case "text":
        if (isAsked) break;
        // Signed reasoning is valid only in its place, so it cannot be shown after this text.
        if (holdsSignature) release();
        return [event];
      case "toolCall":
        break;
      case "start":
      case "toolArguments":
      case "ping":
      case "end":
      case "error":
        return [event];
    }
    followsText = event.type === "text";
    return [...release(), event];
  };
}

/** The events that make up a part. */
export function eventsOf(part: AssistantPart): ReplyEvent[] {
  if (part.type === "toolCall") {
    const { arguments: text, ...call } = part;
    return [call, { type: "toolArguments", text }];
  }
  const events: ReplyEvent[] = part.text ? [{ type: part.type, text: part.text }] : [];
  if (part.type === "reasoning" && part.signature) events.push({ type: "signature", signature: part.signature });
  return events;
}
