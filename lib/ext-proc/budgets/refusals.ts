// What a client is told when a budget refuses its request.
import type { BudgetClaim } from "../../../translators/plugins/llm/wire.js";

export interface BudgetRefusal {
  status: number;
  code: string;
  message: string;
  headers?: Record<string, string>;
}

/** The SDKs of OpenAI and Anthropic sleep for all of Retry-After, even a day, unless `x-should-retry` tells them not to. */
const LONGEST_RETRY_SECONDS = 60;

const RETRY_SOON = { "retry-after": "1" };

export const STORE_DOWN: BudgetRefusal = {
  status: 503,
  code: "budget_store_unavailable",
  message: "The token budget cannot be checked at the moment. Try again shortly.",
  headers: RETRY_SOON,
};

export const NO_CONSUMER: BudgetRefusal = {
  status: 403,
  code: "consumer_unknown",
  message: "This route has a token budget for each consumer, and no API key or token has named this request's.",
};

export function tooManyBudgets(count: number, limit: number): BudgetRefusal {
  const message = `This route is under ${count} token budgets, and the gateway's limit is ${limit}.`;
  return { status: 500, code: "too_many_budgets", message };
}

export function budgetReserved(claim: BudgetClaim): BudgetRefusal {
  const message = `Requests in flight have reserved the rest of ${describeBudget(claim)}. Try again when one has ended.`;
  return { status: 429, code: "token_budget_reserved", message, headers: RETRY_SOON };
}

export function budgetSpent(claim: BudgetClaim, resetMs: number): BudgetRefusal {
  const seconds = Math.max(Math.ceil(resetMs / 1000), 1);
  return {
    status: 429,
    code: "token_budget_exceeded",
    message: `Nothing is left of ${describeBudget(claim)}. It is renewed in ${describeTime(seconds)}.`,
    headers: { "retry-after": String(seconds), ...(seconds > LONGEST_RETRY_SECONDS && { "x-should-retry": "false" }) },
  };
}

function describeBudget({ per, tokens, windowMs }: BudgetClaim): string {
  return `${per === "Consumer" ? "your" : "the shared"} budget of ${tokens} tokens in ${describeTime(windowMs / 1000)}`;
}

/** Such as `1d12h`. */
function describeTime(seconds: number): string {
  const parts = { d: seconds / 86_400, h: (seconds / 3600) % 24, m: (seconds / 60) % 60, s: seconds % 60 };
  return Object.entries(parts)
    .map(([unit, count]) => (count < 1 ? "" : Math.floor(count) + unit))
    .join("");
}
