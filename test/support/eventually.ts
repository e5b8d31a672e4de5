import { setTimeout as sleep } from "node:timers/promises";

/** Calls `check` until it neither throws nor returns false, and returns its result. */
export async function eventually(check, { timeoutMs = 20_000 } = {}) {
  const deadline = Date.now() + timeoutMs;
  for (;;) {
    try {
      const result = await check();
      if (result !== false) return result;
      throw new Error(`This never became true: ${check}`);
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
    await sleep(20);
  }
}
