import { setTimeout as sleep } from "node:timers/promises";
import { eventually } from "./eventually.js";

/** Keeps `clients` requests under way until `stop`, which gives the count of each outcome that `request` returned. */
export function steadyTraffic(request, { clients = 4 } = {}) {
  const counts = {};
  let isRunning = true;
  const loops = Array.from({ length: clients }, async () => {
    while (isRunning) {
      const outcome = await request().catch((error) => error.code ?? error.message);
      counts[outcome] = (counts[outcome] ?? 0) + 1;
    }
  });
  return {
    counts,
    async stop() {
      isRunning = false;
      await Promise.all(loops);
      return counts;
    },
  };
}

/** Steady requests from each of `senders`, a little apart. `stop` waits for two more of each, and gives what went wrong. */
export function watchForFailures(senders) {
  const outcomeOf = (sendOne) => async () => {
    await sleep(5);
    const { status, text } = await sendOne();
    return status === 200 ? status : `${status} ${text}`;
  };
  const streams = senders.map((sendOne) => steadyTraffic(outcomeOf(sendOne), { clients: 1 }));
  const sent = ({ counts }) => Object.values(counts).reduce((sum, count) => sum + count, 0);
  return {
    async stop() {
      const before = streams.map(sent);
      await eventually(() => streams.every((stream, index) => sent(stream) > before[index] + 1)).finally(() =>
        Promise.all(streams.map((stream) => stream.stop())),
      );
      return streams.flatMap(({ counts: { 200: _, ...failures } }, index) =>
        Object.entries(failures).map(([outcome, count]) => `sender ${index}, ${count} times: ${outcome}`),
      );
    },
  };
}
