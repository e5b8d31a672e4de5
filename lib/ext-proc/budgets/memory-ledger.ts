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
  /** Called for each consumer that finds no room, and shares the account of requests with no consumer. */
  onFull(): void;
}

const SWEEP_MS = 10_000;

/** The ledger of one process. */
export function createMemoryLedger({ maxAccounts, onFull }: MemoryOptions): Ledger {
  const balances = new Map<string, Balance>();
  let sweptAt = 0;

  function sweep(now: number): void {
    if (Math.abs(now - sweptAt) < SWEEP_MS) return;
    sweptAt = now;
    for (const [key, { windowEnd, reserved, overdrawn }] of balances) {
      if (windowEnd <= now && reserved === 0 && !overdrawn) balances.delete(key);
    }
  }

  /** To evict a balance would give its consumer a fresh budget, so it is the newcomers that share one. */
  function keyWithRoom({ key, sharedKey }: Account): string {
    if (balances.size < maxAccounts || key === sharedKey || balances.has(key)) return key;
    onFull();
    return sharedKey;
  }

  return {
    reserve(accounts, estimate) {
      const now = Date.now();
      sweep(now);
      const entries = accounts.map((account) => {
        const key = keyWithRoom(account);
        const balance = balances.get(key) ?? { spent: 0, windowEnd: 0, reserved: 0, overdrawn: false };
        if (balance.windowEnd <= now) balance.spent = 0;
        return { ...account, key, balance, left: account.tokens - balance.spent - balance.reserved };
      });
      const shortfalls = entries.flatMap(({ tokens, balance, left }, index): Shortfall[] => {
        if (balance.spent >= tokens) return [{ index, resetMs: balance.windowEnd - now }];
        return left <= 0 || (estimate > left && balance.overdrawn) ? [{ index }] : [];
      });
      if (shortfalls.length > 0) return { shortfalls };

      for (const { key, balance, left } of entries) {
        balances.set(key, balance);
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
    close: () => balances.clear(),
  };
}

function charge(balance: Balance, tokens: number, windowMs: number): void {
  const now = Date.now();
  if (balance.windowEnd <= now) Object.assign(balance, { spent: 0, windowEnd: now + windowMs });
  balance.spent = Math.min(balance.spent + tokens, MAX_TOKENS);
}
