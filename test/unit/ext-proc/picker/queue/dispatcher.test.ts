import { expect } from "chai";
import fc from "fast-check";
import { Dispatcher } from "../../../../../lib/ext-proc/picker/queue/dispatcher.js";

const LIMITS = { maxWaitMs: 1000, maxRequests: 100, maxBytes: 1000 };
const FIRST = { schedule: (_request, endpoints) => endpoints.slice(0, 1) };

/** A dispatcher for one server that is full, and whose batch it has learned. `left` lists the settled requests in order. */
function fullPool({ batch = 1, scheduler = FIRST } = {}) {
  const server = { address: "server", inFlight: batch, load: { running: batch, waiting: 1 } };
  const rig = { now: 0, servers: [server], server, left: [] };
  const dispatcher = new Dispatcher({ scheduler, usable: () => rig.servers }, () => rig.now);
  for (const waiting of [1, 1, 0]) {
    server.load = { running: batch, waiting };
    dispatcher.noteScrape(server);
  }
  // The last scrape has raised the limit by one, as a probe.
  server.inFlight++;
  return Object.assign(rig, {
    dispatcher,
    submit(name, { consumer = name[0], priority = 0, bytes = 1, limits = LIMITS } = {}) {
      const settle = (verdict) => {
        if (verdict.servers) server.inFlight++;
        rig.left.push({ name, ...verdict });
      };
      return dispatcher.submit({ consumer, priority, bytes, request: { model: name }, count: 1, settle }, limits);
    },
    endReplies(count = 1) {
      for (let ended = 0; ended < count; ended++) {
        server.inFlight--;
        dispatcher.dispatch();
      }
    },
    names: (outcome) => rig.left.filter((each) => each.outcome === outcome).map(({ name }) => name),
  });
}

describe("the dispatcher of a pool's queue", () => {
  it("serves the higher priority first, and consumers in turn within one", () => {
    const pool = fullPool();
    pool.submit("low", { priority: -1 });
    for (const name of ["a1", "a2", "a3", "b1", "b2", "c1"]) pool.submit(name);
    pool.submit("a-urgent", { priority: 5 });
    expect(pool.left).to.eql([]);
    pool.endReplies(8);
    expect(pool.names("dispatched")).to.eql(["a-urgent", "a1", "b1", "c1", "a2", "b2", "a3", "low"]);
  });

  it("gives up the newest request of the heaviest consumer, by count and by bytes", () => {
    const pool = fullPool();
    const limits = { ...LIMITS, maxRequests: 4, maxBytes: 100 };
    for (const name of ["a1", "a2", "a3", "a4", "a5"]) pool.submit(name, { limits });
    pool.submit("b1", { limits, bytes: 90 });
    expect(pool.names("overflowed")).to.eql(["a5", "a4"]);
    pool.submit("huge", { limits, bytes: 101, priority: 9 });
    pool.submit("c1", { limits: { ...limits, maxRequests: 10 }, bytes: 20 });
    expect(pool.names("overflowed")).to.eql(["a5", "a4", "huge", "b1"]);
  });

  it("gives up the lowest priority first, and a newcomer before an equal that has waited", () => {
    const pool = fullPool();
    const limits = { ...LIMITS, maxRequests: 2 };
    pool.submit("low", { limits, priority: -1 });
    for (const name of ["a", "b", "c"]) pool.submit(name, { limits });
    expect(pool.names("overflowed")).to.eql(["low", "c"]);
  });

  it("keeps each request to the wait that it arrived with", () => {
    const pool = fullPool();
    pool.submit("patient");
    pool.submit("hasty", { limits: { ...LIMITS, maxWaitMs: 10 } });
    for (pool.now of [9, 10, 999]) pool.dispatcher.expire();
    expect(pool.left).to.eql([{ name: "hasty", outcome: "timed_out", waitedMs: 10 }]);
  });

  it("keeps a slot of a large batch from a backlog, for a consumer with one request", () => {
    const pool = fullPool({ batch: 16 });
    for (const name of ["a1", "a2", "a3"]) pool.submit(name);
    pool.endReplies(2);
    expect(pool.names("dispatched")).to.eql(["a1"]);
    pool.submit("b1");
    expect(pool.names("immediate")).to.eql(["b1"]);
  });

  it("does not let lone requests keep a backlog from its turn", () => {
    const pool = fullPool({ batch: 16 });
    for (const name of ["a1", "a2", "a3", "b", "c", "d"]) pool.submit(name);
    pool.endReplies(3);
    expect(pool.names("dispatched")).to.eql(["b", "a1", "c"]);
  });

  it("lets a request that suits the free server overtake its own consumer's, a bounded number of times", () => {
    const pool = fullPool({ scheduler: { ...FIRST, suits: ({ model }) => model !== "a-far" } });
    pool.submit("a-far");
    for (let index = 0; index < 20; index++) pool.submit(`a${index}`);
    pool.endReplies(10);
    expect(pool.names("dispatched").indexOf("a-far")).to.equal(8);
  });

  it("holds a request that the scheduler sheds, and serves other consumers meanwhile", () => {
    const schedule = ({ model }, endpoints) => (model === "shed" ? "shed" : endpoints);
    const pool = fullPool({ scheduler: { schedule } });
    for (const name of ["shed", "b"]) pool.submit(name);
    pool.endReplies(2);
    expect([pool.names("dispatched"), pool.dispatcher.size]).to.eql([["b"], 1]);
  });

  it("fails only the request for which the scheduler throws", () => {
    const schedule = ({ model }, endpoints) => (model === "bad" ? expect.fail("a bug") : endpoints);
    const pool = fullPool({ scheduler: { schedule } });
    for (const name of ["bad", "good"]) pool.submit(name);
    pool.endReplies();
    expect([pool.names("failed"), pool.names("dispatched")]).to.eql([["bad"], ["good"]]);
  });

  it("holds nothing for a pool without Pods", () => {
    const pool = fullPool();
    pool.submit("a");
    pool.servers = [];
    pool.submit("b");
    expect(pool.names("no_pods")).to.eql(["a", "b"]);
  });

  const arrival = fc.record({
    consumer: fc.constantFrom("a", "a", "a", "b", "c", "d"),
    priority: fc.constantFrom(0, 0, 0, -1, 3),
    bytes: fc.integer({ min: 1, max: 70 }),
  });
  const step = fc.oneof(
    { arbitrary: fc.record({ arrive: arrival }), weight: 5 },
    { arbitrary: fc.constant({ end: true }), weight: 2 },
    fc.record({ leave: fc.nat() }),
    fc.record({ pass: fc.integer({ min: 1, max: 400 }) }),
  );

  it("keeps its bounds and its priorities, and settles each request once, whatever happens", () => {
    const limits = { maxWaitMs: 1000, maxRequests: 8, maxBytes: 250 };
    const property = fc.property(
      fc.constantFrom(1, 16),
      fc.array(step, { maxLength: 120, size: "max" }),
      (batch, steps) => {
        const pool = fullPool({ batch });
        const slots = pool.server.inFlight;
        const sent = [];
        for (const { arrive, end, leave, pass } of steps) {
          const before = pool.left.length;
          if (arrive) sent.push({ ...arrive, at: pool.now, leave: pool.submit(sent.length, { ...arrive, limits }) });
          if (end && pool.server.inFlight > 0) pool.endReplies();
          if (leave !== undefined) sent[leave % sent.length]?.leave();
          pool.now += pass ?? 0;
          pool.dispatcher.expire();

          const waiting = sent.filter((_, index) => !pool.left.some(({ name }) => name === index));
          expect(pool.dispatcher.size).to.equal(waiting.length).and.be.at.most(limits.maxRequests);
          expect(waiting.reduce((sum, { bytes }) => sum + bytes, 0)).to.be.at.most(limits.maxBytes);
          expect(waiting.filter(({ at }) => pool.now - at >= limits.maxWaitMs)).to.eql([]);
          expect(pool.server.inFlight).to.be.within(waiting.length > 0 ? slots - 1 : 0, slots);
          for (const { name, servers, outcome } of pool.left.slice(before)) {
            const { priority } = sent[name];
            if (servers) expect(waiting.filter((other) => other.priority > priority)).to.eql([]);
            if (outcome === "overflowed") expect(waiting.filter((other) => other.priority < priority)).to.eql([]);
          }
        }
        pool.dispatcher.dismissAll("drained");
        expect(pool.left.map(({ name }) => name).sort((a, b) => a - b)).to.eql(sent.map((_, index) => index));
      },
    );
    fc.assert(property, { seed: 1, numRuns: 100 });
  });

  it("never refuses a consumer within its share, and gives each backlog an equal part, oldest first", () => {
    const arrivals = fc.array(fc.constantFrom("a", "a", "a", "a", "b", "b", "c"), { maxLength: 80, size: "max" });
    const property = fc.property(arrivals, (consumers) => {
      const pool = fullPool();
      for (const [index, consumer] of consumers.entries()) {
        pool.submit(index, { consumer, limits: { ...LIMITS, maxRequests: 12 } });
      }
      pool.endReplies(12);
      const served = pool.names("dispatched");
      const of = (consumer, names) => names.filter((name) => consumers[name] === consumer);
      for (const consumer of "abc") {
        const [own, asked] = [of(consumer, served), of(consumer, [...consumers.keys()])];
        expect(own.length).to.be.at.least(Math.min(asked.length, 4));
        expect(own).to.eql(own.toSorted((a, b) => a - b));
        for (const [round, name] of own.entries()) {
          const earlier = served.slice(0, served.indexOf(name));
          for (const other of "abc") expect(of(other, earlier).length).to.be.at.most(round + 1);
        }
      }
    });
    fc.assert(property, { seed: 1, numRuns: 100 });
  });
});
