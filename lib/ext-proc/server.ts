import {
  createSecureServer,
  createServer,
  Http2ServerRequest,
  Http2ServerResponse,
  type IncomingHttpHeaders,
  type ServerHttp2Session,
  type ServerHttp2Stream,
  type ServerOptions,
} from "node:http2";
import type { Socket } from "node:net";
import { connectNodeAdapter } from "@connectrpc/connect-node";
import { keepWhileOpen, listenAt } from "../runtime/listen.js";
import type { Processor } from "./processor.js";
import { streamsBehind } from "./protocol/connect-service.js";
import { MAX_MESSAGE_BYTES } from "./protocol/grpc-frames.js";
import { isProcessCall, serveProcess } from "./protocol/grpc-stream.js";
import { addHealth } from "./protocol/health.js";

const MIB = 1024 * 1024;

/**
 * Options for `http2.createServer`, for any server that carries the processor. They lift Node's guard against rapid
 * resets, as Envoy resets every ext_proc stream, so let only Envoy reach such a server.
 */
export const PROCESSOR_HTTP2_OPTIONS: Readonly<ServerOptions & { streamResetBurst: number; streamResetRate: number }> =
  {
    streamResetBurst: 1e9,
    streamResetRate: 1e9,
    // In megabytes. With more than the default of 10 waiting to be sent, Node refuses new streams.
    maxSessionMemory: 4096,
    settings: { initialWindowSize: 4 * MIB, maxFrameSize: MIB },
  };

/** Where and how `startProcessorServer` listens. */
export interface ProcessorServerOptions {
  /** `unix:PATH` or `HOST:PORT`. */
  address: string;
  /** A certificate chain and its key, as PEM. By default the server speaks plaintext HTTP/2. */
  tls?: { cert: string | Buffer; key: string | Buffer };
  /** What gRPC health reports as readiness. The default is the processor's `ready`. */
  ready?: () => boolean;
  /** How long `close` waits for requests that still need the processor. The default is 20 seconds. */
  drainTimeoutMs?: number;
}

/** A running server from `startProcessorServer`. */
export interface ProcessorServer {
  /** Where it listens, with the port filled in if 0 was asked for. */
  readonly address: string;
  /** Drains the processor, takes no new streams, and waits for the open ones. It does not close the processor. */
  close(): Promise<void>;
}

/**
 * Serves a processor and gRPC health. Envoy's calls bypass Connect, which saves most of a small request's CPU time,
 * unless the processor's `routes` have been replaced. Rejects if it cannot listen.
 */
export async function startProcessorServer(
  processor: Processor,
  { address, tls, ready = () => processor.ready, drainTimeoutMs = 20_000 }: ProcessorServerOptions,
): Promise<ProcessorServer> {
  const closing = new AbortController();
  const connect = connectNodeAdapter({
    connect: false,
    grpcWeb: false,
    acceptCompression: [],
    readMaxBytes: MAX_MESSAGE_BYTES,
    routes(router) {
      processor.routes(router);
      addHealth(router, ready, closing.signal);
    },
  });
  const streams = streamsBehind(processor.routes);
  const server = tls
    ? createSecureServer({ ...PROCESSOR_HTTP2_OPTIONS, ...tls })
    : createServer({ ...PROCESSOR_HTTP2_OPTIONS });
  server.on("stream", (stream: ServerHttp2Stream, headers: IncomingHttpHeaders, _flags: number, raw: string[] = []) => {
    if (streams && isProcessCall(headers)) serveProcess(streams, stream, headers);
    else connect(new Http2ServerRequest(stream, headers, {}, raw), new Http2ServerResponse(stream));
  });
  const sockets = new Set<Socket>();
  const sessions = new Set<ServerHttp2Session>();
  server.on("connection", (socket: Socket) => keepWhileOpen(sockets, socket));
  server.on("session", (session) => {
    // The connection's own window stays at 64 KB otherwise, which makes a large body take many round trips.
    session.setLocalWindowSize(16 * MIB);
    keepWhileOpen(sessions, session);
  });

  return {
    address: await listenAt(server, address),
    async close() {
      processor.drain();
      closing.abort();
      const closed = new Promise((resolve) => server.close(resolve));
      for (const session of sessions) session.close();
      const deadline = setTimeout(() => {
        for (const session of sessions) session.destroy();
        for (const socket of sockets) socket.destroy();
      }, drainTimeoutMs);
      await closed;
      clearTimeout(deadline);
    },
  };
}
