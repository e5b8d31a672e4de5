import { once } from "node:events";
import { createServer } from "node:http";
import { join } from "node:path";
import { expect } from "chai";
import { drainEnvoy } from "../../lib/xds/drain-envoy.js";
import { temporaryFolder } from "../support/temporary-folder.js";

describe("drainEnvoy", () => {
  // A real Envoy is in this state for a few milliseconds only.
  it("waits for a call to the processor that outlasts its request, and for no other cluster's", async () => {
    let polls = 0;
    const admin = createServer(({ url }, response) => {
      const filter = new URL(url, "http://admin").searchParams.get("filter");
      if (!filter) return void response.end("OK");
      const gauges = {
        "http.gateway.downstream_rq_active": 0,
        "cluster.envoy_backends_processor.upstream_rq_active": ++polls < 3 ? 1 : 0,
        "cluster.xds.upstream_rq_active": 1,
      };
      const shown = Object.entries(gauges).filter(([name]) => new RegExp(filter).test(name));
      response.end(shown.map(([name, value]) => `${name}: ${value}\n`).join(""));
    });
    const socket = join(temporaryFolder(), "admin.sock");
    await once(admin.listen(socket), "listening");
    const isDrained = await drainEnvoy(socket, AbortSignal.timeout(10_000)).finally(() => admin.close());
    expect([isDrained, polls]).to.eql([true, 3]);
  });
});
