/** A request's time in a pool's queue. The picker writes it, and the meter reads it. */
export interface QueueStay {
  /** By `performance.now()`. Absent if no queue of this process has taken the request. */
  arrivedAt?: number;
  /** Absent while the request waits, and for good if its client leaves meanwhile. */
  waitedMs?: number;
}

/**
 * Envoy tells the meter of a queue only with the head of a reply. Where the client leaves before that, the meter learns
 * from here whether any server has had the request.
 */
export class QueueStays {
  readonly #stays = new Map<string, QueueStay>();

  /** For the meter, which must call `end` when the request ends. */
  follow(backend: string, requestId: string): { stay: QueueStay; end(): void } {
    const key = keyOf(backend, requestId);
    const stay = {};
    // A host's listener may let clients repeat an id, and one request's wait must not make another free.
    if (!this.#stays.delete(key)) this.#stays.set(key, stay);
    return { stay, end: () => void (this.#stays.get(key) === stay && this.#stays.delete(key)) };
  }

  /** For the picker. `undefined` unless the meter follows the request. */
  find(pool: string, requestId = ""): QueueStay | undefined {
    return this.#stays.get(keyOf(pool, requestId));
  }
}

function keyOf(backend: string, requestId: string): string {
  return `${backend} ${requestId}`;
}
