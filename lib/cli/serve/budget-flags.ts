// The flags of the store of token budgets. This file loads at every start, so it imports nothing heavy.
import { readFileSync } from "node:fs";
import type { Command } from "commander";
import type { BudgetOptions } from "../../ext-proc/budgets/budgets.js";
import { codeOf, UserError } from "../../runtime/errors.js";
import { parseCount } from "../pool-flags.js";

export interface BudgetFlags {
  budgetStore?: string;
  budgetStorePasswordFile?: string;
  budgetStoreTimeout?: number;
}

export function addBudgetFlags(command: Command): Command {
  return command
    .option("--budget-store <url>", "share token budgets in Valkey or Redis, as in redis://HOST (default: in memory)")
    .option("--budget-store-password-file <path>", "holds its password (default: $BUDGET_STORE_PASSWORD)")
    .option("--budget-store-timeout <ms>", "how long it may take to answer (default: 500)", parseCount);
}

/** The flags as options of `createProcessor`. */
export function budgetOptions(flags: BudgetFlags): BudgetOptions {
  const { budgetStore, budgetStorePasswordFile: file, budgetStoreTimeout: budgetStoreTimeoutMs } = flags;
  if (budgetStore === undefined && (file ?? budgetStoreTimeoutMs) !== undefined) {
    throw new UserError("a budget store's password file and timeout need --budget-store; add it");
  }
  const budgetStorePassword = file === undefined ? process.env.BUDGET_STORE_PASSWORD : readPassword(file);
  return { budgetStore, budgetStorePassword, budgetStoreTimeoutMs };
}

/** The path is not quoted back, since the likeliest mistake is to give the password in its place. */
function readPassword(file: string): string {
  try {
    return readFileSync(file, "utf8").replace(/\r?\n$/, "");
  } catch (error) {
    throw new UserError(`--budget-store-password-file cannot be read (${codeOf(error)}); give the path of a file`);
  }
}
