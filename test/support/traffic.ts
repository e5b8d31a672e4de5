import { setTimeout as sleep } from "node:timers/promises";
import { eventually } from "./eventually.js";

/** Sends steady requests, one at a time for each of `senders`, until `stop` resolves with what went wrong. */
export function startTraffic(senders) {
  const failures = [];
  const counts = senders.map(() => 0);
  let running = true;
  const loops = senders.map(async (sendOne, index) => {
    while (running) {
      const { status, text } = await sendOne().catch((error) => ({ status: error.code, text: error.message }));
      if (status !== 200) failures.push(`sender ${index}: ${status} ${text}`);
      counts[index]++;
      await sleep(5);
    }
  });
  return {
    async stop() {
      const seen = [...counts];
      await eventually(() => counts.every((count, index) => count > seen[index] + 1)).finally(() => {
        running = false;
      });
      await Promise.all(loops);
      return failures;
    },
  };
}
