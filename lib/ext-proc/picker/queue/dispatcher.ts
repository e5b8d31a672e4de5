import type { QueueLimits } from "../../../../translators/plugins/llm/llm-policy.js";
import type { Endpoint, Scheduler, SchedulingRequest } from "../schedulers/scheduler.js";
import { Capacity } from "./capacity.js";
import { FairQueue, type Lane, type Waiter } from "./fair-queue.js";

/** Why a request leaves the queue without a server. */
export type Dismissal = "timed_out" | "overflowed" | "abandoned" | "no_pods" | "drained";

/** How a request leaves the queue. `immediate` means that it did not have to wait. */
export type QueueVerdict<E> = { waitedMs: number } & (
  | { outcome: "immediate" | "dispatched"; servers: [E, ...E[]] }
  | { outcome: Dismissal }
  | { outcome: "failed"; error: unknown }
);

/** A request that asks for a server. */
export interface Ticket<E> extends Waiter {
  readonly request: SchedulingRequest;
  /** How many endpoints the proxy can try. */
  readonly count: number;
  /** Called exactly once. It must raise the first server's `inFlight` before it returns, and must not throw. */
  settle(verdict: QueueVerdict<E>): void;
}

/** The pool that a dispatcher serves. */
export interface DispatchPool<E> {
  readonly scheduler: Scheduler;
  /** The endpoints that a scheduler may see at the moment. */
  usable(): readonly E[];
}

interface QueuedRequest<E> extends Waiter {
  readonly ticket: Ticket<E>;
  readonly arrivedAt: number;
  readonly deadline: number;
  hasWaited: boolean;
  /** How many later requests of its own lane have gone first. */
  overtaken: number;
}

/** How far down a lane to look for a request that suits a free server. No request is overtaken more often than that. */
const LOOKAHEAD_PER_SERVER = 8;
const MOST_LOOKAHEAD = 512;

/**
 * Holds the requests of one pool while its servers are full, and hands them to the scheduler as room appears. It has no
 * timer and does no I/O: its owner reports scrapes and ended requests, and supplies the clock, in milliseconds.
 */
export class Dispatcher<E extends Endpoint> {
  readonly #queue = new FairQueue<QueuedRequest<E>>();
  readonly #capacity = new Capacity<E>();
  /** The lane that has let a lone request go ahead of its turn. It need not do so twice. */
  #passed?: Lane<QueuedRequest<E>>;

  constructor(
    private readonly pool: DispatchPool<E>,
    private readonly now: () => number,
  ) {}

  get size(): number {
    return this.#queue.waiters.size;
  }

  /** The ticket may be settled before this returns. Call the result if its client leaves. */
  submit(ticket: Ticket<E>, limits: QueueLimits): () => void {
    const { consumer, priority, bytes } = ticket;
    const arrivedAt = this.now();
    const deadline = arrivedAt + limits.maxWaitMs;
    const entry = { consumer, priority, bytes, ticket, arrivedAt, deadline, hasWaited: false, overtaken: 0 };
    this.#queue.add(entry);
    this.dispatch();
    this.#trim(entry, limits);
    entry.hasWaited = true;
    return () => this.#dismiss(entry, "abandoned");
  }

  noteScrape(endpoint: E): void {
    this.#capacity.noteScrape(endpoint);
    this.dispatch();
  }

  /** Sends on as many requests as there is room for. Call it when a request has ended or the endpoints have changed. */
  dispatch(): void {
    for (let turn = this.#queue.turn; turn && this.#step(turn); ) turn = this.#queue.turn;
  }

  /** Dismisses the requests that have waited for as long as they may. */
  expire(): void {
    const now = this.now();
    for (const entry of this.#queue.waiters) if (entry.deadline <= now) this.#dismiss(entry, "timed_out");
  }

  dismissAll(outcome: Dismissal): void {
    for (const entry of this.#queue.waiters) this.#dismiss(entry, outcome);
  }

  /** Returns whether a request has left the queue. */
  #step(turn: Lane<QueuedRequest<E>>): boolean {
    const all = this.pool.usable();
    if (all.length === 0) {
      this.dismissAll("no_pods");
      return false;
    }
    const open = this.#capacity.withRoom(all, turn.waiters.length === 1);
    if (open.length > 0) return this.#serve(turn, open, all);

    // A backlog leaves some slots spare, so that a consumer with a single request need not wait for a reply to end.
    const { lone } = this.#queue;
    const spare = lone ? this.#capacity.withRoom(all, true) : [];
    if (!lone || spare.length === 0) return false;
    if (this.#passed === turn) return this.#serve(turn, spare, all);
    this.#passed = turn;
    return this.#serve(lone, spare, all);
  }

  #serve(lane: Lane<QueuedRequest<E>>, open: readonly E[], all: readonly E[]): boolean {
    let [entry] = lane.waiters;
    if (!entry) return false;
    if (this.#passed === lane) this.#passed = undefined;
    // The turn ends even if the scheduler sheds the request, or one that it always sheds would hold up every consumer.
    this.#queue.endTurn(entry);
    try {
      entry = this.#suitable(lane, open, all) ?? entry;
      const chosen = this.pool.scheduler.schedule(entry.ticket.request, open, entry.ticket.count);
      const [first, ...others] = chosen === "shed" ? [] : chosen;
      if (!first) return false;
      const outcome = entry.hasWaited ? "dispatched" : "immediate";
      this.#settle(entry, { outcome, servers: [first, ...others], waitedMs: this.#waited(entry) });
    } catch (error) {
      this.#settle(entry, { outcome: "failed", error, waitedMs: this.#waited(entry) });
    }
    return true;
  }

  /** A full pool frees one slot at a time. To give each to the oldest request would scatter every cached prefix. */
  #suitable({ waiters }: Lane<QueuedRequest<E>>, open: readonly E[], all: readonly E[]): QueuedRequest<E> | undefined {
    const { scheduler } = this.pool;
    if (waiters.length === 1 || !scheduler.suits) return undefined;
    const lookahead = Math.min(LOOKAHEAD_PER_SERVER * all.length, MOST_LOOKAHEAD);
    const index = waiters
      .slice(0, lookahead)
      .findIndex(({ ticket, overtaken }) => overtaken >= lookahead || scheduler.suits?.(ticket.request, open, all));
    for (const older of waiters.slice(0, Math.max(0, index))) older.overtaken++;
    return waiters[index];
  }

  #trim(newcomer: QueuedRequest<E>, { maxRequests, maxBytes }: QueueLimits): void {
    // No other request is given up for one that could never fit.
    if (newcomer.bytes > maxBytes) this.#dismiss(newcomer, "overflowed");
    while (this.size > maxRequests || this.#queue.bytes > maxBytes) {
      const excess = this.#queue.excess(this.size > maxRequests ? "requests" : "bytes", newcomer);
      if (!excess) return;
      this.#dismiss(excess, "overflowed");
    }
  }

  #dismiss(entry: QueuedRequest<E>, outcome: Dismissal): void {
    this.#settle(entry, { outcome, waitedMs: this.#waited(entry) });
  }

  #settle(entry: QueuedRequest<E>, verdict: QueueVerdict<E>): void {
    if (this.#queue.remove(entry)) entry.ticket.settle(verdict);
  }

  #waited({ hasWaited, arrivedAt }: QueuedRequest<E>): number {
    return hasWaited ? this.now() - arrivedAt : 0;
  }
}
