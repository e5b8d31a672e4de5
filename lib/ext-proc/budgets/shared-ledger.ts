import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../../runtime/errors.js";
import type { Logger } from "../../runtime/logger.js";
import type { StoreMetrics } from "./budget-metrics.js";
import type { Account, Ledger, Reservation } from "./ledger.js";
import { type Change, Outbox } from "./outbox.js";
import { connectToStore, type StoreAddress, type StoreConnection, within } from "./store-connection.js";

export interface SharedLedgerOptions {
  address: StoreAddress;
  timeoutMs: number;
  /** How long a reservation outlasts the process that made it. */
  leaseMs: number;
  /** For the charges that wait out an outage. */
  maxAccounts: number;
  logger: Logger;
  metrics: StoreMetrics;
}

/** docs/budgets.md describes these keys. A change to one needs a new version, and must still read those of this one. */
const PREFIX = "envoy-backends:v1";
const RECONNECT_MS = 500;
/** The store serves nobody else while it applies a batch. */
const ACCOUNTS_PER_BATCH = 500;

/**
 * The ledger that replicas share in Valkey or Redis. A request waits for its reservation, unless the store is known to be
 * down. All else goes through the outbox, in numbered batches, one at a time, each sent until the store has confirmed it.
 */
export class SharedLedger implements Ledger {
  readonly #process = randomBytes(9).toString("base64url");
  #requests = 0;
  #batches = 0;
  readonly #outbox: Outbox;
  #unconfirmed: [string, Change][] | undefined;
  /** The accounts of each request in flight that may have a reservation. */
  readonly #running = new Map<string, Account[]>();

  /** Set while the store takes our batches. */
  #store: StoreConnection | undefined;
  #isDown = false;
  #wake = () => {};
  /** Called when the next batch has been sent or confirmed, or the store has failed. */
  readonly #waiting: (() => void)[] = [];
  readonly #closing = new AbortController();
  #renewals?: NodeJS.Timeout;
  #finished?: Promise<void>;

  constructor(private readonly options: SharedLedgerOptions) {
    this.#outbox = new Outbox(options.maxAccounts);
  }

  update(): void {
    this.#renewals ??= setInterval(() => this.#renew(), this.options.leaseMs / 3).unref();
    this.#finished ??= this.#stayConnected();
  }

  async reserve(accounts: Account[], estimate: number): Promise<Reservation> {
    const { timeoutMs, leaseMs } = this.options;
    const { failures } = this.options.metrics;
    const isStarting = !this.#store && !this.#isDown;
    // A client's next request must see the charge for its last one, so that goes first.
    if (isStarting || (this.#store && accounts.some((account) => this.#outbox.has(account)))) {
      await within(timeoutMs, new Promise<void>((resolve) => this.#waiting.push(resolve))).catch(() => {});
    }
    if (!this.#store) {
      failures.inc();
      return { unchecked: true, settle: (tokens) => this.#settle(accounts, tokens) };
    }

    const request = `${this.#process}.${++this.#requests}`;
    const keys = accounts.flatMap(({ key }) => storeKeys(key));
    const args = [request, estimate, leaseMs, ...accounts.map(({ tokens }) => tokens)];
    const answer = (await this.#store.run("reserve", keys, args).catch(() => failures.inc())) as
      | [index: number, resetMs: number][]
      | undefined;
    if (answer?.length) {
      return { shortfalls: answer.map(([index, resetMs]) => (resetMs < 0 ? { index } : { index, resetMs })) };
    }
    // A store that did not answer in time may have made the reservation all the same.
    this.#running.set(request, accounts);
    return { unchecked: !answer, settle: (tokens) => this.#settle(accounts, tokens, request) };
  }

  /** Sends what is left in the outbox, if the store is up. */
  async close(): Promise<void> {
    clearInterval(this.#renewals);
    this.#closing.abort();
    this.#wake();
    await this.#finished;
  }

  #settle(accounts: Account[], tokens: number, request?: string): void {
    if (request) this.#running.delete(request);
    for (const account of accounts) {
      if (request) this.#outbox.release(account, request);
      if (tokens > 0 && !this.#outbox.charge(account, tokens)) this.options.metrics.lostTokens.inc(tokens);
    }
    this.#wake();
  }

  /** Even with nothing to renew this sends a batch, which finds a store that hangs while no request comes. */
  #renew(): void {
    this.#outbox.dropExpired();
    for (const [request, accounts] of this.#running) {
      for (const account of accounts) this.#outbox.renew(account, request);
    }
    this.#wake();
  }

  async #stayConnected(): Promise<void> {
    const { address, timeoutMs, logger } = this.options;
    const { signal } = this.#closing;
    while (!signal.aborted) {
      try {
        const store = await connectToStore(address, { timeoutMs, signal, onFailure: () => this.#wake() });
        await this.#sendBatches(store);
        store.close();
      } catch (error) {
        if (!signal.aborted) this.#markDown(error);
        await sleep(RECONNECT_MS, undefined, { signal }).catch(() => {});
      }
    }
    this.#store = undefined;
    this.#isDown = true;
    const counters = this.#outbox.size + (this.#unconfirmed?.length ?? 0);
    if (counters > 0) logger.warn({ counters }, "stopping while the budget store is down, so some charges are lost");
  }

  /** Returns once the ledger is closed and the outbox is empty. */
  async #sendBatches(store: StoreConnection): Promise<void> {
    for (;;) {
      const backlog = this.#outbox.size + (this.#unconfirmed ? ACCOUNTS_PER_BATCH : 0);
      await this.#sendBatch(store);
      // After an outage, requests are checked again only once the store knows what was spent during it.
      if (!this.#store && (backlog <= ACCOUNTS_PER_BATCH || this.#outbox.size === 0)) this.#markUp(store);
      if (this.#outbox.size > 0) continue;
      if (this.#closing.signal.aborted) return;
      await new Promise<void>((resolve) => {
        this.#wake = resolve;
      });
    }
  }

  async #sendBatch(store: StoreConnection): Promise<void> {
    if (!this.#unconfirmed) this.#batches++;
    this.#unconfirmed ??= this.#outbox.take(ACCOUNTS_PER_BATCH);
    const keys = [...this.#unconfirmed.flatMap(([key]) => storeKeys(key)), `${PREFIX}:process:${this.#process}`];
    const changes = JSON.stringify(this.#unconfirmed.map(([, change]) => encodeChange(change)));
    const confirmed = store.run("settle", keys, [this.#batches, this.options.leaseMs, changes]);
    if (this.#store) this.#proceed();
    await confirmed;
    this.#unconfirmed = undefined;
  }

  #markUp(store: StoreConnection): void {
    if (this.#isDown) this.options.logger.info({}, "the budget store is back");
    this.#store = store;
    this.#isDown = false;
    this.options.metrics.up.set(1);
    this.#proceed();
  }

  #markDown(error: unknown): void {
    const { logger, metrics } = this.options;
    if (!this.#isDown) logger.error({ reason: messageOf(error) }, "the budget store is down, so budgets go unchecked");
    this.#store = undefined;
    this.#isDown = true;
    metrics.up.set(0);
    metrics.failures.inc();
    this.#proceed();
  }

  #proceed(): void {
    for (const resolve of this.#waiting.splice(0)) resolve();
  }
}

function storeKeys(account: string): string[] {
  return ["spent", "reserved", "leases"].map((part) => `${PREFIX}:budget:${account}:${part}`);
}

/** Counts go as text, which Lua passes on digit for digit. Tokens whose window has passed are charged to no later one. */
function encodeChange({ tokens, windowEnd, ended, running }: Change): object {
  const windowMs = windowEnd - Date.now();
  return { ...(windowMs > 0 && { tokens: `${tokens}`, windowMs: `${windowMs}` }), ended, running: [...running] };
}
