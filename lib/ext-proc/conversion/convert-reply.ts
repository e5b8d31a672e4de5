import { randomBytes } from "node:crypto";
import { FormatError } from "../formats/neutral/fields.js";
import { parseJson, printJson } from "../formats/neutral/json-text.js";
import { collectReply, damaged, type GatewayError, type ReplyEvent } from "../formats/neutral/reply.js";
import { EVENT_STREAM } from "../formats/neutral/server-sent-events.js";
import { clientSideOf, formatNamed, serverSideOf } from "../formats/registry.js";
import type { ReplyPlan } from "./convert-request.js";

/** The head of a server's reply. */
export interface ReplyHead {
  status: number;
  contentType: string;
}

/** A whole reply for the client. */
export interface ConvertedReply extends ReplyHead {
  body: string;
  retryAfterSeconds?: number;
}

/** Converts a stream event by event. Each function gives the text to send on. */
export interface StreamConverter {
  write(chunk: Uint8Array): string;
  /** `fault` is why the rest of the body cannot be read, if it cannot. */
  end(fault?: FormatError): string;
}

const JSON_TYPE = "application/json";
/** An error page may be any size. */
const MAX_MESSAGE_LENGTH = 2000;

/** Whether to use `convertStream`. The reply decides, as a request for a stream may get a plain error. */
export function isStream(plan: ReplyPlan, head: ReplyHead): boolean {
  return plan.stream && head.status < 300 && hasEvents(plan, head);
}

/** The client's stream always ends with its format's last event or with an error, however the server's ends. */
export function convertStream(plan: ReplyPlan): StreamConverter {
  const reader = serverSideOf(plan.server).readStream();
  const forClient = completer(plan);
  const writeEvent = clientSideOf(plan.client).writeStream(plan.wishes);
  let isOver = false;

  function send(read: () => ReplyEvent[]): string {
    let text = "";
    try {
      for (const event of isOver ? [] : read()) {
        text += writeEvent(forClient(event));
        isOver = event.type === "end" || event.type === "error";
        if (isOver) break;
      }
      return text;
    } catch (error) {
      if (!(error instanceof FormatError)) throw error;
      isOver = true;
      return text + writeEvent(damaged(error));
    }
  }
  return {
    write: (chunk) => send(() => reader.write(chunk)),
    end: (fault) => send(() => (fault ? [damaged(fault)] : [...reader.end(), endedEarly()])),
  };
}

/**
 * Converts a reply that has all arrived, or whose body cannot be read for the reason given. Whether the client gets
 * events depends on what it asked for alone.
 */
export function convertReply(plan: ReplyPlan, head: ReplyHead, body: Uint8Array | FormatError): ConvertedReply {
  if (head.status >= 300) return convertError(plan, head.status, body);
  if (body instanceof FormatError) return errorReply(plan, damaged(body).error);
  try {
    const events = eventsOf(plan, head, body).map(completer(plan));
    const last = events.findIndex(({ type }) => type === "end" || type === "error");
    const ending = events[last] ?? endedEarly();
    if (ending.type === "error") return errorReply(plan, ending.error);
    const [client, all] = [clientSideOf(plan.client), events.slice(0, last + 1)];
    if (plan.stream) {
      const writeEvent = client.writeStream(plan.wishes);
      return { status: head.status, contentType: EVENT_STREAM, body: all.map((event) => writeEvent(event)).join("") };
    }
    const reply = client.writeReply(collectReply(all), plan.wishes);
    return { status: head.status, contentType: JSON_TYPE, body: printJson(reply) };
  } catch (error) {
    if (error instanceof FormatError) return errorReply(plan, damaged(error).error);
    throw error;
  }
}

function errorReply({ client }: ReplyPlan, error: GatewayError): ConvertedReply {
  return { status: error.status, contentType: JSON_TYPE, body: printJson(formatNamed(client).errorBody(error)) };
}

function hasEvents({ server }: ReplyPlan, { contentType }: ReplyHead): boolean {
  return contentType.toLowerCase().startsWith(serverSideOf(server).streamType);
}

function eventsOf(plan: ReplyPlan, head: ReplyHead, body: Uint8Array): ReplyEvent[] {
  const server = serverSideOf(plan.server);
  if (!hasEvents(plan, head)) return server.readReply(parseJson(new TextDecoder().decode(body), "the body"));
  const reader = server.readStream();
  const events = reader.write(body);
  return events.some(({ type }) => type === "end" || type === "error") ? events : [...events, ...reader.end()];
}

function convertError(plan: ReplyPlan, status: number, body: Uint8Array | FormatError): ConvertedReply {
  const text = body instanceof FormatError ? "" : new TextDecoder().decode(body);
  const { message = text.trim(), code, retryAfterSeconds } = serverSideOf(plan.server).readError(jsonOrNothing(text));
  const error = {
    status,
    code: code ?? "server_refused",
    message: message.slice(0, MAX_MESSAGE_LENGTH) || `The server answered ${status}.`,
  };
  return { ...errorReply(plan, error), retryAfterSeconds };
}

function jsonOrNothing(text: string): unknown {
  try {
    return parseJson(text, "the body");
  } catch {
    return undefined;
  }
}

function endedEarly(): ReplyEvent {
  return damaged(new FormatError("the body", "ended before the reply was complete"));
}

/** Fills in what the server left out, and gives each tool its own name back. */
function completer({ model, toolNames }: ReplyPlan): (event: ReplyEvent) => ReplyEvent {
  const names = new Map(toolNames);
  const newId = (prefix: string) => `${prefix}_${randomBytes(12).toString("hex")}`;
  return (event) => {
    if (event.type === "start") return { ...event, id: event.id || newId("reply"), model: event.model || model };
    if (event.type !== "toolCall") return event;
    return { ...event, id: event.id || newId("call"), name: names.get(event.name) ?? event.name };
  };
}
