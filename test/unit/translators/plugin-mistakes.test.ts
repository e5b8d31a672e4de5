import { expect } from "chai";
import { orderFilters, translate, validate } from "../../../lib/index.js";
import { tagPlugin } from "../../support/policies.js";

describe("a plugin that breaks its contract", () => {
  it("is refused if a hook is async, since what it did later would be lost", () => {
    for (const hook of ["resolve", "applyToRoute", "applyToCluster"]) {
      const plugins = [{ ...tagPlugin, [hook]: async () => ({}) }];
      const message = `the Tag plugin's hook ${hook} is async`;
      expect(() => translate([], { plugins })).to.throw(RangeError, message);
      expect(() => validate([], { plugins })).to.throw(RangeError, message);
    }
  });

  it("is refused if it has only half of what makes a policy, whose targets would stay open", () => {
    const misnamed = { ...tagPlugin, applyToRoute: undefined, route: tagPlugin.applyToRoute };
    expect(() => translate([], { plugins: [misnamed] })).to.throw(RangeError, "give it applyToRoute");
    const unattached = { ...tagPlugin, attachesTo: undefined };
    expect(() => translate([], { plugins: [unattached] })).to.throw(RangeError, "give it attachesTo");
  });

  it("is refused if a filter has an unknown stage, where it would not count as a guard", () => {
    const filters = () => tagPlugin.filters().map((staged) => ({ ...staged, stage: "Auth" }));
    const message = /the filter "tag" has the unknown stage "Auth"; use one of Fault, /;
    expect(() => translate([], { plugins: [{ ...tagPlugin, filters }] })).to.throw(RangeError, message);
    expect(() => orderFilters(filters())).to.throw(RangeError, message);
  });
});
