import { type Signal, signal } from "@preact/signals-core";

/** Enough that a new key wakes few of those that wait for another. A signal for each absent key would never be freed. */
const ARRIVAL_SIGNALS = 4096;

/** Counts the holders of each key, and lets a computed value depend on one key, held or not. */
export class KeyCounts {
  readonly #counts = new Map<string, Signal<{ count: number }>>();
  /** By the hash of a key. */
  readonly #arrivals = new Map<number, Signal<object>>();

  has(key: string): boolean {
    return this.#counts.has(key);
  }

  /** Makes the computed value that calls this run again when a holder of the key comes or goes. */
  track(key: string): void {
    (this.#counts.get(key) ?? this.#arrivalOf(key)).value;
  }

  add(key: string, change: 1 | -1): void {
    const known = this.#counts.get(key);
    const count = (known?.peek().count ?? 0) + change;
    if (known) known.value = { count };
    else {
      this.#counts.set(key, signal({ count }));
      this.#arrivalOf(key).value = {};
    }
    if (count === 0) this.#counts.delete(key);
  }

  #arrivalOf(key: string): Signal<object> {
    let hash = 0;
    for (let index = 0; index < key.length; index++) hash = (hash * 31 + key.charCodeAt(index)) % ARRIVAL_SIGNALS;
    const known = this.#arrivals.get(hash);
    if (known) return known;
    const arrival = signal({});
    this.#arrivals.set(hash, arrival);
    return arrival;
  }
}
