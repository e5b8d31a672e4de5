import { createHash } from "node:crypto";
import { Counter, type Registry } from "prom-client";
import type { Logger } from "../../runtime/logger.js";
import { type Account, type Ledger, MAX_TOKENS, type Shortfall } from "./ledger.js";
import { createMemoryLedger } from "./memory-ledger.js";
import { SharedLedger } from "./shared-ledger.js";
import { parseStoreUrl } from "./store-connection.js";

export interface BudgetClaim {
  id: string;
  tokens: number;
  windowMs: number;
  per: "Consumer" | "Target";
  onStoreFailure: "Allow" | "Refuse";
}

/** Where token budgets are counted. */
export interface BudgetOptions {
  /**
   * The URL of a Valkey or Redis server in which replicas share their counters: `redis://[[USER]:PASSWORD@]HOST[:PORT][/DATABASE]`,
   * or `rediss://` for TLS. Without it, they are kept in memory.
   */
  budgetStore?: string;
  /** For a URL that holds no password. */
  budgetStorePassword?: string;
  /** How long that server may take to answer before it counts as down. The default is 500. */
  budgetStoreTimeoutMs?: number;
  /** The most counters that are kept in memory. The default is 200,000. */
  maxBudgetCounters?: number;
}

export interface BudgetRefusal {
  status: number;
  code: string;
  message: string;
  retryAfterSeconds?: number;
}

/** Call `charge` when the request ends, however it ends: until then its estimate stays reserved. */
export type Admission = { refusal: BudgetRefusal } | { charge(tokens: number): void };

export interface Budgets {
  /** Never rejects. Budgets are overspent by one request at most, if no request takes more than its `estimate`. */
  admit(request: { claims: BudgetClaim[]; consumer?: string; estimate: number }): Promise<Admission>;
  close(): Promise<void> | void;
}

interface BudgetsSetup extends BudgetOptions {
  logger: Logger;
  registry: Registry;
  /** How long a reservation in a shared store outlasts the process that made it. */
  leaseMs?: number;
}

/** A bad option throws a RangeError. */
export function createBudgets(options: BudgetsSetup): Budgets {
  const refusals = new Counter({
    name: "envoy_backends_budget_refusals_total",
    help: "Requests that a token budget refused.",
    labelNames: ["reason"],
    registers: [options.registry],
  });
  for (const reason of ["spent", "reserved", "store"]) refusals.inc({ reason }, 0);
  const ledger = openLedger(options);

  function refuse(reason: string, refusal: BudgetRefusal): Admission {
    refusals.inc({ reason });
    return { refusal };
  }

  return {
    async admit({ claims, consumer, estimate }) {
      if (claims.length === 0) return { charge() {} };
      const accounts = claims.map((claim) => accountOf(claim, consumer));
      const reservation = await ledger.reserve(accounts, Math.max(wholeTokens(estimate), 1));
      if ("shortfalls" in reservation) {
        // The request can pass only once the last of its spent budgets has a new window.
        const last = reservation.shortfalls.reduce((a, b) => ((b.resetMs ?? -1) > (a.resetMs ?? -1) ? b : a));
        return refuse(last.resetMs === undefined ? "reserved" : "spent", overBudget(claims, last));
      }
      if (reservation.unchecked && claims.some(({ onStoreFailure }) => onStoreFailure === "Refuse")) {
        reservation.settle(0);
        return refuse("store", STORE_DOWN);
      }
      let settled = false;
      return {
        charge(tokens) {
          if (!settled) reservation.settle(wholeTokens(tokens));
          settled = true;
        },
      };
    },
    close: () => ledger.close(),
  };
}

function openLedger(options: BudgetsSetup): Ledger {
  const { logger, registry, budgetStore, leaseMs = 30_000 } = options;
  const { maxBudgetCounters: maxAccounts = 200_000, budgetStoreTimeoutMs: timeoutMs = 500 } = options;
  checkRange("maxBudgetCounters", maxAccounts, 10_000_000);
  checkRange("the budget store's timeout in ms", timeoutMs, 10_000);
  const failures = new Counter({
    name: "envoy_backends_budget_store_failures_total",
    help: "Times that the store of token budgets could not be reached, or could not check a request.",
    registers: [registry],
  });
  if (budgetStore !== undefined) {
    const address = parseStoreUrl(budgetStore, options.budgetStorePassword);
    return new SharedLedger({ address, timeoutMs, leaseMs, maxAccounts, logger, registry, failures });
  }
  let warned = false;
  function onFull() {
    failures.inc();
    if (!warned) logger.warn({ counters: maxAccounts }, "budget counters are full, so new consumers share one budget");
    warned = true;
  }
  return createMemoryLedger({ maxAccounts, onFull });
}

function checkRange(name: string, value: number, most: number): void {
  if (Number.isInteger(value) && value >= 1 && value <= most) return;
  throw new RangeError(`${name} is ${value}; give a whole number from 1 to ${most}`);
}

function accountOf({ id, tokens, windowMs, per }: BudgetClaim, consumer: string | undefined): Account {
  const sharedKey = `${id}:${per === "Target" ? "all" : "anonymous"}`;
  const key = per === "Consumer" && consumer ? `${id}:${consumerKey(consumer)}` : sharedKey;
  return { key, sharedKey, tokens, windowMs };
}

/** Short, free of colons, and different for every name. */
function consumerKey(name: string): string {
  if (/^[\w.@-]{1,128}$/.test(name)) return `name=${name}`;
  // UTF-8 has the same bytes for every lone surrogate, which JSON tells apart.
  return `sha256=${createHash("sha256").update(JSON.stringify(name)).digest("hex")}`;
}

/** A server states its own usage, and a negative or broken count must neither refund tokens nor spoil a counter. */
function wholeTokens(count: number): number {
  return count > 0 ? Math.min(Math.ceil(count), MAX_TOKENS) : 0;
}

const STORE_DOWN: BudgetRefusal = {
  status: 503,
  code: "budget_store_unavailable",
  message: "The token budget cannot be checked at the moment. Try again shortly.",
  retryAfterSeconds: 1,
};

function overBudget(claims: BudgetClaim[], { index, resetMs }: Shortfall): BudgetRefusal {
  const { per, tokens, windowMs } = claims[index] as BudgetClaim;
  const budget = `${per === "Consumer" ? "your" : "the shared"} budget of ${tokens} tokens in ${describeTime(windowMs)}`;
  if (resetMs === undefined) {
    const message = `Requests in flight have reserved the rest of ${budget}. Try again when one has ended.`;
    return { status: 429, code: "token_budget_reserved", message, retryAfterSeconds: 1 };
  }
  const retryAfterSeconds = Math.max(Math.ceil(resetMs / 1000), 1);
  const message = `Nothing is left of ${budget}. It is renewed in ${describeTime(retryAfterSeconds * 1000)}.`;
  return { status: 429, code: "token_budget_exceeded", message, retryAfterSeconds };
}

/** Such as `1d12h`. */
function describeTime(ms: number): string {
  const seconds = Math.ceil(ms / 1000);
  const parts = { d: seconds / 86_400, h: (seconds / 3600) % 24, m: (seconds / 60) % 60, s: seconds % 60 };
  return Object.entries(parts).reduce(
    (text, [unit, count]) => (count < 1 ? text : text + Math.floor(count) + unit),
    "",
  );
}
