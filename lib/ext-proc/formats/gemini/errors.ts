// Google's errors, which are a `google.rpc.Status` under the key `error`.
import { isObject } from "../../../../schemas/admission/json.js";
import type { ServerSide } from "../format.js";
import type { GatewayError } from "../neutral/reply.js";

const STATUS_NAMES: Partial<Record<number, string>> = {
  401: "UNAUTHENTICATED",
  403: "PERMISSION_DENIED",
  404: "NOT_FOUND",
  405: "UNIMPLEMENTED",
  408: "DEADLINE_EXCEEDED",
  409: "ABORTED",
  412: "FAILED_PRECONDITION",
  416: "OUT_OF_RANGE",
  429: "RESOURCE_EXHAUSTED",
  499: "CANCELLED",
  500: "INTERNAL",
  501: "UNIMPLEMENTED",
  504: "DEADLINE_EXCEEDED",
};

export function errorBody({ status, message }: GatewayError): object {
  const name = STATUS_NAMES[status] ?? (status < 500 ? "INVALID_ARGUMENT" : "UNAVAILABLE");
  return { error: { code: status, message, status: name } };
}

export function readError(body: unknown): ReturnType<ServerSide["readError"]> {
  // The streaming method wraps an error in a list.
  const wrapper: unknown = Array.isArray(body) ? body[0] : body;
  const error = isObject(wrapper) ? wrapper.error : undefined;
  if (typeof error === "string") return { message: error };
  if (!isObject(error)) return {};
  const retryAfterSeconds = retryDelayOf(error.details);
  return {
    ...(typeof error.message === "string" && { message: error.message }),
    ...(typeof error.status === "string" && /^\w{1,64}$/.test(error.status) && { code: error.status.toLowerCase() }),
    ...(retryAfterSeconds !== undefined && { retryAfterSeconds }),
  };
}

/** The error that a reply holds although its status was 200. */
export function errorInReply(error: unknown): GatewayError {
  const { message = "The server failed during its reply.", code = "server_failed" } = readError({ error });
  const stated = isObject(error) && typeof error.code === "number" ? String(error.code) : "";
  return { status: /^[45]\d\d$/.test(stated) ? Number(stated) : 502, code, message };
}

/** Rounded up, as `Retry-After` takes whole seconds. */
function retryDelayOf(details: unknown): number | undefined {
  if (!Array.isArray(details)) return undefined;
  const delay = details.filter(isObject).find((detail) => "retryDelay" in detail)?.retryDelay;
  const isDuration = typeof delay === "string" && /^\d{1,9}(?:\.\d{1,9})?s$/.test(delay);
  return isDuration ? Math.ceil(Number.parseFloat(delay)) : undefined;
}
