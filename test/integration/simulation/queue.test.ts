import { expect } from "chai";
import { contest } from "../../bench/simulation/two-consumers.js";
import { WORKLOADS } from "../../bench/simulation/workloads.js";

describe("a light consumer beside a heavy one, on simulated servers", () => {
  const run = (name, load) => {
    const workload = WORKLOADS.find((each) => each.name === name);
    return contest({ workload, servers: 4, seed: 1, seconds: 30, light: 0.5, ...load });
  };

  it("waits behind the heavy one without the queue, and hardly at all with it", () => {
    const alone = run("one hot prefix", { heavy: 0, queue: false });
    const [without, queued] = [false, true].map((queue) => run("one hot prefix", { heavy: 20, queue }));
    expect(without.p90 / alone.p90).to.be.above(100);
    expect(queued.p90 / alone.p90).to.be.below(2.2);
    expect(queued.throughput / without.throughput).to.be.above(0.9);
  });

  it("keeps prompts on the servers that have cached them", () => {
    // A server that had to read most of these prompts anew would end fewer than 4 replies a second.
    expect(run("shared system prompts", { heavy: 20, queue: true }).throughput).to.be.above(5);
  });
});
