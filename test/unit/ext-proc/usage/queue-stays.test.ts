import { expect } from "chai";
import { QueueStays } from "../../../../lib/ext-proc/usage/queue-stays.js";

describe("the stays of metered requests in queues", () => {
  it("gives the picker a request's stay at its own pool, until the request ends", () => {
    const stays = new QueueStays();
    const { stay, end } = stays.follow("pool", "id");
    expect(stays.find("pool", "id")).to.equal(stay);
    expect(stays.find("other", "id")).to.equal(undefined);
    end();
    expect(stays.find("pool", "id")).to.equal(undefined);
  });

  it("never gives it the stay of an earlier request with the same id", () => {
    const stays = new QueueStays();
    stays.follow("pool", "id");
    stays.follow("pool", "id");
    expect(stays.find("pool", "id")).to.equal(undefined);
  });
});
