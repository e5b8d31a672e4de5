import { createHash } from "node:crypto";
import type { Registry } from "prom-client";
import type { BudgetClaim } from "../../../translators/plugins/llm/wire.js";
import type { Logger } from "../../runtime/logger.js";
import { createRefusalCounter, createStoreMetrics, type RefusalReason } from "./budget-metrics.js";
import { type Account, type Ledger, MAX_TOKENS } from "./ledger.js";
import { createMemoryLedger } from "./memory-ledger.js";
import {
  type BudgetRefusal,
  budgetReserved,
  budgetSpent,
  NO_CONSUMER,
  STORE_DOWN,
  tooManyBudgets,
} from "./refusals.js";
import { SharedLedger } from "./shared-ledger.js";
import { parseStoreUrl } from "./store-connection.js";

/** Where token budgets are counted. */
export interface BudgetOptions {
  /**
   * The URL of a Valkey or Redis server in which replicas share their counters: `redis://[USER@]HOST[:PORT][/DATABASE]`,
   * or `rediss://` for TLS. Without it, they are kept in memory.
   */
  budgetStore?: string;
  /** That server's password. The URL cannot hold it. */
  budgetStorePassword?: string;
  /** How long that server may take to answer before it counts as down. The default is 500. */
  budgetStoreTimeoutMs?: number;
  /** How many counters are kept in memory. The default is 200,000. */
  maxBudgetCounters?: number;
}

/** Call `charge` when the request ends, however it ends: until then its estimate stays reserved. */
export type Admission = { refusal: BudgetRefusal } | { charge(tokens: number): void };

export interface Budgets {
  /** Never rejects. Budgets are overspent by one request at most, if no request takes more than its `estimate`. */
  admit(request: { claims: BudgetClaim[]; consumer?: string; estimate: number }): Promise<Admission>;
  /** Takes the policies in force, each as `NAMESPACE/NAME`. The first call connects to the store. */
  update(policies: readonly string[]): void;
  close(): Promise<void> | void;
}

interface BudgetsSetup extends BudgetOptions {
  logger: Logger;
  registry: Registry;
  /** How long a reservation in a shared store outlasts the process that made it. */
  leaseMs?: number;
}

/** A shared store serves nobody else while it checks a request's budgets, and any number of policies may name a route. */
const MAX_CLAIMS = 128;
/** A request may wait for the store twice, and Envoy waits 10 seconds for the meter. */
const MAX_TIMEOUT_MS = 4000;

/** A bad option throws a RangeError. */
export function createBudgets(options: BudgetsSetup): Budgets {
  const refusals = createRefusalCounter(options.registry);
  const ledger = openLedger(options);

  function refuse(claim: BudgetClaim, reason: RefusalReason, refusal: BudgetRefusal): Admission {
    refusals.count(policyOf(claim), reason);
    return { refusal };
  }

  return {
    async admit({ claims, consumer, estimate }) {
      if (claims.length > MAX_CLAIMS) return { refusal: tooManyBudgets(claims.length, MAX_CLAIMS) };
      const personal = claims.find(({ per }) => per === "Consumer");
      if (personal && !consumer) return refuse(personal, "no_consumer", NO_CONSUMER);

      const digest = personal && consumer && createHash("sha256").update(consumer).digest("hex");
      const accounts = claims.map((claim) => accountOf(claim, digest));
      const reservation = await ledger.reserve(accounts, Math.max(wholeTokens(estimate), 1));
      if ("shortfalls" in reservation) {
        // The request can pass only once the last of its spent budgets has a new window.
        const { index, resetMs } = reservation.shortfalls.reduce((a, b) =>
          (b.resetMs ?? -1) > (a.resetMs ?? -1) ? b : a,
        );
        const claim = claims[index] as BudgetClaim;
        if (resetMs === undefined) return refuse(claim, "reserved", budgetReserved(claim));
        return refuse(claim, "spent", budgetSpent(claim, resetMs));
      }
      const strict = reservation.unchecked && claims.find(({ onStoreFailure }) => onStoreFailure === "Refuse");
      if (strict) {
        reservation.settle(0);
        return refuse(strict, "store", STORE_DOWN);
      }
      let settled = false;
      return {
        charge(tokens) {
          if (!settled) reservation.settle(wholeTokens(tokens));
          settled = true;
        },
      };
    },
    update(policies) {
      const listed = new Set(policies);
      refusals.update(listed);
      ledger.update(listed);
    },
    close: () => ledger.close(),
  };
}

function openLedger(options: BudgetsSetup): Ledger {
  const { logger, budgetStore, leaseMs = 30_000 } = options;
  const { maxBudgetCounters: maxAccounts = 200_000, budgetStoreTimeoutMs: timeoutMs = 500 } = options;
  checkRange("maxBudgetCounters", maxAccounts, 10_000_000);
  checkRange("the budget store's timeout in ms", timeoutMs, MAX_TIMEOUT_MS);
  const metrics = createStoreMetrics(options.registry);
  if (budgetStore === undefined) return createMemoryLedger({ maxAccounts, logger, metrics });
  const address = parseStoreUrl(budgetStore, options.budgetStorePassword);
  return new SharedLedger({ address, timeoutMs, leaseMs, maxAccounts, logger, metrics });
}

function checkRange(name: string, value: number, most: number): void {
  if (Number.isInteger(value) && value >= 1 && value <= most) return;
  throw new RangeError(`${name} is ${value}; give a whole number from 1 to ${most}`);
}

/** These keys are stored, and every later release must find them. A digest keeps a client's own text out of them. */
function accountOf(claim: BudgetClaim, consumerDigest: string | undefined): Account {
  const { id, tokens, windowMs, per } = claim;
  const [own, shared] = per === "Target" ? ["all", "all"] : [consumerDigest, "others"];
  return { policy: policyOf(claim), key: `${id}:${own}`, sharedKey: `${id}:${shared}`, tokens, windowMs };
}

function policyOf({ id }: BudgetClaim): string {
  return id.replace(/:.*/, "");
}

/** A server states its own usage, and a negative or broken count must neither refund tokens nor spoil a counter. */
function wholeTokens(count: number): number {
  return count > 0 ? Math.min(Math.ceil(count), MAX_TOKENS) : 0;
}
