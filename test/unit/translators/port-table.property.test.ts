import { expect } from "chai";
import fc from "fast-check";
import {
  allocatePorts,
  indexHoldings,
  readPortTable,
  writePortTable,
} from "../../../translators/gateway-api/address/port-table.js";

const LIMITS = { portRange: { first: 100, last: 104 }, portsPerNamespace: 3, restSeconds: 10 };
const CLAIMS = ["a", "b", "c"].flatMap((namespace) =>
  ["one", "two"].flatMap((name) => [80, 443].map((port) => ({ namespace, service: `${namespace}-${name}`, port }))),
);
const nameOf = ({ service, port }) => `${service}:${port}`;

const steps = fc.array(
  fc.record({
    /** A Gateway gains this port, or loses it. */
    toggle: fc.option(fc.constantFrom(...CLAIMS), { nil: undefined, freq: 3 }),
    /** How many steps the writer's view of Gateways and Services is behind. */
    lag: fc.nat(2),
    seconds: fc.nat(3),
    /** Whether the Services catch up with the table. */
    applies: fc.boolean(),
  }),
  { minLength: 30, maxLength: 60 },
);

/** Plays a history. Each write is of the latest table, as compare and swap ensures, by a writer whose view may be old. */
function play(history, check) {
  const views = [{ claims: [], targets: [] }];
  let [data, now] = [{}, 1000];
  for (const { toggle, lag, seconds, applies } of history) {
    now += seconds;
    let { claims, targets } = views.at(-1);
    if (toggle) claims = claims.includes(toggle) ? claims.filter((each) => each !== toggle) : [...claims, toggle];
    const before = readPortTable(data, []);
    const holdingOf = indexHoldings(readPortTable(data, targets));
    const usable = claims.filter((claim) => holdingOf(claim)?.isResting === false);
    if (applies) targets = usable.map((claim) => [holdingOf(claim).bound, claim]);
    views.push({ claims, targets });
    const seen = views.at(-1 - lag) ?? views[0];
    data = writePortTable(allocatePorts(readPortTable(data, seen.targets), { ...LIMITS, ...seen }, now));
    check({ before, after: readPortTable(data, []), claims, targets, seen, now });
  }
}

const forAnyHistory = (createCheck) =>
  fc.assert(
    fc.property(steps, (history) => play(history, createCheck())),
    { seed: 17, numRuns: 50 },
  );

describe("the port table, through any history of Gateways and lagging writers", () => {
  it("gives a port to another Gateway only when no Service has pointed at it for the whole rest", () => {
    let handovers = 0;
    forAnyHistory(() => {
      const lastUse = new Map();
      return ({ after, targets, seen, now }) => {
        for (const [bound, claim] of targets) expect(nameOf(after.holdings.get(bound))).to.equal(nameOf(claim));
        for (const [bound, claim] of seen.targets) lastUse.set(bound, { name: nameOf(claim), now });
        for (const [bound, use] of lastUse) {
          if (nameOf(after.holdings.get(bound) ?? {}) === use.name) continue;
          expect(now - use.now).to.be.at.least(LIMITS.restSeconds);
          handovers += Number(after.holdings.has(bound));
          lastUse.delete(bound);
        }
      };
    });
    expect(handovers).to.be.above(20);
  });

  it("never moves a port that is claimed, and gives no claim two", () => {
    forAnyHistory(() => ({ before, after, seen }) => {
      const [was, is] = [before, after].map(indexHoldings);
      for (const claim of seen.claims.filter(was)) expect(is(claim).bound).to.equal(was(claim).bound);
      expect(new Set([...after.holdings.values()].map(nameOf)).size).to.equal(after.holdings.size);
    });
  });

  it("keeps within its limits, refuses a claim only at one of them, and comes to rest", () => {
    let refusals = 0;
    forAnyHistory(() => ({ after, seen, now }) => {
      const heldBy = ({ namespace }) => [...after.holdings.values()].filter((each) => each.namespace === namespace);
      for (const [bound, holding] of after.holdings) {
        expect(bound).to.be.within(100, 104);
        expect(heldBy(holding)).to.have.length.at.most(3);
      }
      const holdingOf = indexHoldings(after);
      for (const claim of seen.claims.filter((each) => !holdingOf(each))) {
        expect(after.holdings.size === 5 || heldBy(claim).length === 3).to.equal(true);
        refusals++;
      }
      expect(writePortTable(allocatePorts(after, { ...LIMITS, ...seen }, now))).to.eql(writePortTable(after));
    });
    expect(refusals).to.be.above(20);
  });
});

describe("the port table", () => {
  const [first, second, third] = CLAIMS;
  const next = (data, claims, targets = [], now = 1000) =>
    writePortTable(allocatePorts(readPortTable(data, targets), { ...LIMITS, claims, targets }, now));

  it("is rebuilt from the Services if it is lost or damaged", () => {
    for (const data of [{}, { 102: "nonsense", 0: "a a-two 80", last: "x" }]) {
      expect(next(data, [second, first], [[102, first]])).to.eql({
        102: "a a-one 80",
        103: "a a-one 443",
        last: "103",
      });
    }
  });

  it("gives every other free port before one that has rested", () => {
    const data = { 100: "a a-one 80 freed 1", 101: "a a-one 443", last: "101" };
    expect(next(data, [second, third])).to.eql({ 101: "a a-one 443", 102: "a a-two 80", last: "102" });
  });

  it("leaves a Gateway on a port outside a range that has changed", () => {
    expect(next({ 50: "a a-one 80" }, [first, second])).to.eql({ 50: "a a-one 80", 100: "a a-one 443", last: "100" });
  });
});
