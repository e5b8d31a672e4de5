import { expect } from "chai";
import fc from "fast-check";
import { falseFindings, goldenValues } from "../../support/unknown-values.js";

describe("a variable in the place of a sound value", () => {
  it("draws no new diagnostic, in its own object or in another", () => {
    const values = goldenValues();
    const sample = fc.sample(fc.nat(values.length - 1), { seed: 1, numRuns: 120, unbiased: true });
    expect(sample.flatMap((index) => falseFindings(values[index]))).to.eql([]);
  });
});
