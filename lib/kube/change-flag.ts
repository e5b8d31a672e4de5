import { pause } from "./backoff.js";

/** A burst has ended after this much quiet. */
const QUIET_MS = 25;
const LONGEST_BURST_MS = 250;

/** Gathers a burst of changes into one wake-up. */
export function createChangeFlag(signal: AbortSignal) {
  let count = 0;
  let wake = () => {};
  signal.addEventListener("abort", () => wake());
  return {
    raise() {
      count++;
      wake();
    },
    lower() {
      count = 0;
    },
    /** Resolves with true at the end of a burst of changes, and with false once the signal aborts. */
    async settled(): Promise<boolean> {
      if (count === 0 && !signal.aborted) await new Promise<void>((resolve) => (wake = resolve));
      const deadline = performance.now() + LONGEST_BURST_MS;
      for (let seen = 0; seen !== count && performance.now() < deadline; await pause(QUIET_MS, signal)) seen = count;
      return !signal.aborted;
    },
  };
}
