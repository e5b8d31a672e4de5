// ExternalProcessor.Process as gRPC on a stream of node:http2. Envoy opens a stream for every request, and Connect's
// cost for each stream is several times that of the processor's own work.

import type { IncomingHttpHeaders, OutgoingHttpHeaders, ServerHttp2Stream } from "node:http2";
import { fromBinary, toBinary } from "@bufbuild/protobuf";
import { Code, ConnectError } from "@connectrpc/connect";
import {
  ExternalProcessor,
  type ProcessingRequest,
  ProcessingRequestSchema,
  type ProcessingResponse,
  ProcessingResponseSchema,
} from "../../../schemas/generated/proto/envoy/service/ext_proc/v3/external_processor_pb.js";
import { MAX_DELAY_MS } from "../../runtime/timers.js";
import { type Metadata, UNCHANGED } from "./exchange.js";
import { FrameReader, frame } from "./grpc-frames.js";
import type { Conversation, Incoming, Streams } from "./streams.js";

const PATH = `/${ExternalProcessor.typeName}/${ExternalProcessor.method.process.name}`;
const CONTENT_TYPES = ["application/grpc", "application/grpc+proto"];
const RESPONSE_HEADERS = { ":status": 200, "content-type": "application/grpc+proto" };
const OK = { "grpc-status": "0" };
const ENCODED = new Map(Object.values(UNCHANGED).map((response) => [response, encode(response)]));

const UNIT_MS: Record<string, number> = { H: 3_600_000, M: 60_000, S: 1000, m: 1, u: 1e-3, n: 1e-6 };

/** Whether a request calls ExternalProcessor.Process in binary gRPC, which is all that `serveProcess` speaks. */
export function isProcessCall(headers: IncomingHttpHeaders): boolean {
  const isGrpc = headers[":method"] === "POST" && CONTENT_TYPES.includes(headers["content-type"] ?? "");
  return isGrpc && headers[":path"] === PATH;
}

/** Answers one such call. */
export function serveProcess(streams: Streams, stream: ServerHttp2Stream, headers: IncomingHttpHeaders): void {
  // Node may hand over a stream that its peer has reset already.
  if (stream.closed || stream.destroyed) stream.on("error", ignore).destroy();
  else void new ProcessCall(stream, metadataOf(headers)).serve(streams);
}

class ProcessCall implements Incoming {
  #frames?: FrameReader = new FrameReader();
  #conversation?: Conversation;
  #deadline?: NodeJS.Timeout;
  /** Goes on with whichever is waiting: `receive` for bytes, or `serve` for room to write. */
  #onBytes?: () => void;
  #onRoom?: () => void;

  constructor(
    private readonly stream: ServerHttp2Stream,
    readonly metadata: Metadata,
  ) {
    stream.on("data", (chunk: Buffer) => this.#onData(chunk));
    stream.on("end", () => this.#onBytes?.());
    stream.on("drain", () => this.#onRoom?.());
    // After a reset without an error code, Node keeps a paused stream open until all its bytes have been read.
    stream.on("aborted", () => this.#close());
    stream.on("close", () => this.#close());
    stream.on("error", ignore);
    stream.respond(RESPONSE_HEADERS, { waitForTrailers: true });
  }

  async serve(streams: Streams): Promise<void> {
    let trailers: OutgoingHttpHeaders = OK;
    try {
      refuseCompression(this.metadata.get("grpc-encoding"));
      this.#setDeadline(this.metadata.get("grpc-timeout"));
      const conversation = streams.open(this);
      this.#conversation = conversation;
      for (let responses = await conversation.next(); responses; responses = await conversation.next()) {
        while (!this.#write(responses)) await new Promise<void>((resolve) => (this.#onRoom = resolve));
      }
    } catch (error) {
      if (!this.stream.writable) return this.#close();
      trailers = trailersFor(error);
    }
    this.#close();
    if (this.stream.writable) this.stream.once("wantTrailers", () => this.stream.sendTrailers(trailers)).end();
  }

  receive(): Promise<ProcessingRequest | undefined> {
    return new Promise((resolve, reject) => {
      this.#onBytes = () => {
        try {
          const message = this.#frames?.take();
          if (!(message || this.stream.readableEnded)) return void this.stream.resume();
          if (this.#frames?.isPartial) throw new ConnectError("the last message is cut short", Code.InvalidArgument);
          resolve(message && decode(message));
        } catch (error) {
          reject(error);
        }
        this.#onBytes = undefined;
      };
      this.#onBytes();
    });
  }

  /** Bytes that nothing waits for stop the reading, and so in time the peer. After the close they are dropped. */
  #onData(chunk: Buffer): void {
    if (!this.#frames) return;
    this.#frames.push(chunk);
    if (this.#onBytes) this.#onBytes();
    else this.stream.pause();
  }

  /**
   * Takes responses off the list and writes them, and gives false if it must wait for room. `serve` never names a
   * response, as a suspended function keeps a variable's old value, and with it a body that no budget counts.
   */
  #write(responses: ProcessingResponse[]): boolean {
    if (!this.#frames) return true;
    for (let response = responses.shift(); response; response = responses.shift()) {
      const chunks = ENCODED.get(response) ?? encode(response);
      this.stream.cork();
      for (const chunk of chunks) this.stream.write(chunk);
      this.stream.uncork();
      if (this.stream.writableNeedDrain) return false;
    }
    return true;
  }

  #setDeadline(timeout: string | null): void {
    if (timeout === null) return;
    const [, amount, unit = ""] = /^(\d{1,8})([HMSmun])$/.exec(timeout) ?? [];
    const milliseconds = Number(amount) * (UNIT_MS[unit] ?? Number.NaN);
    if (Number.isNaN(milliseconds)) throw new ConnectError("grpc-timeout is not valid", Code.InvalidArgument);
    if (milliseconds === 0) throw deadlineExceeded();
    this.#deadline = setTimeout(() => this.#close(deadlineExceeded()), Math.min(milliseconds, MAX_DELAY_MS));
  }

  #close(reason?: ConnectError): void {
    if (!this.#frames) return;
    this.#frames = this.#onBytes = undefined;
    clearTimeout(this.#deadline);
    this.#conversation?.close(reason);
    this.#onRoom?.();
    this.stream.resume();
  }
}

function ignore(): void {}

function metadataOf(headers: IncomingHttpHeaders): Metadata {
  return { get: (name) => headers[name]?.toString() ?? null, has: (name) => headers[name] !== undefined };
}

function refuseCompression(encoding: string | null): void {
  if (encoding === null || encoding === "identity") return;
  const text = `the compression "${encoding}" is not supported; turn gRPC compression off for this service`;
  throw new ConnectError(text, Code.Unimplemented, { "grpc-accept-encoding": "identity" });
}

function deadlineExceeded(): ConnectError {
  return new ConnectError("the stream has outlasted its grpc-timeout", Code.DeadlineExceeded);
}

function encode(response: ProcessingResponse): Uint8Array[] {
  return frame(toBinary(ProcessingResponseSchema, response));
}

function decode(message: Uint8Array): ProcessingRequest {
  try {
    return fromBinary(ProcessingRequestSchema, message);
  } catch (error) {
    const { rawMessage } = ConnectError.from(error);
    throw new ConnectError(`a message is not a ProcessingRequest: ${rawMessage}`, Code.Internal);
  }
}

/** As under Connect, only a ConnectError shows its text to the peer. */
function trailersFor(error: unknown): OutgoingHttpHeaders {
  const { code, rawMessage, metadata } =
    error instanceof ConnectError ? error : new ConnectError("internal error", Code.Internal);
  return { ...Object.fromEntries(metadata), "grpc-status": code, "grpc-message": encodeURIComponent(rawMessage) };
}
