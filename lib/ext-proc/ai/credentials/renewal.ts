/** A token or a key, and when it stops working, in milliseconds since 1970. */
export interface Expiring<T> {
  value: T;
  expiresAt: number;
}

export interface RenewalOptions {
  /** How long one renewal may take. */
  timeoutMs: number;
  /** Hears of each failed renewal once, however many requests waited for it. */
  onFailure(error: unknown): void;
  now?: () => number;
}

/** The clouds' own libraries and metadata servers begin to hand out a new token this long before the old one expires. */
const RENEW_AHEAD_MS = 5 * 60_000;
/** A key that never expires, such as one in a file, may still be replaced. */
const MAX_AGE_MS = 60 * 60_000;
/** How long after a failed renewal no other begins. */
export const PAUSE_MS = 5000;

/**
 * Keeps what `obtain` gives, and renews it when a call finds it near its end. A call waits only if there is nothing
 * valid to give, and resolves to `undefined` if the renewal fails or has just failed. After a failure, only the call that
 * begins the next renewal waits, or a silent cloud would hold up most requests. Nothing runs between calls.
 */
export function renewing<T>(
  obtain: (signal: AbortSignal) => Promise<Expiring<T>>,
  { timeoutMs, onFailure, now = Date.now }: RenewalOptions,
): () => Promise<T | undefined> {
  let held: Expiring<T> | undefined;
  let renewAt = Number.NEGATIVE_INFINITY;
  let renewal: Promise<void> | undefined;
  let hasFailed = false;
  const valid = () => (held && now() < held.expiresAt ? held.value : undefined);

  async function renew() {
    try {
      const fresh = await withTimeout(obtain, timeoutMs);
      const lifeMs = fresh.expiresAt - now();
      if (!(lifeMs > 0)) throw new Error("the new credential has already expired; check this machine's clock");
      held = fresh;
      hasFailed = false;
      renewAt = now() + Math.min(Math.max(lifeMs - RENEW_AHEAD_MS, lifeMs / 2), MAX_AGE_MS);
    } catch (error) {
      hasFailed = true;
      renewAt = now() + PAUSE_MS;
      onFailure(error);
    } finally {
      renewal = undefined;
    }
  }

  return async () => {
    const mayWait = !(hasFailed && renewal);
    if (now() >= renewAt) renewal ??= renew();
    if (mayWait && valid() === undefined) await renewal;
    return valid();
  };
}

/** Not every library stops when its signal aborts, so this also stops waiting. */
async function withTimeout<T>(work: (signal: AbortSignal) => Promise<T>, timeoutMs: number): Promise<T> {
  const controller = new AbortController();
  let timer: NodeJS.Timeout | undefined;
  const timeout = new Promise<never>((_, reject) => {
    timer = setTimeout(() => {
      reject(new Error(`no answer came within ${timeoutMs} ms`));
      controller.abort();
    }, timeoutMs);
  });
  try {
    return await Promise.race([work(controller.signal), timeout]);
  } finally {
    clearTimeout(timer);
  }
}
