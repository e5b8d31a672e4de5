import { expect } from "chai";
import { runChaos } from "../bench/chaos/run-chaos.js";
import { judge } from "../bench/chaos/verdict.js";
import { describeWithAddresses } from "../support/loopback.js";

const MIB = 2 ** 20;

/** An eighth of the full run's sizes and budget. */
const SHORT_RUN = {
  seconds: 7,
  largestBytes: 4e6,
  maxBodyBytes: 4 * MIB,
  maxBufferedBytes: 32 * MIB,
  longestPauseMs: 500,
  memoryLimits: { serve: 640 * MIB, envoy: 512 * MIB },
};

describeWithAddresses("serve --envoy, while servers fail, files change and the processor pauses", () => {
  it("lives, stays within its memory, and fails only the requests that the docs say fail", async () => {
    const { problems, outcomes, pauses, rewrites } = await runChaos(1, SHORT_RUN);
    expect(problems, problems.slice(0, 5).join("\n\n")).to.have.length(0);
    expect(Math.min(pauses, rewrites, outcomes["whole reply"])).to.be.above(0);
  }).timeout(180_000);
});

describe("the verdict on a request of the chaos run", () => {
  const [first, second] = [1, 2].map((port) => ({ name: `s${port}`, host: "h", port, priority: port, outages: [] }));
  const multipool = { type: "ai", servers: [first, second] };
  const single = { type: "ai", servers: [first] };
  const read = { server: first, isRead: true, model: "asked" };
  const failed = { ...read, fault: "500", failedAt: 1 };
  const whole = { status: 200, isOwn: true, isWhole: true, visits: [read] };
  const failure = (status, details, code) => ({ status, code, logged: { status, details, upstream: "h:1" } });
  const serverError = { ...failure(500, "via_upstream", "from_server"), servedBy: "s1", visits: [failed] };
  const noRoom = { ...failure(503, "ai_too_many_uploads", "too_many_uploads"), visits: [] };

  function verdict(fields) {
    const usual = { target: single, start: 0, end: 2, ending: "complete", statesLength: true, sentBytes: 2 * MIB };
    const request = { ...usual, ...fields };
    return judge(request, { ...SHORT_RUN, requests: new Map([["id", request]]), rewrites: [] });
  }

  it("passes a whole reply, and a failure that its only server caused", () => {
    expect([whole, serverError].map(verdict)).to.eql([
      { outcome: "whole reply" },
      { outcome: "500, the server's own" },
    ]);
  });

  for (const [name, fields] of Object.entries({
    "a reply that ends early": { ...whole, isWhole: false },
    "another request's reply": { ...whole, isOwn: false },
    "a damaged body": { ...whole, visits: [{ ...read, model: undefined }] },
    "a request that was sent twice": { ...whole, visits: [failed, read] },
    "a 500 from a server that was sound": { ...serverError, visits: [read] },
    "a failure while another member was sound": { ...serverError, target: multipool },
    "a refusal while the budget had room": noRoom,
  })) {
    it(`fails ${name}`, () => expect(verdict(fields)).to.have.property("problem"));
  }
});
