import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "chai";
import fc from "fast-check";
import { claim, closeBudgets, openBudgets } from "../../../support/budgets.js";
import { eventually } from "../../../support/eventually.js";
import { needValkey, startValkey } from "../../../support/valkey.js";

const [SPENT, RESERVED] = ["token_budget_exceeded", "token_budget_reserved"];

describe("budgets that are counted in memory", () => keepsTheContract(() => ({})));

describe("budgets that are counted in Valkey", () => {
  let valkey;
  before(async function () {
    needValkey(this);
    valkey = await startValkey();
  });
  after(() => valkey?.stop());
  keepsTheContract(() => ({ budgetStore: valkey.url }));
});

function keepsTheContract(options) {
  let budgets;
  beforeEach(() => {
    budgets = openBudgets(options());
  });
  afterEach(closeBudgets);

  it("refuses a consumer whose budget is spent, and no other", async () => {
    const budget = claim(10);
    expect([await budgets.spend(budget, 9), await budgets.spend(budget, 1)]).to.eql(["ok", "ok"]);
    const { refusal } = await budgets.admit(budget);
    expect(refusal).to.include({ status: 429, code: SPENT });
    expect(refusal.message).to.match(
      /^Nothing is left of your budget of 10 tokens in 1h\. It is renewed in (1h|59m\d+s)\.$/,
    );
    expect(Number(refusal.headers["retry-after"])).to.be.within(3570, 3600);
    expect(await budgets.spend(budget, 1, "blue")).to.equal("ok");
    expect(await budgets.metric("refusals_total", { policy: "ml/teams", reason: "spent" })).to.equal(1);
  });

  it("gives all consumers one budget per target", async () => {
    const budget = claim(10, { per: "Target" });
    await budgets.spend(budget, 10, "blue");
    expect([await budgets.spend(budget, 1), await budgets.spend(budget, 1, "")]).to.eql([SPENT, SPENT]);
  });

  it("renews a budget when its window ends, and charges a running request to the next", async () => {
    const budget = claim(10, { windowMs: 100 });
    const running = await budgets.admit(budget);
    await budgets.spend(budget, 10);
    const longer = { ...budget, windowMs: 3_600_000 };
    await eventually(async () => (await budgets.spend(longer, 5)) === "ok");
    running.charge(5);
    expect(await budgets.spend(longer, 1)).to.equal(SPENT);
  });

  it("keeps a window of a year", async () => {
    const budget = claim(1, { windowMs: 366 * 86_400_000 });
    await budgets.spend(budget, 1);
    await sleep(10);
    expect(Number((await budgets.admit(budget)).refusal.headers["retry-after"])).to.be.closeTo(366 * 86_400, 30);
  });

  it("tells a client to wait for the last of its spent windows, and the SDKs to wait only for a minute", async () => {
    const [minute, day] = [claim(5, { windowMs: 60_000 }), claim(5, { windowMs: 86_400_000 })];
    await budgets.spend([minute, day], 5);
    const { headers } = (await budgets.admit([minute, day])).refusal;
    expect(Number(headers["retry-after"])).to.be.above(86_000);
    expect(headers["x-should-retry"]).to.equal("false");
    expect((await budgets.admit(minute)).refusal.headers).to.have.all.keys("retry-after");
  });

  it("reserves nothing of one budget if another refuses", async () => {
    const [open, spent] = [claim(10), claim(1)];
    await budgets.spend(spent, 1);
    expect(await budgets.spend([open, spent], 10)).to.equal(SPENT);
    expect(await budgets.spend(open, 10)).to.equal("ok");
  });

  it("holds an estimate until its request ends, and then charges what was used, once", async () => {
    const budget = claim(100);
    const running = await budgets.admit(budget, 100);
    expect((await budgets.admit(budget)).refusal).to.deep.include({ code: RESERVED, headers: { "retry-after": "1" } });
    running.charge(99);
    running.charge(99);
    expect([await budgets.spend(budget, 1), await budgets.spend(budget, 1)]).to.eql(["ok", SPENT]);
  });

  it("admits one request at a time that does not fit, and small ones beside it", async () => {
    const budget = claim(100);
    const huge = await budgets.admit(budget, 1e9);
    expect([await budgets.spend(budget, 101), await budgets.spend(budget, 50)]).to.eql([RESERVED, "ok"]);
    huge.charge(1);
    expect(await budgets.spend(budget, 101)).to.equal("ok");
  });

  it("admits only what fits of a burst, and one more", async () => {
    const budget = claim(105);
    const admissions = await Promise.all(Array.from({ length: 200 }, () => budgets.admit(budget, 10)));
    expect(admissions.filter(({ refusal }) => !refusal)).to.have.length(11);
  });

  it("keeps what is spent when a budget's size changes", async () => {
    const budget = claim(10);
    await budgets.spend(budget, 10);
    const raised = { ...budget, tokens: 11 };
    expect([await budgets.spend(raised, 1), await budgets.spend(raised, 1)]).to.eql(["ok", SPENT]);
  });

  it("takes no refund from a broken count, and survives a huge one", async () => {
    const budget = claim(1e15);
    await budgets.spend(budget, 1e15 - 1);
    for (const count of [-5, Number.NaN]) (await budgets.admit(budget, count)).charge(count);
    (await budgets.admit(budget, Number.POSITIVE_INFINITY)).charge(Number.POSITIVE_INFINITY);
    expect(await budgets.spend(budget, 1)).to.equal(SPENT);
    expect(await budgets.metric("store_failures_total")).to.equal(0);
  });

  it("is overspent by one request at most, and refuses only with cause, in any order of requests", async () => {
    const step = fc.record({
      consumer: fc.constantFrom("red", "blue"),
      estimate: fc.integer({ min: 1, max: 60 }),
      usedPercent: fc.nat(100),
      ends: fc.option(fc.nat(), { freq: 2 }),
    });
    const size = fc.integer({ min: 1, max: 200 });
    const steps = fc.array(step, { minLength: 10, maxLength: 30 });
    const property = fc.asyncProperty(size, size, steps, async (own, all, steps) => {
      const claims = [claim(own), claim(all, { per: "Target" })];
      const requests = [];
      const sum = (list, field) => list.reduce((total, request) => total + request[field], 0);
      const accountsOf = (name) => [
        { tokens: own, list: requests.filter(({ consumer }) => consumer === name) },
        { tokens: all, list: requests },
      ];
      for (const { consumer, estimate, usedPercent, ends } of steps) {
        const running = requests.filter(({ ended }) => !ended);
        const ending = ends === null ? undefined : running[ends % running.length];
        ending?.charge(ending.used);
        if (ending) Object.assign(ending, { ended: true, charged: ending.used, held: ending.used });

        const { refusal, charge } = await budgets.admit(claims, estimate, consumer);
        const isSpent = accountsOf(consumer).some(({ tokens, list }) => sum(list, "charged") >= tokens);
        const fits = accountsOf(consumer).every(({ tokens, list }) => sum(list, "held") + estimate <= tokens);
        expect(refusal?.code === SPENT).to.equal(isSpent);
        if (fits || (!isSpent && requests.every(({ ended }) => ended))) expect(refusal).to.equal(undefined);
        const used = Math.floor((estimate * usedPercent) / 100);
        if (charge) requests.push({ consumer, charge, used, charged: 0, held: estimate });

        for (const { tokens, list } of accountsOf(consumer)) {
          expect(sum(list, "held")).to.be.below(tokens + Math.max(1, ...list.map(({ held }) => held)) + 1);
        }
      }
    });
    await fc.assert(property, { seed: 15, numRuns: 40 });
  });
}
