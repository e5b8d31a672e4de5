import { type Account, MAX_TOKENS } from "./ledger.js";

/** What the store has yet to hear of one account. */
export interface Change {
  tokens: number;
  /** By `Date.now()`, the end of the window that the first of these tokens would have opened. */
  windowEnd: number;
  /** The requests whose reservations are to be given back. */
  ended: string[];
  /** The requests whose reservations are to be kept for longer. */
  running: Set<string>;
}

/** Sums changes by account until they can be sent, so that it grows with the accounts and not with an outage's length. */
export class Outbox {
  readonly #changes = new Map<string, Change>();

  constructor(private readonly maxAccounts: number) {}

  get size(): number {
    return this.#changes.size;
  }

  has({ key }: Account): boolean {
    return this.#changes.has(key);
  }

  /** False if there is no room, so that the tokens are lost. */
  charge(account: Account, tokens: number): boolean {
    const change = this.#open(account);
    if (!change) return false;
    const now = Date.now();
    if (change.windowEnd <= now) Object.assign(change, { tokens: 0, windowEnd: now + account.windowMs });
    change.tokens = Math.min(change.tokens + tokens, MAX_TOKENS);
    return true;
  }

  release(account: Account, request: string): void {
    this.#open(account)?.ended.push(request);
  }

  renew(account: Account, request: string): void {
    this.#open(account)?.running.add(request);
  }

  /** Removes the oldest changes, and returns them by their accounts' keys. */
  take(count: number): [string, Change][] {
    const taken: [string, Change][] = [];
    for (const entry of this.#changes) {
      if (taken.push(entry) === count) break;
    }
    for (const [key] of taken) this.#changes.delete(key);
    return taken;
  }

  /** Makes room during an outage. */
  dropExpired(): void {
    const now = Date.now();
    for (const [key, { windowEnd, ended }] of this.#changes) {
      if (windowEnd <= now && ended.length === 0) this.#changes.delete(key);
    }
  }

  #open({ key }: Account): Change | undefined {
    if (!this.#changes.has(key) && this.#changes.size < this.maxAccounts) {
      this.#changes.set(key, { tokens: 0, windowEnd: 0, ended: [], running: new Set() });
    }
    return this.#changes.get(key);
  }
}
