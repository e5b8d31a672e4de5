import { fieldOf, valueAt } from "../../../../schemas/admission/json.js";
import type { GatewayError } from "../neutral/reply.js";

/** Where two statuses share a type, Anthropic's own comes first. */
const ERROR_TYPES: readonly [status: number, type: string][] = [
  [400, "invalid_request_error"],
  [401, "authentication_error"],
  [402, "billing_error"],
  [403, "permission_error"],
  [404, "not_found_error"],
  [409, "conflict_error"],
  [413, "request_too_large"],
  [429, "rate_limit_error"],
  [500, "api_error"],
  [504, "timeout_error"],
  [408, "timeout_error"],
  [529, "overloaded_error"],
];

/** Anthropic has no code for a full context. Its clients look for these words, and then shorten the conversation. */
const TOO_LONG = "prompt is too long";
const TOO_LONG_CODE = "context_length_exceeded";
const TOO_LONG_ELSEWHERE =
  /maximum context length|exceeds the available context size|input is too long|input token count/i;

export function errorBody(error: GatewayError): object {
  return { type: "error", error: { type: typeOf(error), message: messageOf(error) } };
}

function typeOf({ status, code }: GatewayError): string {
  if (code === "too_many_uploads") return "overloaded_error";
  return ERROR_TYPES.find(([each]) => each === status)?.[1] ?? (status < 500 ? "invalid_request_error" : "api_error");
}

function messageOf({ status, code, message }: GatewayError): string {
  const isTooLong = code === TOO_LONG_CODE || (status === 400 && TOO_LONG_ELSEWHERE.test(message));
  return isTooLong && !message.includes(TOO_LONG) ? `${TOO_LONG}: ${message}` : message;
}

export function readError(body: unknown): { message?: string; code?: string } {
  const error = fieldOf(body, "error") ?? body;
  const message = stringOrNothing(error) ?? stringOrNothing(fieldOf(error, "message"));
  return { message, code: message?.startsWith(TOO_LONG) ? TOO_LONG_CODE : stringOrNothing(fieldOf(error, "type")) };
}

/** An error that came after the status 200. Its type tells the status that it would have had. */
export function readLateError(body: unknown): GatewayError {
  const { message = "The server reported an error.", code = "api_error" } = readError(body);
  const type = valueAt(body, "error", "type");
  return { status: ERROR_TYPES.find(([, each]) => each === type)?.[0] ?? 502, code, message };
}

function stringOrNothing(value: unknown): string | undefined {
  return typeof value === "string" && value ? value : undefined;
}
