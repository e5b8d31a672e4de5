/** One budget, for one consumer or for all. */
export interface Account {
  /** `NAMESPACE/NAME`. */
  policy: string;
  key: string;
  /** The account of the same budget for the consumers that find no room for one of their own. */
  sharedKey: string;
  tokens: number;
  windowMs: number;
}

/** Why one of a request's accounts cannot take it. */
export interface Shortfall {
  /** Which account. */
  index: number;
  /** When its window ends, if it is spent. Otherwise what is left is reserved by requests in flight. */
  resetMs?: number;
}

export type Reservation =
  | { shortfalls: Shortfall[] }
  | {
      /** The accounts could not be read, so nothing was checked. */
      unchecked?: boolean;
      /** Gives back what was reserved, and charges the windows that are open by now. Call it once. */
      settle(tokens: number): void;
    };

/**
 * Keeps what each account has spent in its window, which opens with its first charge, and what requests in flight have
 * reserved of it. A request takes all of its accounts or none. An account that has anything left, reservations deducted,
 * takes a request in one of two ways:
 *
 * - If the estimate fits in what is left, it is reserved.
 * - If not, the request is the account's overdraft, of which there is one at a time. It reserves nothing, so that a
 *   request with a huge estimate keeps no small one out.
 *
 * So while estimates hold, a window is overspent by one request at most.
 */
export interface Ledger {
  /** Never rejects. The estimate is a whole number above 0. */
  reserve(accounts: Account[], estimate: number): Promise<Reservation> | Reservation;
  /** Takes the policies in force. A ledger does no background work before the first call. */
  update(policies: ReadonlySet<string>): void;
  close(): Promise<void> | void;
}

/** Far above any budget in use, and low enough that sums stay exact in JavaScript and in Lua. */
export const MAX_TOKENS = 1e15;
