import { expect } from "chai";
import { createBodyBudget } from "../../lib/picker/body-budget.js";

describe("the budget for bodies", () => {
  const [a, b] = [{}, {}];

  it("refuses what does not fit, and frees that owner's share", () => {
    const budget = createBodyBudget(100);
    expect([budget.hold(a, 60), budget.hold(b, 40), budget.hold(b, 41)]).to.deep.equal([true, true, false]);
    expect(budget.used).to.equal(60);
  });

  it("lets no client keep others out by announcing a body that it never sends", () => {
    let now = 0;
    const budget = createBodyBudget(100, () => now);
    expect([budget.announce(a, 100), budget.announce(b, 1)]).to.deep.equal([true, false]);
    now = 5000;
    expect(budget.announce(b, 1)).to.equal(true);
    expect(budget.used).to.equal(1);
  });
});
