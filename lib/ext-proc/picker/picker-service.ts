import type { Registry } from "prom-client";
import { ProcessingMode_BodySendMode as BodyMode } from "../../../schemas/generated/proto/envoy/extensions/filters/http/ext_proc/v3/processing_mode_pb.js";
import {
  FALLBACKS_METADATA,
  FORMATS_METADATA,
  POOL_METADATA,
  QUEUE_METADATA,
  SPILLS_METADATA,
} from "../../../translators/plugins/pool/picker-protocol.js";
import type { PoolSettings } from "../../../translators/sdk/processor-settings.js";
import type { Logger } from "../../runtime/logger.js";
import { type BodyBudget, createBodyBudget } from "../protocol/body-budget.js";
import { type Exchange, type ExchangeService, type Metadata, proceed, refuse } from "../protocol/exchange.js";
import type { QueueStays } from "../usage/queue-stays.js";
import type { TokenCounter } from "../usage/token-counter.js";
import { Answers, refusalOf } from "./answers.js";
import { createPickerMetrics } from "./picker-metrics.js";
import { Pool } from "./pool.js";
import { createPoolDirectory } from "./pool-directory.js";
import { PoolExchange } from "./pool-exchange.js";
import { createPoolReporter } from "./pool-reporter.js";
import { DEFAULT_SCHEDULER, SCHEDULERS, type SchedulerName } from "./schedulers/by-name.js";
import type { Scheduler } from "./schedulers/scheduler.js";
import { createScraper, type ScrapeOptions } from "./scraper.js";

/** How the processor serves pools. */
export interface PickerOptions {
  /** A built-in scheduler, or a function that creates a scheduler. It is called once for each pool. */
  scheduler?: SchedulerName | (() => Scheduler);
  scrape?: ScrapeOptions;
  /** The most bytes of pools' request bodies to have in memory at once. Past it the answer is 503. The default is 256 MiB. */
  maxBufferedBytes?: number;
  /** For a gateway that we did not configure: how many endpoints to list after the pick. The default is none. */
  fallbacks?: number;
  /** For a gateway that does not say how it sends bodies, such as an old Envoy. The default is `buffered`. */
  bodyMode?: "buffered" | "full-duplex";
  /** For a gateway that sends replies to the picker: counts their tokens. Off by default. */
  countTokens?: boolean;
  /** How long a pool is still served after an `update` removes it, while Envoy catches up. The default is 10 seconds. */
  poolGracePeriodMs?: number;
}

export const DEFAULT_MAX_BUFFERED_BYTES = 256 * 1024 * 1024;

/** The endpoint picker. It takes any stream, as other gateways do not mark theirs. */
export interface PickerService extends ExchangeService {
  open(metadata: Metadata): Exchange;
  /** For all the bodies of pools. */
  budget: BodyBudget;
  /** From now on holds no request in a queue, and decides those that wait as if their pool had none. */
  drain(): void;
}

export function createPickerService(
  options: PickerOptions,
  { logger, registry, tokens, stays }: { logger: Logger; registry: Registry; tokens: TokenCounter; stays: QueueStays },
): PickerService {
  checkNumbers(options);
  const createScheduler = schedulerFactory(options);
  const scraper = createScraper(options.scrape);
  const pools = createPoolDirectory(options.poolGracePeriodMs ?? 10_000, createPool, (id) => void metrics.forget(id));
  const budget = createBodyBudget(options.maxBufferedBytes ?? DEFAULT_MAX_BUFFERED_BYTES);
  const metrics = createPickerMetrics(registry, pools.byId, budget);
  const bodyMode = options.bodyMode === "full-duplex" ? BodyMode.FULL_DUPLEX_STREAMED : BodyMode.BUFFERED;
  const counter = options.countTokens ? tokens : undefined;
  const context = { logger, metrics, budget, bodyMode, tokens: counter, stays, isDraining: false };

  function createPool(settings: PoolSettings): Pool {
    return new Pool(settings, createScheduler(), scraper, createPoolReporter(settings.id, logger, metrics));
  }

  function withoutPool(spills: boolean): Exchange {
    let finished = false;
    return {
      handle({ request, protocolConfig }) {
        metrics.errors.inc({ pool: "", model: "", code: Answers.unknownPool.code });
        // Without a pick the request spills. In full duplex, the part of its body that is on its way here would be lost.
        finished = spills && protocolConfig?.requestBodyMode === BodyMode.BUFFERED;
        if (finished) return [proceed("requestHeaders")];
        return [refuse(refusalOf(Answers.unknownPool, request.case === "requestHeaders" ? request.value : undefined))];
      },
      get finished() {
        return finished;
      },
    };
  }

  return {
    open(metadata) {
      const pool = pools.find(metadata.get(POOL_METADATA));
      const fallbacks = Math.max(0, Math.trunc(Number(metadata.get(FALLBACKS_METADATA) ?? options.fallbacks)) || 0);
      const spills = metadata.has(SPILLS_METADATA);
      const [queue, formats] = [jsonIn(metadata, QUEUE_METADATA), jsonIn(metadata, FORMATS_METADATA)];
      return pool ? new PoolExchange(pool, { fallbacks, spills, queue, formats }, context) : withoutPool(spills);
    },
    budget,
    drain() {
      context.isDraining = true;
      for (const { queue } of pools.byId.values()) queue?.dismissAll("drained");
    },
    update: (settings) => pools.update(settings.pools),
    close: () => pools.close(),
  };
}

function jsonIn(metadata: Metadata, name: string) {
  const text = metadata.get(name);
  return text === null ? undefined : JSON.parse(text);
}

function checkNumbers({ maxBufferedBytes, fallbacks, poolGracePeriodMs, scrape }: PickerOptions): void {
  const { intervalMs, staleAfterMs } = scrape ?? {};
  const numbers = { maxBufferedBytes, fallbacks, poolGracePeriodMs, intervalMs, staleAfterMs };
  for (const [name, value] of Object.entries(numbers)) {
    if (value === undefined || (Number.isSafeInteger(value) && value >= 0)) continue;
    throw new RangeError(`${name} is ${value}; give a whole number that is not negative`);
  }
}

function schedulerFactory({ scheduler = DEFAULT_SCHEDULER }: PickerOptions): () => Scheduler {
  if (typeof scheduler === "function") return scheduler;
  if (Object.hasOwn(SCHEDULERS, scheduler)) return SCHEDULERS[scheduler];
  throw new RangeError(`"${scheduler}" is not a scheduler; use ${Object.keys(SCHEDULERS).join(" or ")}`);
}
