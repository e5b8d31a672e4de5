import { Code } from "../../sdk/codes.js";
import type { Reporter } from "../../sdk/reporter.js";
import { MAX_RETRIES, type Retry } from "../../sdk/retry.js";
import { millisecondsOf } from "../../sdk/units.js";
import type { RuleSpec } from "./model.js";

/** Gateway API has every `retry` cover these. To Envoy, an attempt that times out is a reset too. */
const CONNECTION_ERRORS = ["connect-failure", "refused-stream", "reset"];

export function resolveRetry(
  { codes = [], attempts = 1, backoff }: NonNullable<RuleSpec["retry"]>,
  field: string,
  reporter: Reporter,
): Retry {
  const retries = Math.min(Math.max(attempts, 0), MAX_RETRIES);
  if (attempts < 1 || attempts > MAX_RETRIES) {
    const message = `a request is retried at most ${retries} times; give a number from 1 to ${MAX_RETRIES}`;
    reporter.warn(Code.IgnoredField, `${field}.attempts`, message);
  }
  // Envoy has no least wait, and draws each from a range that starts at 0. This makes `backoff` the mean of the first.
  // Its rate-limited back-off has one, but reads whole seconds from a reply's header, and a failed connection has no reply.
  const backoffMs = backoff === undefined ? undefined : Math.max(2 * millisecondsOf(backoff), 1);
  return { conditions: CONNECTION_ERRORS, statusCodes: codes, retries, backoffMs };
}
