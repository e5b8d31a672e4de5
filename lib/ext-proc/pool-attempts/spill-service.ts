import type { JsonObject } from "@bufbuild/protobuf";
import { Counter, type Registry } from "prom-client";
import {
  DESTINATION,
  LB_NAMESPACE,
  NO_PICK,
  NO_REPLY,
  POD_STATUS,
  SPILL_CAUSES,
  SPILL_NOTICE_METADATA,
  type SpillCause,
  type SpillNotice,
} from "../../../translators/plugins/pool/picker-protocol.js";
import type { Logger } from "../../runtime/logger.js";
import type { ExchangeService } from "../protocol/exchange.js";

/** A pool that keeps spilling for one cause is logged this seldom. */
const QUIET_MS = 60_000;

/** The part of the processor that counts and logs the requests which pools send to their fallbacks. */
export function createSpillService(logger: Logger, registry: Registry): ExchangeService {
  const spills = new Counter({
    name: "envoy_backends_pool_spills_total",
    help: "Requests that a pool sent to its fallback.",
    labelNames: ["pool", "cause"],
    registers: [registry],
  });
  /** When each pool and cause was last logged, oldest first. */
  const loggedAt = new Map<string, number>();
  let current = new Set<string>();

  function report({ pool, fallback, skipsPicker }: SpillNotice, lb: JsonObject = {}): void {
    const cause = skipsPicker ? "no_pods" : causeOf(lb);
    // Envoy hears of a deleted pool after we do, and its last requests must not bring the series back.
    if (current.has(pool)) spills.inc({ pool, cause });
    const now = performance.now();
    for (const [key, time] of loggedAt) {
      if (now - time < QUIET_MS) break;
      loggedAt.delete(key);
    }
    const key = `${pool} ${cause}`;
    if (loggedAt.has(key)) return;
    loggedAt.set(key, now);
    const status = cause === "status" ? Number(lb[POD_STATUS]) : undefined;
    logger.warn({ pool, fallback, cause, status }, "a pool is sending requests to its fallback");
  }

  return {
    open(metadata) {
      const notice = metadata.get(SPILL_NOTICE_METADATA);
      if (notice === null) return undefined;
      let finished = false;
      return {
        handle({ metadataContext }) {
          finished = true;
          report(JSON.parse(notice), metadataContext?.filterMetadata[LB_NAMESPACE]);
          return [];
        },
        get finished() {
          return finished;
        },
      };
    },
    update({ spillingPools }) {
      const previous = current;
      current = new Set(spillingPools);
      for (const pool of previous) {
        if (!current.has(pool)) for (const cause of SPILL_CAUSES) spills.remove({ pool, cause });
      }
    },
  };
}

/** A picker may write anything here, so no value becomes a label as it is. */
function causeOf(lb: JsonObject): SpillCause {
  if (POD_STATUS in lb) return lb[POD_STATUS] === NO_REPLY ? "no_reply" : "status";
  if (lb[NO_PICK] === "full") return "full";
  // A pick that was not tried is of a Pod that Envoy does not know.
  return NO_PICK in lb || DESTINATION in lb ? "no_pods" : "no_picker";
}
