/** What the end of one request says about the server that got it. */
export type ServerOutcome = { ok: true } | { ok: false; cause: string };

/** Hears when an endpoint is left out, and when it is used again. */
export interface FailureListener {
  onLeftOut(address: string, cause: string): void;
  onRestored(address: string): void;
}

interface Addressed {
  readonly address: string;
}

interface Rest {
  readonly since: number;
  lengthMs: number;
  probeAt: number;
}

const MAX_FAILURES_IN_A_ROW = 3;
const FIRST_REST_MS = 2000;
const LONGEST_REST_MS = 30_000;
/** When more of a pool than this fails, the likelier cause is a request that fails wherever it goes. */
const MAX_SHARE_LEFT_OUT = 2 / 3;

/**
 * Keeps requests from the endpoints of one pool that fail them. A server that fails at once has nothing in flight and
 * no queue, so any scheduler would send it nearly everything. Times are in milliseconds, by the caller's clock.
 */
export class FailingEndpoints<E extends Addressed> {
  readonly #failuresInARow = new Map<E, number>();
  readonly #rests = new Map<E, Rest>();
  #members: ReadonlySet<E> = new Set();

  constructor(private readonly listener: FailureListener) {}

  /** The endpoints that have not had a success since they were left out. */
  get leftOut(): Iterable<E> {
    return this.#rests.keys();
  }

  setMembers(endpoints: readonly E[]): void {
    this.#members = new Set(endpoints);
    for (const state of [this.#failuresInARow, this.#rests]) {
      for (const endpoint of state.keys()) if (!this.#members.has(endpoint)) state.delete(endpoint);
    }
  }

  /** Those that are not resting, or all of them if that leaves none. */
  usable(endpoints: readonly E[], now: number): readonly E[] {
    if (this.#rests.size === 0) return endpoints;
    const usable = endpoints.filter((endpoint) => (this.#rests.get(endpoint)?.probeAt ?? now) <= now);
    return usable.length > 0 ? usable : endpoints;
  }

  /** After a rest an endpoint gets one request as a probe, and rests twice as long unless that succeeds. */
  notePick(endpoint: E, now: number): void {
    const rest = this.#rests.get(endpoint);
    if (!rest || now < rest.probeAt) return;
    rest.lengthMs = Math.min(2 * rest.lengthMs, LONGEST_REST_MS);
    rest.probeAt = now + rest.lengthMs;
  }

  noteOutcome(endpoint: E, outcome: ServerOutcome, pickedAt: number, now: number): void {
    if (!this.#members.has(endpoint)) return;
    const rest = this.#rests.get(endpoint);
    if (rest) {
      // A request from before the failures proves nothing about the server as it is now.
      if (outcome.ok && pickedAt > rest.since) this.#restore(endpoint);
      return;
    }
    const failures = outcome.ok ? 0 : (this.#failuresInARow.get(endpoint) ?? 0) + 1;
    this.#failuresInARow.set(endpoint, failures % MAX_FAILURES_IN_A_ROW);
    if (!outcome.ok && failures === MAX_FAILURES_IN_A_ROW) this.#leaveOut(endpoint, outcome.cause, now);
  }

  #leaveOut(endpoint: E, cause: string, now: number): void {
    if (this.#rests.size + 1 > MAX_SHARE_LEFT_OUT * this.#members.size) {
      for (const resting of this.#rests.keys()) this.#restore(resting);
      return;
    }
    this.#rests.set(endpoint, { since: now, lengthMs: FIRST_REST_MS, probeAt: now + FIRST_REST_MS });
    this.listener.onLeftOut(endpoint.address, cause);
  }

  #restore(endpoint: E): void {
    this.#rests.delete(endpoint);
    this.listener.onRestored(endpoint.address);
  }
}
