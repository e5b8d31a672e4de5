import { Fields, FormatError } from "../neutral/fields.js";
import { parseJson } from "../neutral/json-text.js";
import { damaged, type GatewayError, type ReplyEvent, type StreamReader } from "../neutral/reply.js";
import { type Frame, FrameReader } from "./frames.js";
import { readError } from "./read-reply.js";
import { ReplyBuilder } from "./reply-builder.js";

/** The status that each exception has when it comes before the stream. */
const STATUSES = new Map([
  ["validation_exception", 400],
  ["access_denied_exception", 403],
  ["model_timeout_exception", 408],
  ["throttling_exception", 429],
  ["internal_server_exception", 500],
  ["service_unavailable_exception", 503],
]);

export function readStream(): StreamReader {
  const frames = new FrameReader();
  const builder = new ReplyBuilder();
  let hasStarted = false;

  function* eventsIn(chunk: Uint8Array): Generator<ReplyEvent> {
    for (const frame of frames.read(chunk)) {
      if ((frame.header(":message-type") ?? "event") !== "event") return yield { type: "error", error: errorIn(frame) };
      if (!hasStarted) yield { type: "start", id: "", model: "" };
      hasStarted = true;
      yield* readEvent(frame, builder);
      // The counts come in `metadata`, after `messageStop`.
      if (builder.isComplete) return yield* builder.end();
    }
  }
  return {
    write(chunk) {
      const events: ReplyEvent[] = [];
      try {
        for (const event of eventsIn(chunk)) events.push(event);
      } catch (error) {
        if (!(error instanceof FormatError)) throw error;
        events.push(damaged(error));
      }
      return events;
    },
    end: () => (frames.isInsideFrame ? [] : builder.end()),
  };
}

function readEvent({ header, body }: Frame, builder: ReplyBuilder): ReplyEvent[] {
  const payload = () => new Fields(parseJson(body, "an event"));
  switch (header(":event-type")) {
    case "contentBlockStart":
    case "contentBlockDelta": {
      const event = payload();
      return [...builder.moveTo(event.number("contentBlockIndex")), ...readContent(event, builder)];
    }
    case "contentBlockStop":
      return builder.endBlock();
    case "messageStop":
      builder.noteStop(payload());
      return [];
    case "metadata":
      builder.noteUsage(payload());
      return [];
    default:
      return [];
  }
}

function readContent(event: Fields, builder: ReplyBuilder): ReplyEvent[] {
  const [call, delta] = [event.object("start")?.object("toolUse"), event.object("delta")];
  if (call) return builder.startCall(call);
  const [toolUse, reasoning] = [delta?.object("toolUse"), delta?.object("reasoningContent")];
  if (toolUse) return builder.addArguments(toolUse.text("input"));
  return reasoning ? builder.addReasoning(reasoning) : builder.addText(delta?.text("text"));
}

/** An exception of the API has its message in the body. An error of the transport has it in a header. */
function errorIn({ header, body }: Frame): GatewayError {
  const name = header(":exception-type") ?? header(":error-code") ?? "serverFailed";
  const code = name
    .slice(0, 64)
    .replace(/(?<=[a-z])(?=[A-Z])/g, "_")
    .toLowerCase();
  const stated = body.startsWith("{") ? readError(parseJson(body, "an exception")).message : body;
  const message = stated || header(":error-message") || "The server failed during its reply.";
  return { status: STATUSES.get(code) ?? 502, code, message };
}
