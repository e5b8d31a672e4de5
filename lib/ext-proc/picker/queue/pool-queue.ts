import type { QueueLimits } from "../../../../translators/plugins/llm/llm-policy.js";
import type { Endpoint } from "../schedulers/scheduler.js";
import { Dispatcher, type DispatchPool, type Ticket } from "./dispatcher.js";

const TICK_MS = 50;

interface QueuedPool<E> extends DispatchPool<E> {
  readonly servers: readonly E[];
  lastRequestAt: number;
}

/** A dispatcher on the real clock. Its timer runs only while requests wait. */
export class PoolQueue<E extends Endpoint> extends Dispatcher<E> {
  readonly #pool: QueuedPool<E>;
  #timer?: NodeJS.Timeout;

  constructor(pool: QueuedPool<E>) {
    super(pool, () => performance.now());
    this.#pool = pool;
    for (const server of pool.servers) this.noteScrape(server);
  }

  override submit(ticket: Ticket<E>, limits: QueueLimits): () => void {
    const leave = super.submit(ticket, limits);
    if (this.size > 0) this.#timer ??= setInterval(() => this.#tick(), TICK_MS).unref();
    return leave;
  }

  #tick(): void {
    // Waiting requests are traffic too, for which the scraper must keep up its pace.
    this.#pool.lastRequestAt = performance.now();
    this.expire();
    this.dispatch();
    if (this.size > 0) return;
    clearInterval(this.#timer);
    this.#timer = undefined;
  }
}
