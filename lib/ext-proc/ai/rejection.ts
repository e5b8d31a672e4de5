import type { Format } from "../formats/format.js";
import type { Refusal } from "../protocol/exchange.js";

const STATUSES = {
  invalid_body: 400,
  missing_model: 400,
  unconvertible: 400,
  missing_api_key: 401,
  unknown_call: 404,
  method_not_allowed: 405,
  request_too_large: 413,
  unsupported_encoding: 415,
  rate_limited: 429,
  no_member_left: 503,
  too_many_uploads: 503,
  provider_unavailable: 503,
  credential_unavailable: 503,
} as const;

/** Why a request goes to no provider. Envoy does not retry it. The message is for the client. */
export class Rejection extends Error {
  override name = "Rejection";

  constructor(
    readonly reason: keyof typeof STATUSES,
    message: string,
    readonly headers?: Record<string, string>,
  ) {
    super(message);
  }

  /** The answer, in the shape that the client's SDK turns into its own error. */
  refusal(format: Format): Refusal {
    const { reason, message, headers } = this;
    const status = STATUSES[reason];
    return { status, body: format.errorBody({ status, code: reason, message }), headers, details: `ai_${reason}` };
  }
}

export function tooLarge(limit: number): Rejection {
  return new Rejection("request_too_large", `The request body is larger than the gateway's limit of ${limit} bytes.`);
}

export function tooManyUploads(): Rejection {
  const message = "The gateway has no room for this request's body now. Try again shortly.";
  return new Rejection("too_many_uploads", message, { "retry-after": "1" });
}
