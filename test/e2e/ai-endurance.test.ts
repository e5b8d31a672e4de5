import { once } from "node:events";
import { Agent, request } from "node:http";
import { createServer } from "node:http2";
import { setTimeout as sleep } from "node:timers/promises";
import { connectNodeAdapter } from "@connectrpc/connect-node";
import { expect } from "chai";
import { createProcessor, PROCESSOR_HTTP2_OPTIONS } from "../../lib/ext-proc/index.js";
import { aiBackend, member, withRoutes } from "../support/ai-backends.js";
import { startGateway } from "../support/gateway.js";
import { freePort, listen, send } from "../support/http.js";
import { gateway } from "../support/objects.js";
import { startProvider } from "../support/provider.js";
import { serveObjects } from "../support/serve-objects.js";

const REQUESTS = 20_000;
const CLIENTS = 64;

/** Sends the requests, of which some have their body rewritten, and counts the replies by status. */
async function load(port) {
  const agent = new Agent({ keepAlive: true });
  const statuses = {};
  let sent = 0;
  async function client() {
    while (sent < REQUESTS) {
      const path = sent++ % 10 === 0 ? "/pinned" : "/plain";
      const outgoing = request({ host: "127.0.0.1", port, agent, method: "POST", path }).end('{"model":"m"}');
      const [response] = await once(outgoing, "response");
      await once(response.resume(), "end");
      statuses[response.statusCode] = (statuses[response.statusCode] ?? 0) + 1;
    }
  }
  await Promise.all(Array.from({ length: CLIENTS }, client)).finally(() => agent.destroy());
  return statuses;
}

describe("an AI Backend over time", () => {
  const cleanups = [];
  let outcomes;

  // The three run side by side, as each is slow.
  before(async function () {
    this.timeout(600_000);
    const quick = await startProvider({ token: "quick", record: false });
    const slow = Object.assign(await startProvider({ token: "slow" }), { betweenEvents: () => sleep(16_000) });
    const processor = createProcessor({ serveTokens: true });
    const handler = connectNodeAdapter({ routes: (router) => processor.routes(router) });
    const host = await listen(createServer({ ...PROCESSOR_HTTP2_OPTIONS }, handler));
    cleanups.push(quick.close, slow.close, processor.close, host.close);

    const objects = withRoutes([
      aiBackend("plain", member(quick)),
      aiBackend("pinned", member(quick, { model: "pinned" })),
      aiBackend("slow", member(slow, { model: "pinned" })),
    ]);
    const port = await freePort();
    cleanups.push((await serveObjects([gateway("gateway", [{ port }]), ...objects])).stop);
    const hosted = await startGateway(objects, { translate: { processorAddress: `127.0.0.1:${host.port}` } });
    cleanups.push(hosted.stop);
    processor.update(hosted.translation.processor);

    const stream = send({ port, path: "/slow", body: { stream: true } });
    const [ready, mounted, { text }] = await Promise.all([load(port), load(hosted.port), stream]);
    outcomes = { ready, mounted, text };
  });

  after(async () => {
    for (const cleanup of cleanups.reverse()) await cleanup();
  });

  it("answers 20,000 requests through our ready server", () => {
    expect(outcomes.ready).to.deep.equal({ 200: REQUESTS });
  });

  it("answers 20,000 requests through a host's own server", () => {
    expect(outcomes.mounted).to.deep.equal({ 200: REQUESTS });
  });

  it("carries a stream for longer than Envoy's default 15 seconds", () => {
    expect(outcomes.text).to.match(/"Hello".* from openai.*\[DONE\]/s);
  });
});
