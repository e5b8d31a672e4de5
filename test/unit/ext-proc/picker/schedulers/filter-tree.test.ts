import { expect } from "chai";
import {
  createFilterTreeScheduler,
  leastKvCache,
  leastQueue,
  lowCost,
} from "../../../../../lib/ext-proc/picker/schedulers/filter-tree.js";
import { eligibleEndpoints } from "../../../../../lib/ext-proc/picker/schedulers/selection.js";
import { seededRandom } from "../../../../support/seeded-random.js";
import { addresses, request, scraped } from "./endpoints.js";

/** Every endpoint that the final draw can give. */
function outcomes(endpoints, model, critical, options = {}) {
  const scheduler = createFilterTreeScheduler({ ...options, random: seededRandom(1) });
  const draw = () => addresses(scheduler.schedule(request(model, { critical }), endpoints, 1));
  return [...new Set(Array.from({ length: 100 }, draw).flat())].sort();
}

describe("the filter-tree scheduler", () => {
  const pool = [
    scraped("a", 0, 0.2, ["foo", "bar"], 2),
    scraped("b", 3, 0.1, ["foo", "critical"], 2),
    scraped("c", 10, 0.2, ["foo"], 2),
  ];

  it("sends a critical request to its adapter, past a shorter queue", () => {
    expect(outcomes(pool, "critical", true)).to.deep.equal(["b"]);
  });

  it("sends a critical request to a free adapter slot when none runs its adapter", () => {
    expect(outcomes(pool, "other", true)).to.deep.equal(["c"]);
  });

  it("sends a sheddable request to the shortest queue", () => {
    expect(outcomes(pool, "sheddable", false)).to.deep.equal(["a"]);
  });

  it("breaks a sheddable request's tie by its adapter", () => {
    const endpoints = [
      scraped("a", 0, 0.2, ["foo", "bar"]),
      scraped("b", 0, 0.1, ["foo", "my-model-v1"]),
      scraped("c", 10, 0.2, ["foo"]),
    ];
    expect(outcomes(endpoints, "my-model-v1", false)).to.deep.equal(["b"]);
    expect(outcomes(endpoints, "bar", false)).to.deep.equal(["a"]);
  });

  it("sheds when every endpoint has a long queue or a full cache", () => {
    const endpoints = [
      scraped("a", 10, 0.9, ["foo", "bar"], 2),
      scraped("b", 3, 0.85, ["foo", "critical"], 2),
      scraped("c", 10, 0.85, ["foo"], 2),
    ];
    expect(outcomes(endpoints, "sheddable", false)).to.deep.equal(["shed"]);
  });

  it("follows an adapter only to a queue under the limit", () => {
    const queued = (waiting) => [scraped("a", waiting, 0, ["lora"], 1), scraped("b", 0, 0, ["foo"], 1)];
    expect(outcomes(queued(49), "lora", true)).to.deep.equal(["a"]);
    expect(outcomes(queued(50), "lora", true)).to.deep.equal(["b"]);
    expect(outcomes(queued(10), "lora", true, { adapterQueueLimit: 10 })).to.deep.equal(["b"]);
  });

  it("measures that queue for each engine", () => {
    const [wide, other] = [scraped("wide", 60, 0, ["lora"], 1), scraped("other", 0, 0, [], 1)];
    wide.load.engines = 2;
    expect(createFilterTreeScheduler().schedule(request("lora"), [wide, other], 1)).to.deep.equal([wide]);
  });

  it("puts the queue before the adapter, and the adapter before the cache, when all queues are long", () => {
    const endpoints = [
      scraped("a", 50, 0.1, ["foo"], 1),
      scraped("b", 55, 0.9, ["lora"], 1),
      scraped("c", 90, 0, ["lora"], 1),
    ];
    expect(outcomes(endpoints, "lora", true)).to.deep.equal(["b"]);
  });

  it("draws among the survivors, whatever is in flight", () => {
    const endpoints = [{ ...scraped("a", 0, 0), inFlight: 99 }, scraped("b", 1, 0), scraped("c", 9, 0)];
    expect(outcomes(endpoints, "base", true)).to.deep.equal(["a", "b"]);
  });

  describe("its filters", () => {
    it("keep the lowest band of queues", () => {
      const endpoints = [scraped("a", 0, 0), scraped("b", 3, 0), scraped("c", 10, 0), scraped("d", 4, 0)];
      expect(addresses(leastQueue(endpoints.slice(0, 3)))).to.deep.equal(["a", "b"]);
      expect(addresses(leastQueue(endpoints))).to.deep.equal(["a"]);
    });

    it("keep the lowest band of cache usage", () => {
      const endpoints = [scraped("a", 0, 0), scraped("b", 0, 0.3), scraped("c", 0, 1)];
      expect(addresses(leastKvCache(endpoints))).to.deep.equal(["a", "b"]);
    });

    it("keep an endpoint that does not export the metric", () => {
      const endpoints = [scraped("a", 0, undefined), scraped("b", 0, 0.3), scraped("c", 0, 1)];
      expect(addresses(leastKvCache(endpoints))).to.deep.equal(["a", "b"]);
    });

    it("keep nothing of nothing", () => {
      expect(leastQueue([])).to.deep.equal([]);
      expect(leastKvCache([])).to.deep.equal([]);
      expect(outcomes([], "base", true)).to.deep.equal(["shed"]);
    });

    it("keep the endpoints with capacity", () => {
      const endpoints = [scraped("a", 0, 0), scraped("b", 1, 0.3), scraped("c", 0, 1)];
      const kept = eligibleEndpoints(request("base", { critical: false }), endpoints, { maxSheddableQueue: 0 });
      expect(addresses(kept)).to.deep.equal(["a"]);
    });

    it("keep the endpoints that run the adapter or have room for it", () => {
      const endpoints = [
        scraped("a", 0, 0, ["model"], 2),
        scraped("b", 0, 0, ["another-model"], 2),
        scraped("c", 0, 0, ["foo", "bar"], 2),
      ];
      expect(addresses(lowCost(endpoints, "model"))).to.deep.equal(["a", "b"]);
    });
  });
});
