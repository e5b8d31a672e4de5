import { connect } from "node:http2";
import { create, fromBinary, toBinary } from "@bufbuild/protobuf";
import { encodeEnvelope } from "@connectrpc/connect/protocol";
import { startProcessorServer } from "../../lib/ext-proc/index.js";
import { routesFor } from "../../lib/ext-proc/protocol/connect-service.js";
import { createStreams } from "../../lib/ext-proc/protocol/streams.js";
import { silentLogger } from "../../lib/runtime/logger.js";
import {
  ProcessingRequestSchema,
  ProcessingResponseSchema,
} from "../../schemas/generated/proto/envoy/service/ext_proc/v3/external_processor_pb.js";

/** `startProcessorServer` on each transport. It gives a processor whose `routes` are the host's own to Connect. */
export const TRANSPORTS = {
  "our framing": startProcessorServer,
  Connect: (processor, options) =>
    startProcessorServer(
      Object.create(processor, { routes: { value: (router) => processor.routes(router) } }),
      options,
    ),
};

export const framed = (message, flags = 0) =>
  encodeEnvelope(flags, toBinary(ProcessingRequestSchema, create(ProcessingRequestSchema, message)));

/** Calls ExternalProcessor.Process byte by byte. Nothing is read until `outcome`, which waits for the trailers. */
export function openCall(session, headers = {}) {
  const stream = session.request({
    ":method": "POST",
    ":path": "/envoy.service.ext_proc.v3.ExternalProcessor/Process",
    "content-type": "application/grpc",
    ...headers,
  });
  let metadata = {};
  for (const event of ["response", "trailers"]) stream.on(event, (more) => (metadata = { ...metadata, ...more }));
  stream.on("error", () => {});
  async function outcome() {
    const chunks = [];
    await new Promise((resolve) =>
      stream
        .on("data", (chunk) => chunks.push(chunk))
        .on("end", resolve)
        .resume(),
    );
    stream.close();
    const bytes = Buffer.concat(chunks);
    return {
      bytes,
      metadata,
      status: Number(metadata["grpc-status"]),
      message: decodeURIComponent(metadata["grpc-message"] ?? ""),
      get responses() {
        const all = [];
        for (let at = 0; at < bytes.length; at += 5 + bytes.readUInt32BE(at + 1)) {
          all.push(fromBinary(ProcessingResponseSchema, bytes.subarray(at + 5, at + 5 + bytes.readUInt32BE(at + 1))));
        }
        return all;
      },
    };
  }
  return { stream, outcome };
}

/** Serves the exchanges that `begin` makes, and connects to that server. */
export async function serveExchanges(start, begin, options = {}) {
  // By default a stream that is left open makes `stop` outlast the test.
  const { logger = silentLogger, maxPinnedBytes = 2 ** 30, drainTimeoutMs = 60_000 } = options;
  const streams = createStreams(begin, logger, maxPinnedBytes);
  const processor = { routes: routesFor(streams), drain: streams.drain, ready: true };
  const server = await start(processor, { address: "127.0.0.1:0", drainTimeoutMs });
  const session = connect(`http://${server.address}`, { maxSessionMemory: 1000 }).on("error", () => {});
  return {
    server,
    session,
    open: (headers?) => openCall(session, headers),
    stop() {
      session.destroy();
      return server.close();
    },
  };
}
