import { Code, ConnectError } from "@connectrpc/connect";
import type {
  ProcessingRequest,
  ProcessingResponse,
} from "../../../schemas/generated/proto/envoy/service/ext_proc/v3/external_processor_pb.js";
import type { Logger } from "../../runtime/logger.js";
import { DEFAULT_FORMAT } from "../formats/registry.js";
import { type Exchange, type Metadata, type Refusal, refuse } from "./exchange.js";

/** What a transport has of one ext_proc stream. */
export interface Incoming {
  metadata: Metadata;
  /** The next message, or `undefined` after the last. Rejects if the stream is malformed. */
  receive(): Promise<ProcessingRequest | undefined>;
  /** How many bytes the transport keeps alive after a message and its last response, until the next message. */
  pinnedBy?(request: ProcessingRequest, last: ProcessingResponse | undefined): number;
}

/** One stream's exchange, for its transport to drive. */
export interface Conversation {
  /**
   * Waits for a message and gives its responses, or `undefined` if the stream is to end. Call it again once they are
   * written. If it rejects, the stream must fail: Envoy takes a clean end as leave to send the request on as it is.
   */
  next(): Promise<ProcessingResponse[] | undefined>;
  /** Frees all that the exchange holds. `next` rejects with the reason, even if it is waiting already. */
  close(reason?: ConnectError): void;
}

/** The open ext_proc streams of a processor, whatever their transport. */
export interface Streams {
  open(incoming: Incoming): Conversation;
  /** From now on, ends each stream as soon as its exchange is settled. */
  drain(): void;
}

type Begin = (metadata: Metadata, signal: () => AbortSignal) => Exchange;

const INTERNAL_ERROR = { status: 500, code: "internal_error", message: "The gateway failed to process the request." };
const FAILURE = { status: INTERNAL_ERROR.status, body: DEFAULT_FORMAT.errorBody(INTERNAL_ERROR) };
/** Made once, as an error costs a stack trace and every stream is closed. */
const CLOSED = new ConnectError("the stream is closed", Code.Canceled);

/** Past `maxPinnedBytes` of pinned bodies, the oldest settled streams are ended, which is the only way to free them. */
export function createStreams(begin: Begin, logger: Logger, maxPinnedBytes: number): Streams {
  const idle = new IdleStreams(maxPinnedBytes);
  return {
    open: (incoming) => new OpenStream(begin, incoming, idle, logger),
    drain: () => idle.drain(),
  };
}

/** The settled streams that are waiting for a message, which may be minutes away. */
class IdleStreams {
  isDraining = false;
  readonly #all = new Set<OpenStream>();
  /** Oldest first. */
  readonly #pinning = new Map<OpenStream, number>();
  #pinnedBytes = 0;

  constructor(private readonly maxPinnedBytes: number) {}

  add(stream: OpenStream, pinnedBytes: number): void {
    this.#all.add(stream);
    if (pinnedBytes === 0) return;
    this.#pinning.set(stream, pinnedBytes);
    this.#pinnedBytes += pinnedBytes;
    for (const oldest of this.#pinning.keys()) {
      if (this.#pinnedBytes <= this.maxPinnedBytes) break;
      oldest.end();
    }
  }

  delete(stream: OpenStream): void {
    this.#all.delete(stream);
    this.#pinnedBytes -= this.#pinning.get(stream) ?? 0;
    this.#pinning.delete(stream);
  }

  drain(): void {
    this.isDraining = true;
    for (const stream of this.#all) stream.end();
  }
}

/** An interruption, and its refusal once that has come. */
interface Watched {
  interruption: Promise<Refusal>;
  refusal?: Refusal;
}

class OpenStream implements Conversation {
  readonly #exchange: Exchange;
  /** Settles the latest call of `next`. Nothing here keeps that promise once it is settled, as it holds a body. */
  #caller?: { resolve(responses: ProcessingResponse[] | undefined): void; reject(reason: unknown): void };
  #state: "answering" | "waiting" | "over" = "answering";
  #closedBy?: ConnectError;
  #controller?: AbortController;
  #pinnedBytes = 0;
  /** The interruption that may end the present wait. */
  #heeded?: Promise<Refusal>;
  /** Each is subscribed to once: a promise keeps every callback, and a stream may have any number of messages. */
  #watched?: Watched;

  constructor(
    begin: Begin,
    private readonly incoming: Incoming,
    private readonly idle: IdleStreams,
    private readonly logger: Logger,
  ) {
    this.#exchange = begin(incoming.metadata, () => this.#signal());
  }

  next(): Promise<ProcessingResponse[] | undefined> {
    return new Promise((resolve, reject) => {
      this.#caller = { resolve, reject };
      const { settled, finished, budgeted, interruption } = this.#exchange;
      if (this.#closedBy) return this.#fail(this.#closedBy);
      if (this.#state === "over" || finished || (settled && this.idle.isDraining)) return this.end();
      this.#state = "waiting";
      this.#heed(settled ? undefined : interruption);
      if (settled) this.idle.add(this, budgeted ? 0 : this.#pinnedBytes);
      if (this.#state !== "waiting") return;
      this.incoming
        .receive()
        .then((request) => this.#onMessage(request))
        .catch((error) => this.#fail(error));
    });
  }

  close(reason = CLOSED): void {
    if (this.#closedBy) return;
    this.#closedBy = reason;
    this.#controller?.abort(reason);
    this.#fail(reason);
    try {
      this.#exchange.close?.();
    } catch (error) {
      this.#reportBug(error);
    }
  }

  /** Ends the stream cleanly, after the responses given. */
  end(last?: ProcessingResponse[]): void {
    this.#leave("over");
    this.#answer(last);
  }

  #signal(): AbortSignal {
    this.#controller ??= new AbortController();
    if (this.#closedBy) this.#controller.abort(this.#closedBy);
    return this.#controller.signal;
  }

  #fail(reason: unknown): void {
    this.#leave("over");
    this.#caller?.reject(reason);
    this.#caller = undefined;
  }

  #answer(responses: ProcessingResponse[] | undefined): void {
    this.#caller?.resolve(responses);
    this.#caller = undefined;
  }

  #leave(state: "answering" | "over"): void {
    this.#state = state;
    this.#heeded = undefined;
    this.idle.delete(this);
  }

  #heed(interruption: Promise<Refusal> | undefined): void {
    this.#heeded = interruption;
    if (!interruption) return;
    if (interruption === this.#watched?.interruption) {
      if (this.#watched.refusal) this.end([refuse(this.#watched.refusal)]);
      return;
    }
    const watched: Watched = { interruption };
    this.#watched = watched;
    void interruption.then((refusal) => {
      watched.refusal = refusal;
      if (this.#heeded === interruption) this.end([refuse(refusal)]);
    });
  }

  async #onMessage(request: ProcessingRequest | undefined): Promise<void> {
    if (this.#state !== "waiting") return;
    if (!request) return this.end();
    this.#leave("answering");
    let responses: ProcessingResponse[];
    try {
      responses = await this.#exchange.handle(request);
    } catch (error) {
      this.#reportBug(error);
      responses = [refuse(FAILURE)];
    }
    this.#pinnedBytes = this.incoming.pinnedBy?.(request, responses.at(-1)) ?? 0;
    this.#answer(responses);
  }

  #reportBug(error: unknown): void {
    this.logger.error({ err: error }, "failed to process a request; this is a bug, please report it");
  }
}
