import { setTimeout as sleep } from "node:timers/promises";

/** The longest wait before we try to read again. */
export const LONGEST_RETRY_MS = 4000;

/** A delay that doubles from 100 ms with each failure. Jitter keeps replicas from returning all at once. */
export function backoffMs(failures: number, limitMs: number): number {
  return Math.min(limitMs, 100 * 2 ** failures) * (0.5 + Math.random() / 2);
}

/** Waits, unless or until the signal aborts. */
export async function pause(ms: number, signal: AbortSignal): Promise<void> {
  await sleep(ms, undefined, { signal }).catch(() => {});
}
