/** Sends requests without pause, one at a time for each of `senders`, until `stop` resolves with what went wrong. */
export function startTraffic(senders) {
  const failures = [];
  const counts = senders.map(() => 0);
  let running = true;
  const loops = senders.map(async (sendOne, index) => {
    while (running) {
      const { status, text } = await sendOne().catch((error) => ({ status: error.code, text: error.message }));
      if (status !== 200) failures.push(`sender ${index}: ${status} ${text}`);
      counts[index]++;
    }
  });
  return {
    async stop() {
      running = false;
      await Promise.all(loops);
      return counts.some((count) => count < 2) ? [...failures, `too few requests: ${counts}`] : failures;
    },
  };
}
