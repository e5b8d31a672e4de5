import { expect } from "chai";
import { renewing } from "../../../../lib/ext-proc/ai/credentials/renewal.js";

const MINUTE = 60_000;

/** A cloud that answers when the test says so, and a clock that the test sets. */
function setUp(timeoutMs = 20_000) {
  const cloud = { time: 0, calls: [], failures: [] };
  const obtain = (signal) => new Promise((resolve, reject) => cloud.calls.push({ resolve, reject, signal }));
  const onFailure = ({ message }) => cloud.failures.push(message);
  const current = renewing(obtain, { timeoutMs, onFailure, now: () => cloud.time });
  const settled = () => new Promise(setImmediate);
  return Object.assign(cloud, {
    at(time) {
      cloud.time = time;
      return current();
    },
    give: (value, expiresAt) => settled(cloud.calls.at(-1).resolve({ value, expiresAt })),
    fail: () => settled(cloud.calls.at(-1).reject(new Error("refused"))),
  });
}

async function withToken(expiresAt) {
  const cloud = setUp();
  await Promise.all([cloud.at(0), cloud.give("first", expiresAt)]);
  return cloud;
}

describe("a credential that renews itself", () => {
  it("is obtained once for all who wait", async () => {
    const cloud = setUp();
    const waiting = [cloud.at(0), cloud.at(1), cloud.at(2)];
    await cloud.give("first", 60 * MINUTE);
    expect(await Promise.all(waiting)).to.eql(["first", "first", "first"]);
    expect(cloud.calls).to.have.length(1);
  });

  for (const [life, due] of [
    [60, 55],
    [4, 2],
    [Number.POSITIVE_INFINITY, 60],
  ]) {
    it(`is renewed after ${due} of ${life} minutes, while the old one serves`, async () => {
      const cloud = await withToken(life * MINUTE);
      await cloud.at(due * MINUTE - 1);
      expect(cloud.calls).to.have.length(1);
      expect([await cloud.at(due * MINUTE), await cloud.at(due * MINUTE)]).to.eql(["first", "first"]);
      expect(cloud.calls).to.have.length(2);
      await cloud.give("second", 200 * MINUTE);
      expect(await cloud.at(due * MINUTE)).to.equal("second");
    });
  }

  it("serves until it expires if renewals fail, then fails at once for five seconds, and recovers", async () => {
    const cloud = await withToken(60 * MINUTE);
    const failedAt = 60 * MINUTE - 1000;
    await cloud.at(failedAt);
    await cloud.fail();
    expect([await cloud.at(60 * MINUTE - 1), await cloud.at(60 * MINUTE)]).to.eql(["first", undefined]);
    expect(await cloud.at(failedAt + 4999)).to.equal(undefined);
    expect([cloud.calls.length, cloud.failures]).to.eql([2, ["refused"]]);

    const waiting = cloud.at(failedAt + 5000);
    await cloud.give("second", 120 * MINUTE);
    expect(await waiting).to.equal("second");
  });

  it("keeps only one call waiting after a failure, and all of them again after a success", async () => {
    const cloud = setUp();
    await Promise.all([cloud.at(0), cloud.fail()]);
    const first = cloud.at(5000);
    expect(await Promise.race([cloud.at(5001), new Promise((resolve) => setImmediate(resolve, "waits"))])).to.equal(
      undefined,
    );
    await cloud.give("first", MINUTE);
    expect(await first).to.equal("first");

    const waiting = [cloud.at(MINUTE), cloud.at(MINUTE)];
    await cloud.give("second", 60 * MINUTE);
    expect(await Promise.all(waiting)).to.eql(["second", "second"]);
  });

  it("gives up on a cloud that does not answer, and aborts the call", async () => {
    const cloud = setUp(5);
    expect(await cloud.at(0)).to.equal(undefined);
    expect([cloud.failures, cloud.calls[0].signal.aborted]).to.eql([["no answer came within 5 ms"], true]);
  });

  it("does not count a token that has already expired", async () => {
    const cloud = await withToken(0);
    expect(await cloud.at(1)).to.equal(undefined);
    expect(cloud.calls).to.have.length(1);
    expect(cloud.failures[0]).to.include("already expired");
  });
});
