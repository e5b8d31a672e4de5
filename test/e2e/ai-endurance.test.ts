import { Agent } from "node:http";
import { createServer } from "node:http2";
import { setTimeout as sleep } from "node:timers/promises";
import { connectNodeAdapter } from "@connectrpc/connect-node";
import { expect } from "chai";
import { createProcessor, PROCESSOR_HTTP2_OPTIONS } from "../../lib/ext-proc/index.js";
import { aiBackend, member, withRoutes } from "../support/ai-backends.js";
import { startGateway } from "../support/gateway.js";
import { listen } from "../support/http.js";
import { startProvider } from "../support/provider.js";

const REQUESTS = 20_000;
const CLIENTS = 32;

describe("an AI Backend over time", function () {
  this.timeout(300_000);
  let quick;
  let slow;
  let gateway;
  let longStream;

  const objects = () =>
    withRoutes([
      aiBackend("plain", member(quick)),
      aiBackend("pinned", member(quick, { model: "pinned" })),
      aiBackend("slow", member(slow, { model: "pinned" })),
    ]);

  /** Sends the requests, of which some have their body rewritten, and counts the replies by status. */
  async function load({ send }) {
    const agent = new Agent({ keepAlive: true });
    const statuses = {};
    let sent = 0;
    const client = async () => {
      while (sent < REQUESTS) {
        const { status } = await send({ agent, path: sent++ % 8 === 0 ? "/pinned" : "/plain", body: '{"model":"m"}' });
        statuses[status] = (statuses[status] ?? 0) + 1;
      }
    };
    await Promise.all(Array.from({ length: CLIENTS }, client)).finally(() => agent.destroy());
    return statuses;
  }

  before(async () => {
    quick = await startProvider({ token: "quick", record: false });
    slow = Object.assign(await startProvider({ token: "slow" }), { betweenEvents: () => sleep(16_000) });
    gateway = await startGateway(objects());
    // It runs beside the other tests, which saves its time, and has it outlive its connection to the processor.
    longStream = gateway.send({ path: "/slow", body: { stream: true } }).catch((error) => ({ text: error.message }));
  });

  after(async () => {
    await gateway?.stop();
    await Promise.all([quick.close(), slow.close()]);
  });

  it("answers 20,000 requests through our ready server", async () => {
    expect(await load(gateway)).to.deep.equal({ 200: REQUESTS });
  });

  it("answers 20,000 requests through a host's own server", async () => {
    const processor = createProcessor({ serveTokens: true });
    const handler = connectNodeAdapter({ routes: (router) => processor.routes(router) });
    const server = await listen(createServer({ ...PROCESSOR_HTTP2_OPTIONS }, handler));
    const hosted = await startGateway(objects(), { translate: { processorAddress: `127.0.0.1:${server.port}` } });
    try {
      processor.update(hosted.translation.processor);
      expect(await load(hosted)).to.deep.equal({ 200: REQUESTS });
    } finally {
      await hosted.stop();
      await server.close();
      processor.close();
    }
  });

  it("carries a stream for longer than Envoy's default 15 seconds", async () => {
    expect((await longStream).text).to.match(/"Hello".* from openai.*\[DONE\]/s);
  });
});
