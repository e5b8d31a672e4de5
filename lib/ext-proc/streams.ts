import type {
  ProcessingRequest,
  ProcessingResponse,
} from "../../schemas/generated/proto/envoy/service/ext_proc/v3/external_processor_pb.js";
import type { Logger } from "../logger.js";
import { type Exchange, openAiError, refuse } from "./exchange.js";

/** The open ext_proc streams of a processor. */
export interface Streams {
  /** Feeds one stream to its exchange. */
  run(exchange: Exchange, requests: AsyncIterable<ProcessingRequest>): AsyncIterable<ProcessingResponse>;
  /** From now on, ends each stream as soon as its exchange is settled. */
  drain(): void;
}

const FAILURE = { status: 500, body: openAiError(500, "internal_error", "The gateway failed to process the request.") };

export function createStreams(logger: Logger): Streams {
  const waiting = new Set<() => void>();
  let draining = false;

  /**
   * The next message, or `undefined` if the stream is over. An error must fail the stream: Envoy takes a clean end as
   * leave to send the request on as it is.
   */
  function next(messages: AsyncIterator<ProcessingRequest>, { settled, finished }: Exchange) {
    return new Promise<ProcessingRequest | undefined>((resolve, reject) => {
      if (finished || (settled && draining)) return resolve(undefined);
      const end = (request?: ProcessingRequest) => {
        waiting.delete(end);
        resolve(request);
      };
      if (settled) waiting.add(end);
      messages.next().then(
        ({ value }) => end(value),
        (error) => {
          waiting.delete(end);
          reject(error);
        },
      );
    });
  }

  async function respond(exchange: Exchange, request: ProcessingRequest) {
    try {
      return await exchange.handle(request);
    } catch (error) {
      logger.error({ err: error }, "failed to process a request; this is a bug, please report it");
      return [refuse(FAILURE)];
    }
  }

  return {
    async *run(exchange, requests) {
      const messages = requests[Symbol.asyncIterator]();
      try {
        for (let request = await next(messages, exchange); request; request = await next(messages, exchange)) {
          for (const response of await respond(exchange, request)) yield response;
        }
      } finally {
        exchange.close?.();
      }
    },
    drain() {
      draining = true;
      for (const end of waiting) end();
    },
  };
}
