import { expect } from "chai";
import { startExplainTrial } from "../support/explain-trial.js";

describe("explain beside real Envoy", () => {
  let trial;
  before(async () => {
    trial = await startExplainTrial();
  });
  after(() => trial?.stop());

  it("names the backend that random requests reach, or the status that they get", async () => {
    for (let seed = 9; seed <= 20; seed++) await trial.run(seed, 25);
    expect(trial.seen).to.include.keys("one", "web", "failover", "pool", "401", "404", "500");
  }).timeout(120_000);
});
