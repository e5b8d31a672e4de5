import { mock } from "node:test";
import { expect } from "chai";
import { createProcessor } from "../../../../lib/ext-proc/index.js";
import { claim, closeBudgets, openBudgets } from "../../../support/budgets.js";

const SPENT = "token_budget_exceeded";

describe("the budgets of a processor", () => {
  afterEach(() => {
    mock.restoreAll();
    return closeBudgets();
  });

  function passTime(ms) {
    const then = Date.now() + ms;
    mock.method(Date, "now", () => then);
  }

  it("refuses a request with no consumer if any of its budgets is per consumer", async () => {
    const budgets = openBudgets();
    const { refusal } = await budgets.admit([claim(10, { per: "Target" }), claim(10)], 1, "");
    expect(refusal).to.include({ status: 403, code: "consumer_unknown" });
    expect(await budgets.metric("refusals_total", { reason: "no_consumer" })).to.equal(1);
  });

  it("refuses a request under more than 128 budgets", async () => {
    const claims = Array.from({ length: 129 }, () => claim(10));
    expect(await openBudgets().spend(claims.slice(1), 1)).to.equal("ok");
    expect(await openBudgets().spend(claims, 1)).to.equal("too_many_budgets");
  });

  it("drops a deleted policy's series for good, and keeps its counters in case it returns", async () => {
    const [budgets, budget] = [openBudgets(), claim(1)];
    await budgets.spend(budget, 1);
    expect(await budgets.registry.metrics()).to.include('refusals_total{policy="ml/teams",reason="spent"} 0');
    budgets.update([]);
    passTime(60_000);
    expect(await budgets.spend(budget, 1)).to.equal(SPENT);
    expect(await budgets.registry.metrics()).not.to.include("ml/teams");
  });

  describe("whose memory is full", () => {
    let budgets;
    let budget;
    const spendAll = async (each, ...consumers) => {
      const codes = [];
      for (const consumer of consumers) codes.push(await budgets.spend(each, 1, consumer));
      return codes;
    };
    beforeEach(async () => {
      [budgets, budget] = [openBudgets({ maxBudgetCounters: 400 }), claim(1)];
      await spendAll(budget, ...Array.from({ length: 400 }, (_, index) => `c${index}`));
    });

    it("forgets no consumer, and has the newcomers share one budget", async () => {
      passTime(60_000);
      expect(await spendAll(budget, "c0", "new", "newer")).to.eql([SPENT, "ok", SPENT]);
      expect(await budgets.metric("store_failures_total")).to.equal(2);
      expect(budgets.lines).to.have.length(1);
    });

    it("still gives another policy its share", async () => {
      expect(await spendAll(claim(1, { policy: "shop/own" }), ..."abcd")).to.eql(["ok", "ok", "ok", SPENT]);
    });

    it("has room again when the windows end", async () => {
      passTime(3_601_000);
      expect(await spendAll(budget, "new", "newer")).to.eql(["ok", "ok"]);
    });

    it("takes the room of a deleted policy", async () => {
      budgets.update(["shop/own"]);
      passTime(60_000);
      expect(await spendAll(claim(1, { policy: "shop/own" }), ..."abcd")).to.eql(["ok", "ok", "ok", "ok"]);
    });
  });

  for (const budgetStore of [
    "redis://:hunter2@127.0.0.1",
    "redis://user:hunter2/x@127.0.0.1",
    "redis://hunter2@127.0.0.1",
    "redis://127.0.0.1?password=hunter2",
    "redis://127.0.0.1/hunter2",
    "http://127.0.0.1",
    "hunter2",
    "",
  ]) {
    it(`refuses the store "${budgetStore}" without quoting it`, () => {
      expect(() => createProcessor({ budgetStore })).to.throw(RangeError, /^the budget store's URL (?!.*hunter2)/);
    });
  }

  it("refuses a timeout or a number of counters that is out of range", () => {
    expect(() => createProcessor({ budgetStoreTimeoutMs: 4001 })).to.throw(RangeError, "from 1 to 4000");
    expect(() => createProcessor({ maxBudgetCounters: 0 })).to.throw(RangeError, "maxBudgetCounters is 0");
  });
});
