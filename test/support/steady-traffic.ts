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
