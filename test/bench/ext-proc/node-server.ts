// One ext_proc server in a process of its own. It prints what it has used once it listens, and again for each line of
// input; the line "collect" runs the garbage collector first.
import { createServer, type ServerHttp2Stream } from "node:http2";
import { createInterface } from "node:readline";
import { fromBinary, toBinary } from "@bufbuild/protobuf";
import { encodeEnvelope } from "@connectrpc/connect/protocol";
import { Registry } from "prom-client";
import { createProcessor, PROCESSOR_HTTP2_OPTIONS, startProcessorServer } from "../../../lib/ext-proc/index.js";
import { proceed } from "../../../lib/ext-proc/protocol/exchange.js";
import { listenAt } from "../../../lib/runtime/listen.js";
import {
  ProcessingRequestSchema,
  ProcessingResponseSchema,
} from "../../../schemas/generated/proto/envoy/service/ext_proc/v3/external_processor_pb.js";
import { DESTINATION, LB_NAMESPACE } from "../../../translators/plugins/pool/picker-protocol.js";
import { SecretValue } from "../../../translators/sdk/secret-value.js";

const [kind, socket, settingsJson] = process.argv.slice(2);
const address = `unix:${socket}`;
const settings = JSON.parse(settingsJson, (_, value) => (value?.secret ? new SecretValue(value.secret) : value));
const endpoint = settings.pools[0]?.endpoints[0] ?? "";
const registry = new Registry();

const FIXED_REPLIES = {
  requestHeaders: proceed("requestHeaders"),
  requestBody: proceed("requestBody", {
    setHeaders: { [DESTINATION]: endpoint },
    metadata: { [LB_NAMESPACE]: { [DESTINATION]: endpoint } },
  }),
  responseHeaders: proceed("responseHeaders"),
};

/** The processor's decoding and encoding, with nothing else between them and Node. For small bodies. */
function replyFixed(stream: ServerHttp2Stream) {
  let unread = Buffer.alloc(0);
  stream.respond({ ":status": 200, "content-type": "application/grpc" }, { waitForTrailers: true });
  stream.on("data", (chunk: Buffer) => {
    // Envoy waits for each reply, so this never holds more than one message, behind its five bytes of framing.
    unread = Buffer.concat([unread, chunk]);
    if (unread.length < 5 || unread.length < 5 + unread.readUInt32BE(1)) return;
    const { request } = fromBinary(ProcessingRequestSchema, unread.subarray(5));
    unread = unread.subarray(unread.length);
    stream.write(encodeEnvelope(0, toBinary(ProcessingResponseSchema, FIXED_REPLIES[request.case])));
  });
  stream.on("end", () => stream.end());
  stream.on("wantTrailers", () => stream.sendTrailers({ "grpc-status": 0 }));
  stream.on("error", () => stream.destroy());
}

function processorWith(options?) {
  const processor = createProcessor({ registry, serveTokens: true, ...options });
  processor.update(settings);
  return processor;
}

// Scraping costs by the second and not by the request, so it has a benchmark of its own.
const SELDOM = { scrape: { intervalMs: 1000 } };

const SERVERS = {
  processor: () => startProcessorServer(processorWith(), { address }),
  "seldom scraping processor": () => startProcessorServer(processorWith(SELDOM), { address }),
  "processor with Node's own heap": () => startProcessorServer(processorWith(SELDOM), { address }),
  "processor on Connect"() {
    const processor = processorWith(SELDOM);
    return startProcessorServer({ ...processor, routes: (router) => processor.routes(router) }, { address });
  },
  "empty node:http2 handler"() {
    const server = createServer({ ...PROCESSOR_HTTP2_OPTIONS }).on("stream", replyFixed);
    server.on("session", (session) => session.setLocalWindowSize(2 ** 24));
    return listenAt(server, address);
  },
};

async function printUsage() {
  const { values } = (await registry.getSingleMetric("envoy_backends_tokens_total")?.get()) ?? { values: [] };
  const tokens = values.reduce((sum, { value }) => sum + value, 0);
  const { user, system } = process.cpuUsage();
  console.log(JSON.stringify({ cpuMicros: user + system, tokens, ...process.memoryUsage() }));
}

await SERVERS[kind]();
await printUsage();
for await (const line of createInterface(process.stdin)) {
  if (line === "collect") globalThis.gc();
  await printUsage();
}
process.exit();
