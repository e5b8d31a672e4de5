import { connect } from "node:http2";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { expect } from "chai";
import { createProcessor, startProcessorServer } from "../../../lib/ext-proc/index.js";
import { translate } from "../../../translators/translate.js";
import { eventually } from "../../support/eventually.js";
import { startModelServer } from "../../support/model-server.js";
import { headerMessage } from "../../support/picker-client.js";
import { inferenceModel, podsOf, serverPool } from "../../support/pools.js";
import { framed, openCall } from "../../support/transports.js";

const STREAMS = 20;
const BODY_BYTES = 1_000_000;

function liveBufferBytes() {
  setFlagsFromString("--expose-gc");
  runInNewContext("gc")();
  return process.memoryUsage().arrayBuffers;
}

// No budget counts what a stream of the ready server keeps once its request has been sent on its way.
describe("a stream of the ready server that waits for its reply", () => {
  it("keeps neither the body that it got nor the one that it gave back", async () => {
    const modelServer = await startModelServer();
    const pool = serverPool("pool", modelServer.port);
    const renamed = inferenceModel("old", pool, { criticality: "Critical", targetModels: [{ name: "new" }] });
    const processor = createProcessor();
    processor.update(translate([pool, renamed, ...podsOf(pool, [modelServer])], { hostPickers: "all" }).processor);
    const server = await startProcessorServer(processor, { address: "127.0.0.1:0" });
    const session = connect(`http://${server.address}`);
    const body = Buffer.from(JSON.stringify({ model: "old", prompt: "x".repeat(BODY_BYTES) }));
    const messages = Buffer.concat([
      framed({ request: { case: "requestHeaders", value: headerMessage({ ":method": "POST" }) } }),
      framed({ request: { case: "requestBody", value: { body, endOfStream: true } } }),
    ]);
    try {
      const before = liveBufferBytes();
      const streams = [];
      for (let count = 0; count < STREAMS; count++) {
        const { stream } = openCall(session);
        streams.push(stream);
        stream.write(messages);
        let received = 0;
        await new Promise((resolve) =>
          stream.on("data", ({ length }) => {
            received += length;
            if (received > body.length) resolve();
          }),
        );
      }
      await eventually(() => expect(liveBufferBytes() - before).to.be.below((STREAMS * BODY_BYTES) / 4));
      expect(streams.filter(({ readableEnded }) => readableEnded)).to.deep.equal([]);
    } finally {
      session.destroy();
      await Promise.all([server.close(), modelServer.close()]);
      processor.close();
    }
  });
});
