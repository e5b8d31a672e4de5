import { expect } from "chai";
import { judge } from "../conformance/results.js";

const CATALOG = {
  core: ["Gateway"],
  extended: ["Mirror", "Retry", "Untested"],
  needs: { Plain: ["Gateway"], Mirrors: ["Gateway", "Mirror"], Retries: ["Gateway", "Retry"] },
};

/** A log in which the GatewayClass claims all but Retry. A result is written as `PASS Plain`. */
function logOf(...results) {
  return [
    `Catalog: ${JSON.stringify(CATALOG)}`,
    "Supported features for GatewayClass ours: [Mirror Gateway Untested]",
    ...results.map((result) => `    --- ${result.replace(" ", ": TestConformance/")} (0.01s)`),
  ];
}

describe("the verdict of npm run conformance", () => {
  it("counts tests and features, and lets the tests of an unclaimed feature skip", () => {
    expect(judge(logOf("PASS Plain", "PASS Mirrors", "PASS Mirrors/first", "SKIP Retries"))).to.deep.equal({
      summary: [
        "Core: 1 of 1 tests passed.",
        "Extended: 1 of 1 tests passed, for 2 of 3 features.",
        "Claimed, with no test in the suite: Untested.",
        "Not claimed: Retry.",
      ],
      faults: [],
    });
  });

  for (const [results, fault] of [
    [["FAIL Mirrors", "PASS Mirrors/first"], "Mirrors failed."],
    [["SKIP Mirrors"], "Mirrors was skipped."],
    [["PASS Mirrors", "SKIP Mirrors/first"], "Mirrors was skipped in part."],
    [[], "Mirrors did not run."],
  ]) {
    it(`does not count a claimed feature when ${fault}`, () => {
      const { summary, faults } = judge(logOf("PASS Plain", ...results));
      expect(faults).to.deep.equal([fault]);
      expect(summary[1]).to.equal("Extended: 0 of 1 tests passed, for 1 of 3 features.");
    });
  }

  it("asks only for the tests that were named, and for each of those", () => {
    expect(judge(logOf("PASS Plain", "SKIP Retries"), ["Plain", "Retries", "Typo"])).to.deep.equal({
      summary: ["1 of 3 tests passed."],
      faults: ["Retries was skipped.", "Typo did not run."],
    });
  });

  it("fails when the suite has printed nothing", () => {
    expect(judge([]).faults).to.deep.equal(["The suite did not start."]);
  });
});
