import type { Endpoint } from "../schedulers/scheduler.js";
import { hasKnownLoad } from "../schedulers/selection.js";

/** The batch that a server is trusted to have before a scrape has shown more. */
const FIRST_LIMIT = 4;
/** The share of a batch that a backlog leaves free. A batch of fewer than 16 has no slot to spare. */
const SPARE_PART = 1 / 32;
/** In scrapes: how long to keep to a limit that has been met twice, and at most to one that is met again and again. */
const FIRST_PATIENCE = 20;
const MOST_PATIENCE = 200;
/**
 * A request that a server does not report may be on its way there, or be over but for a client that reads slowly. Such
 * requests stop counting at this rate for each scrape, so that neither a burst nor a stalled client misleads us.
 */
const FADE_PER_SCRAPE = 0.5;

/** What the scrapes of one server say about how many requests it can run at once. No server states that itself. */
class Batch {
  #limit = FIRST_LIMIT;
  /** How many more requests the server has than we have in flight there. It may be negative. */
  #unseen = 0;
  /** The requests that ran in the last scrape, if others waited beside them. */
  #fullAt?: number;
  /** The limit as it was last found. */
  #foundLimit?: number;
  /** The scrapes since then that showed the server near its limit with no queue. At first the limit doubles with each. */
  #calm = Infinity;
  #patience = 0;

  note({ load, inFlight }: Endpoint): void {
    const waiting = load?.waiting ?? 0;
    const running = load?.running ?? Math.max(0, inFlight - waiting);
    this.#unseen = Math.max(running + waiting - inFlight, Math.min(0, this.#unseen) - FADE_PER_SCRAPE);
    this.#limit = Math.max(this.#limit, running);
    if (waiting === 0) this.#probe(running);
    // A request also waits for a moment while the batch is growing, which says nothing of the limit.
    else if (running <= (this.#fullAt ?? -1)) this.#settle(Math.max(1, running));
    this.#fullAt = waiting > 0 ? running : undefined;
  }

  hasRoom({ inFlight }: Endpoint, mayUseSpare: boolean): boolean {
    const limit = Math.min(this.#limit - (mayUseSpare ? 0 : this.#spare), this.#fullAt ?? Infinity);
    return inFlight + this.#unseen + 1 <= limit;
  }

  get #spare(): number {
    return Math.round(this.#limit * SPARE_PART);
  }

  /** A limit of memory or of prefill moves with the requests, so only one that stays the same earns patience. */
  #settle(limit: number): void {
    if (limit !== this.#foundLimit) this.#patience = 0;
    else if (this.#calm > 0) this.#patience = Math.min(2 * this.#patience || FIRST_PATIENCE, MOST_PATIENCE);
    this.#limit = this.#foundLimit = limit;
    this.#calm = 0;
  }

  #probe(running: number): void {
    if (running < Math.max(1, this.#limit - 2 * this.#spare - 1)) return;
    this.#calm++;
    this.#limit += Math.min(Math.max(0, this.#calm - this.#patience), this.#limit);
  }
}

/** Knows which servers of a pool would start a request at once. */
export class Capacity<E extends Endpoint> {
  readonly #batches = new WeakMap<E, Batch>();

  noteScrape(endpoint: E): void {
    if (!hasKnownLoad(endpoint)) return;
    const batch = this.#batches.get(endpoint) ?? new Batch();
    this.#batches.set(endpoint, batch);
    batch.note(endpoint);
  }

  /**
   * As for a scheduler, servers of unknown load count only if there are no others. Each then keeps the limit that it had,
   * and one that has never reported its load always has room.
   */
  withRoom(endpoints: readonly E[], mayUseSpare: boolean): E[] {
    const known = endpoints.filter(hasKnownLoad);
    return (known.length > 0 ? known : endpoints).filter(
      (endpoint) => this.#batches.get(endpoint)?.hasRoom(endpoint, mayUseSpare) ?? true,
    );
  }
}
