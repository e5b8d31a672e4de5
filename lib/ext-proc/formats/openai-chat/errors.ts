import { isObject } from "../../../../schemas/admission/json.js";
import type { GatewayError } from "../neutral/reply.js";

export function errorBody({ status, code, message }: GatewayError): object {
  return { error: { message, type: errorType(status), param: null, code } };
}

function errorType(status: number): string {
  if (status === 429) return "rate_limit_error";
  return status < 500 ? "invalid_request_error" : "server_error";
}

/** Beside OpenAI's shape, servers send the error's fields at the top, a bare string, `detail`, or a list of one. */
export function readError(body: unknown): { message?: string; code?: string } {
  const { message, detail, code, type, status } = errorFields(body);
  const [text, name] = [firstText(message, detail), firstText(code, type, status)];
  return { ...(text && { message: text }), ...(name && { code: name.slice(0, 100) }) };
}

/** An error that came after the status 200. Some servers put the status that they would have sent in its `code`. */
export function lateError(body: unknown): GatewayError {
  const { message = "The server failed during its reply.", code = "server_error" } = readError(body);
  const stated = Number(errorFields(body).code);
  const usual = code.startsWith("rate_limit") ? 429 : 502;
  const status = Number.isInteger(stated) && stated >= 400 && stated < 600 ? stated : usual;
  return { status, code, message: message.slice(0, 2000) };
}

function errorFields(body: unknown): Record<string, unknown> {
  const outer: unknown = Array.isArray(body) ? body[0] : body;
  if (!isObject(outer)) return {};
  if (typeof outer.error === "string") return { message: outer.error, ...outer };
  return isObject(outer.error) ? outer.error : outer;
}

function firstText(...values: unknown[]): string | undefined {
  return values.find((value): value is string => typeof value === "string" && value !== "");
}
