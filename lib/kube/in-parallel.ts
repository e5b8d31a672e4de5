const WIDTH = 8;

/** Works through the items a few at a time. After a failure it starts no more, and throws once the rest have ended. */
export async function inParallel<T>(items: readonly T[], work: (item: T) => Promise<void>): Promise<void> {
  const queue = items.values();
  const failures: unknown[] = [];
  async function drain(): Promise<void> {
    for (const item of queue) {
      if (failures.length > 0) return;
      await work(item).catch((error) => failures.push(error));
    }
  }
  await Promise.all(Array.from({ length: WIDTH }, drain));
  if (failures.length > 0) throw failures[0];
}
