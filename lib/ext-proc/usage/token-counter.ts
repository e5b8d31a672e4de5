import type { Transform } from "node:stream";
import { Counter, type Registry } from "prom-client";
import type { HttpHeaders } from "../../../schemas/generated/proto/envoy/service/ext_proc/v3/external_processor_pb.js";
import { boundedLabels } from "../../runtime/bounded-labels.js";
import { DECODERS } from "../protocol/content-encoding.js";
import { headerOf } from "../protocol/exchange.js";
import { createUsageReader, type Usage } from "./usage-reader.js";

/** Takes the body of one reply. Call `end` once, however the reply ends. */
export interface ReplyCounter {
  write(chunk: Uint8Array): void;
  end(): void;
}

export interface TokenCounter {
  /** Begins to count a reply from a cluster, unless its headers show that it has no tokens to count. */
  (backend: string, headers: HttpHeaders): ReplyCounter | undefined;
  /** Removes a cluster's series. */
  forget(backend: string): void;
}

/** After decompression. The rest of a longer reply is not read. */
const MAX_REPLY_BYTES = 64 * 1024 * 1024;

export function createTokenCounter(registry: Registry): TokenCounter {
  const tokens = new Counter({
    name: "envoy_backends_tokens_total",
    help: "Tokens, as replies state them.",
    labelNames: ["backend", "model", "type"],
    registers: [registry],
  });
  const uncounted = new Counter({
    name: "envoy_backends_uncounted_replies_total",
    help: "Successful JSON and event-stream replies whose tokens were not stated, or could not be read.",
    labelNames: ["backend"],
    registers: [registry],
  });
  const modelLabels = new Map<string, { labelOf: (model: string) => string; used: Set<string> }>();

  function record(backend: string, usage: Usage | undefined): void {
    if (!usage) {
      uncounted.inc({ backend });
      return;
    }
    const labels = modelLabels.get(backend) ?? { labelOf: boundedLabels(), used: new Set() };
    modelLabels.set(backend, labels);
    const model = labels.labelOf(usage.model ?? "");
    labels.used.add(model);
    tokens.inc({ backend, model, type: "input" }, usage.input);
    tokens.inc({ backend, model, type: "output" }, usage.output);
  }

  function forget(backend: string): void {
    uncounted.remove({ backend });
    for (const model of modelLabels.get(backend)?.used ?? []) {
      for (const type of ["input", "output"]) tokens.remove({ backend, model, type });
    }
    modelLabels.delete(backend);
  }

  function count(backend: string, headers: HttpHeaders): ReplyCounter | undefined {
    const type = headerOf(headers, "content-type")?.toLowerCase() ?? "";
    const isEventStream = type.startsWith("text/event-stream");
    if (!headerOf(headers, ":status")?.startsWith("2") || !(isEventStream || type.includes("json"))) return undefined;
    const encoding = headerOf(headers, "content-encoding")?.toLowerCase() || "identity";
    const decompressor = DECODERS.get(encoding)?.create();
    if (!decompressor && encoding !== "identity") return void record(backend, undefined);
    return countReply(isEventStream, decompressor, (usage) => record(backend, usage));
  }

  return Object.assign(count, { forget });
}

function countReply(
  isEventStream: boolean,
  decompressor: Transform | undefined,
  record: (usage: Usage | undefined) => void,
): ReplyCounter {
  const reader = createUsageReader(isEventStream);
  let size = 0;
  const plain = {
    write(chunk: Uint8Array) {
      size += chunk.length;
      if (size <= MAX_REPLY_BYTES) reader.write(chunk);
      else decompressor?.destroy();
    },
    end: () => record(reader.end()),
  };
  if (!decompressor) return plain;
  // A reply that is cut or damaged still counts for what it has said so far.
  return decompressor
    .on("data", plain.write)
    .on("error", () => {})
    .on("close", plain.end);
}
