import { connect, constants } from "node:http2";
import { expect } from "chai";
import { Registry } from "prom-client";
import { createProcessor } from "../../../lib/ext-proc/index.js";
import { AI_STREAM_HEADER, PROVIDER_ATTRIBUTE } from "../../../translators/plugins/backend/ai/wire.js";
import { createTranslator } from "../../../translators/translate.js";
import { aiBackend, member } from "../../support/ai-backends.js";
import { eventually } from "../../support/eventually.js";
import { headerMessage, metricValue } from "../../support/picker-client.js";
import { framed, openCall, TRANSPORTS } from "../../support/transports.js";

for (const [transport, startServer] of Object.entries(TRANSPORTS)) {
  describe(`an ext_proc stream that is reset, over ${transport}`, () => {
    it("gives its share of the budget back, though its answer is only partly written", async () => {
      const registry = new Registry();
      const processor = createProcessor({ registry, serveTokens: true });
      const settings = createTranslator().translate([
        aiBackend("ai", member({ token: "t" }, { model: "m" })),
      ]).processor;
      processor.update(settings);
      const server = await startServer(processor, { address: "127.0.0.1:0", drainTimeoutMs: 0 });
      const session = connect(`http://${server.address}`);
      const used = () => metricValue(registry, "ai_buffered_bytes");
      try {
        const { stream } = openCall(session, { [AI_STREAM_HEADER]: "true" });
        const body = Buffer.from(JSON.stringify({ pad: "x".repeat(2e6) }));
        const headers = headerMessage({ ":method": "POST", ":path": "/", "content-length": String(body.length) });
        const attributes = { "envoy.filters.http.ext_proc": { [PROVIDER_ATTRIBUTE]: settings.providers[0].id } };
        stream.write(framed({ request: { case: "requestHeaders", value: headers }, attributes }));
        stream.write(framed({ request: { case: "requestBody", value: { body, endOfStream: true } } }));
        // Nothing reads the stream, so flow control stops the rewritten body on its way back.
        stream.on("readable", () => {});
        await eventually(() => stream.readableLength > 10_000);
        expect(await used()).to.equal(body.length);

        stream.close(constants.NGHTTP2_CANCEL);
        await eventually(async () => (await used()) === 0, { timeoutMs: 10_000 });
      } finally {
        session.destroy();
        await server.close();
        processor.close();
      }
    });
  });
}
