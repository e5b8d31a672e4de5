import { expect } from "chai";
import { Capacity } from "../../../../../lib/ext-proc/picker/queue/capacity.js";

/** One server under an endless backlog. Each scrape is followed by as many requests as there is room for. */
function backlogged() {
  const capacity = new Capacity();
  const server = { address: "server", inFlight: 0, load: undefined };
  const hasRoom = () => capacity.withRoom([server], false).length > 0;
  function scrape(load) {
    server.load = load;
    capacity.noteScrape(server);
    while (hasRoom()) server.inFlight++;
    return server.inFlight;
  }
  /** Ends one reply before each scrape, and gives the requests at the server after each. */
  const run = (scrapes, batch) =>
    Array.from({ length: scrapes }, () => {
      server.inFlight = Math.max(0, server.inFlight - 1);
      const running = Math.min(server.inFlight, batch);
      return scrape({ running, waiting: server.inFlight - running });
    });
  return { capacity, server, scrape, run, hasRoom };
}

const mean = (values) => values.reduce((sum, value) => sum + value) / values.length;

describe("the capacity of model servers", () => {
  for (const batch of [1, 4, 16, 256]) {
    it(`keeps a batch of ${batch} nearly full, and seldom has a request wait at the server`, () => {
      const { run } = backlogged();
      expect(Math.max(...run(1000, batch))).to.be.at.most(Math.max(4, 2 * batch + 2));
      const later = run(2000, batch);
      expect(mean(later.map((requests) => Math.min(requests, batch)))).to.be.at.least(0.93 * batch);
      expect(later.filter((requests) => requests > batch).length).to.be.below(0.05 * later.length);
    });
  }

  it("follows a limit that rises or falls", () => {
    const { run } = backlogged();
    run(1000, 16);
    expect(run(400, 64).at(-1)).to.be.within(60, 68);
    expect(run(400, 8).at(-1)).to.be.within(8, 10);
  });

  it("keeps its limit when requests wait for a moment while the batch grows", () => {
    const { run, scrape, server } = backlogged();
    const before = run(1000, 64).at(-1);
    server.inFlight = 12;
    expect(scrape({ running: 10, waiting: 2 })).to.equal(12);
    expect(scrape({ running: 12, waiting: 0 })).to.be.at.least(before - 2);
  });

  it("counts the requests of others, and slowly stops counting those that the server does not report", () => {
    const { scrape } = backlogged();
    expect(scrape({ running: 9, waiting: 1 })).to.equal(0);
    const sent = Array.from({ length: 21 }, () => scrape({ running: 0, waiting: 0 }));
    expect(sent.at(-1) - sent[0]).to.equal(10);
  });

  it("never finds a server without metrics full, and keeps the limit of one that has lost them", () => {
    const { capacity, server, run, hasRoom } = backlogged();
    const silent = { address: "silent", inFlight: 1000, load: undefined };
    expect(capacity.withRoom([silent], false)).to.eql([silent]);
    run(100, 4);
    expect(capacity.withRoom([server, silent], false)).to.eql([]);
    server.load = undefined;
    expect(hasRoom()).to.equal(false);
  });
});
