import { expect } from "chai";
import { Registry } from "prom-client";
import { createAttemptLog } from "../../../../lib/ext-proc/ai/attempt-log.js";

describe("the warning about a member that requests go past", () => {
  const members = ["own", "paid"].map((id, priority) => ({ id, name: id, backend: "ai", failover: { priority } }));
  const [own, paid] = members;
  let [now, named, log] = [];

  beforeEach(() => {
    [now, named] = [0, []];
    log = createAttemptLog({ warn: ({ member }) => named.push(member) }, new Registry(), () => now);
    log.update(members);
  });

  it("names an earlier member that Envoy did not pick, once a minute", () => {
    for (now of [0, 30_000, 59_999, 60_000]) log.picked(paid, members, []);
    expect(named).to.eql(["own", "own"]);
  });

  it("is silent while the earlier member is tried, or was picked a moment ago", () => {
    log.picked(paid, members, ["own"]);
    log.picked(own, members, []);
    now = 5000;
    log.picked(paid, members, []);
    expect(named).to.eql([]);
  });
});
