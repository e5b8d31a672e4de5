import { expect } from "chai";
import { mergeStatus } from "../../../lib/kube/merge-status.js";

const [THEN, NOW] = ["2024-01-01T00:00:00Z", "2025-01-01T00:00:00Z"];
const OURS = "example.com/ours";
const standingOf = ({ name }) =>
  ["ours", "sibling", "gone"].find((each) => name.startsWith(each.slice(0, 3))) ?? "other";
const context = { controllerName: OURS, namespace: "shop", now: NOW, standingOf };

const wanted = (type, status = "True") => ({ type, status, reason: type, message: "" });
const live = (type, status = "True", lastTransitionTime = THEN) => ({ ...wanted(type, status), lastTransitionTime });
const placeholder = (type) => ({ ...live(type, "Unknown", "1970-01-01T00:00:00Z"), reason: "Pending" });
const merge = (ours, theirs) => mergeStatus(ours, theirs, context);

describe("mergeStatus", () => {
  it("moves a condition's time only when its status changes", () => {
    const conditions = [{ ...wanted("Accepted"), message: "new" }, wanted("Programmed", "False")];
    expect(merge({ conditions }, { conditions: [live("Accepted"), live("Programmed")] }).conditions).to.deep.equal([
      { ...live("Accepted"), message: "new" },
      live("Programmed", "False", NOW),
    ]);
  });

  it("keeps other controllers' conditions, and drops our old ones and the CRD's placeholder", () => {
    const conditions = [live("example.com/Audited"), placeholder("Ready"), live("Conflicted")];
    expect(merge({ conditions: [wanted("Accepted")] }, { conditions }).conditions).to.deep.equal([
      live("example.com/Audited"),
      live("Accepted", "True", NOW),
    ]);
  });

  it("matches listeners by name, and leaves fields that it is not given", () => {
    const listener = (name, condition) => ({ name, conditions: [condition] });
    const before = { addresses: [], listeners: [listener("gone", live("Accepted")), listener("b", live("Accepted"))] };
    expect(merge({ listeners: ["b", "c"].map((name) => listener(name, wanted("Accepted"))) }, before)).to.deep.equal({
      listeners: [listener("b", live("Accepted")), listener("c", live("Accepted", "True", NOW))],
    });
  });

  it("drops each condition that we set only while its fault lasts", () => {
    const faults = ["OverlappingTLSConfig", "PartiallyInvalid"].map((type) => live(type));
    const listeners = (...conditions) => ({ listeners: [{ name: "a", conditions }] });
    expect(merge(listeners(wanted("Accepted")), listeners(live("Accepted"), ...faults))).to.deep.equal(
      listeners(live("Accepted")),
    );
  });

  for (const [list, ref] of [
    ["parents", "parentRef"],
    ["ancestors", "ancestorRef"],
  ]) {
    const entry = (parent, controllerName, condition) => ({ [ref]: parent, controllerName, conditions: [condition] });

    it(`changes only our entries of ${list}, in place`, () => {
      const theirs = entry({ name: "a" }, "example.com/theirs", live("Accepted", "False"));
      const spelt = { group: "gateway.networking.k8s.io", kind: "Gateway", namespace: "shop", name: "a" };
      const before = [entry({ name: "gone" }, OURS, live("Accepted")), entry(spelt, OURS, live("Accepted")), theirs];
      const ours = [{ name: "a", sectionName: "new" }, { name: "a" }].map((it) => entry(it, OURS, wanted("Accepted")));
      expect(merge({ [list]: ours }, { [list]: before })[list]).to.deep.equal([
        entry({ name: "a" }, OURS, live("Accepted")),
        theirs,
        entry({ name: "a", sectionName: "new" }, OURS, live("Accepted", "True", NOW)),
      ]);
    });

    it(`leaves in ${list} what a controller of our name has written for a Gateway that only it serves`, () => {
      const [theirs, ours] = ["sibling", "ours"].map((name) => entry({ name }, OURS, live("Accepted")));
      expect(merge({ [list]: [] }, { [list]: [theirs, ours] })[list]).to.deep.equal([theirs]);
      expect(merge({ [list]: [ours] }, { [list]: [theirs] })[list]).to.have.length(2);
    });

    it(`adds no more ${list} than the API takes`, () => {
      const many = (owner, count) =>
        Array.from({ length: count }, (_, index) => entry({ name: `g${index}` }, owner, live("Accepted")));
      const merged = merge({ [list]: many(OURS, 30) }, { [list]: many("example.com/theirs", 10) })[list];
      expect(merged).to.have.length(list === "parents" ? 32 : 16);
      expect(merged.slice(0, 10)).to.deep.equal(many("example.com/theirs", 10));
    });
  }

  it("gives nothing to a route that is not ours", () => {
    expect(merge({ parents: [] }, undefined)).to.deep.equal({});
  });

  it("tells our entries by their Gateway where the API has no controllerName", () => {
    const entry = (name, condition, kind = "Gateway") => ({ parentRef: { kind, name }, conditions: [condition] });
    const untouched = { parent: [entry("default", placeholder("Accepted"), "Status")] };
    expect(merge({ parent: [] }, untouched)).to.deep.equal(untouched);

    const parent = [...untouched.parent, entry("theirs", live("Accepted")), entry("our-old", live("Accepted"))];
    expect(merge({ parent: [entry("ours", wanted("Accepted"))] }, { parent }).parent).to.deep.equal([
      entry("theirs", live("Accepted")),
      entry("ours", live("Accepted", "True", NOW)),
    ]);
  });
});
