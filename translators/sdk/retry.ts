/** The most retries that an object may ask for. Each is a further request to a backend that is already failing. */
export const MAX_RETRIES = 100;

/** When a route sends a request again. */
export interface Retry {
  /** Envoy's conditions, such as `5xx` or `reset`. */
  conditions: readonly string[];
  statusCodes: readonly number[];
  retries: number;
  /** The limit for each attempt. */
  attemptTimeoutMs?: number;
  /** The first wait is random, and shorter than this. The range then grows, up to tenfold. */
  backoffMs?: number;
}
