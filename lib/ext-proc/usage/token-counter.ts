// Counts the replies that another gateway sends to the picker. Our own config uses the meter, which sees requests too.
import type { HttpHeaders } from "../../../schemas/generated/proto/envoy/service/ext_proc/v3/external_processor_pb.js";
import { DECODERS } from "../protocol/content-encoding.js";
import { headerOf } from "../protocol/exchange.js";
import { isFree } from "./request-reader.js";
import type { UsageMetrics } from "./usage-metrics.js";
import { framingOf, UsageReader } from "./usage-reader.js";

/** Takes the body of one reply. Call `end` once, however the reply ends. */
export interface ReplyCounter {
  write(chunk: Uint8Array): void;
  end(): void;
}

/** Begins to count a reply from a cluster, unless its headers or its request's show that it has no tokens to count. */
export type TokenCounter = (backend: string, headers: HttpHeaders, request?: HttpHeaders) => ReplyCounter | undefined;

/** After decompression. Nothing holds such a reply back, so the rest of a longer one is not read. */
const MAX_COMPRESSED_REPLY_BYTES = 64 * 1024 * 1024;

export function createTokenCounter(metrics: UsageMetrics): TokenCounter {
  return (backend, headers, request) => {
    if (request && isFree(headerOf(request, ":method") ?? "", headerOf(request, ":path") ?? "")) return undefined;
    const framing = framingOf(headerOf(headers, "content-type"));
    if (!(framing && headerOf(headers, ":status")?.startsWith("2"))) return undefined;
    const reader = new UsageReader(framing);
    function end() {
      reader.end();
      const { usage, model } = reader.reading;
      if (usage) metrics.countTokens({ backend, model }, usage);
      else metrics.countUnstated(backend);
    }
    const encoding = headerOf(headers, "content-encoding")?.toLowerCase() || "identity";
    if (encoding === "identity") return { write: (chunk) => void reader.write(chunk), end };
    const decompressor = DECODERS.get(encoding)?.create();
    if (!decompressor) return void end();
    let size = 0;
    function read(chunk: Uint8Array) {
      size += chunk.length;
      if (size <= MAX_COMPRESSED_REPLY_BYTES) reader.write(chunk);
      else decompressor?.destroy();
    }
    // A reply that is cut or damaged still counts for what it has said so far.
    return decompressor
      .on("data", read)
      .on("error", () => {})
      .on("close", end);
  };
}
