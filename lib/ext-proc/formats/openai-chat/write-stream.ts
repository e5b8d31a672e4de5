import type { ReplyEnd, ReplyEvent } from "../neutral/reply.js";
import { eventText } from "../neutral/server-sent-events.js";
import { errorBody } from "./errors.js";
import type { ChatWishes } from "./read-request.js";
import { finishReason, now, ReasoningRecord, writeCall, writeUsage } from "./write-reply.js";

export function writeStream(wishes: ChatWishes): (event: ReplyEvent) => string {
  const record = new ReasoningRecord();
  const head = { id: "", object: "chat.completion.chunk", created: now(), model: "" };
  let index = -1;

  function chunk(delta: object, finish_reason: string | null = null): string {
    const choices = [{ index: 0, delta, logprobs: null, finish_reason }];
    return eventText({ ...head, choices, ...(wishes.includeUsage && { usage: null }) });
  }
  function callChunk(call: object, legacyCall: object): string {
    if (!wishes.legacyFunctions) return chunk({ tool_calls: [{ index, ...call }] });
    return index === 0 ? chunk({ function_call: legacyCall }) : "";
  }
  function ending({ reason, usage }: ReplyEnd): string {
    const signatures = record.field();
    return [
      signatures ? chunk(signatures) : "",
      chunk({}, finishReason(reason, wishes)),
      wishes.includeUsage ? eventText({ ...head, choices: [], usage: writeUsage(usage) }) : "",
      "data: [DONE]\n\n",
    ].join("");
  }

  return (event) => {
    record.add(event);
    switch (event.type) {
      case "start":
        Object.assign(head, { id: event.id, model: event.model });
        return chunk({ role: "assistant", content: "" });
      case "text":
        return chunk({ content: event.text });
      case "reasoning":
        return chunk({ reasoning_content: event.text });
      case "signature":
        return "";
      case "toolCall":
        index++;
        return callChunk(writeCall({ ...event, arguments: "" }), { name: event.name, arguments: "" });
      case "toolArguments":
        return callChunk({ function: { arguments: event.text } }, { arguments: event.text });
      case "ping":
        return ": ping\n\n";
      case "end":
        return ending(event);
      case "error":
        return eventText(errorBody(event.error));
    }
  };
}
