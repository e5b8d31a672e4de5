import { expect } from "chai";
import { falseFindings, goldenValues } from "../support/unknown-values.js";

describe("a variable in the place of each value of the golden inputs", () => {
  it("draws no new diagnostic, in its own object or in another", function () {
    this.timeout(300_000);
    expect(goldenValues().flatMap(falseFindings)).to.eql([]);
  });
});
