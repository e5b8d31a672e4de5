import type { Logger } from "../../runtime/logger.js";
import type { StoreMetrics } from "./budget-metrics.js";
import { type Account, type Ledger, MAX_TOKENS, type Shortfall } from "./ledger.js";

interface Balance {
  spent: number;
  /** By `Date.now()`. No timer waits for it, as Node fires one of over 24 days at once. */
  windowEnd: number;
  reserved: number;
  overdrawn: boolean;
}

interface MemoryOptions {
  maxAccounts: number;
  logger: Logger;
  metrics: StoreMetrics;
}

const UNTOUCHED: Balance = { spent: 0, windowEnd: 0, reserved: 0, overdrawn: false };
const SWEEP_MS = 10_000;
/** The share of `maxAccounts` that a policy can always have, so that another's consumers cannot crowd its own out. */
const ASSURED_SHARE = 0.005;

/** The ledger of one process. */
export function createMemoryLedger({ maxAccounts, logger, metrics }: MemoryOptions): Ledger {
  const byPolicy = new Map<string, Map<string, Balance>>();
  let inForce: ReadonlySet<string> = new Set();
  let [size, sweptAt, hasWarned] = [0, 0, false];
  metrics.up.set(1);

  /** A policy that is gone may be back after an edit, so its balances go early only if their room is needed. */
  function sweep(now: number): void {
    if (Math.abs(now - sweptAt) < SWEEP_MS) return;
    const isFull = size >= maxAccounts;
    [size, sweptAt] = [0, now];
    for (const [policy, balances] of byPolicy) {
      const isEvicted = isFull && !inForce.has(policy);
      for (const [key, { windowEnd, reserved, overdrawn }] of balances) {
        if (isEvicted || (windowEnd <= now && reserved === 0 && !overdrawn)) balances.delete(key);
      }
      if (balances.size === 0) byPolicy.delete(policy);
      size += balances.size;
    }
  }

  /** To evict a balance would give its consumer a fresh budget, so it is the newcomers that share one. */
  function keyWithRoom({ policy, key, sharedKey }: Account): string {
    const balances = byPolicy.get(policy);
    const hasRoom = size < maxAccounts || !balances || balances.size < maxAccounts * ASSURED_SHARE;
    if (hasRoom || key === sharedKey || balances.has(key)) return key;
    metrics.failures.inc();
    if (!hasWarned)
      logger.warn({ policy, counters: size }, "budget counters are full, so new consumers share a budget");
    hasWarned = true;
    return sharedKey;
  }

  function keep(policy: string, key: string, balance: Balance): void {
    const balances = byPolicy.get(policy) ?? new Map<string, Balance>();
    if (!balances.has(key)) size++;
    byPolicy.set(policy, balances.set(key, balance));
  }

  return {
    reserve(accounts, estimate) {
      const now = Date.now();
      sweep(now);
      const entries = accounts.map((account) => {
        const key = keyWithRoom(account);
        const balance = byPolicy.get(account.policy)?.get(key) ?? { ...UNTOUCHED };
        if (balance.windowEnd <= now) balance.spent = 0;
        return { ...account, key, balance, left: account.tokens - balance.spent - balance.reserved };
      });
      const shortfalls = entries.flatMap(({ tokens, balance, left }, index): Shortfall[] => {
        if (balance.spent >= tokens) return [{ index, resetMs: balance.windowEnd - now }];
        return left <= 0 || (estimate > left && balance.overdrawn) ? [{ index }] : [];
      });
      if (shortfalls.length > 0) return { shortfalls };

      for (const { policy, key, balance, left } of entries) {
        keep(policy, key, balance);
        if (estimate > left) balance.overdrawn = true;
        else balance.reserved += estimate;
      }
      return {
        settle(tokens) {
          for (const { balance, left, windowMs } of entries) {
            if (estimate > left) balance.overdrawn = false;
            else balance.reserved -= estimate;
            if (tokens > 0) charge(balance, tokens, windowMs);
          }
        },
      };
    },
    update(policies) {
      inForce = policies;
    },
    close: () => byPolicy.clear(),
  };
}

function charge(balance: Balance, tokens: number, windowMs: number): void {
  const now = Date.now();
  if (balance.windowEnd <= now) Object.assign(balance, { spent: 0, windowEnd: now + windowMs });
  balance.spent = Math.min(balance.spent + tokens, MAX_TOKENS);
}
