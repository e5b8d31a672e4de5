import type { Registry } from "prom-client";
import { ProcessingMode_BodySendMode as BodyMode } from "../../schemas/generated/proto/envoy/extensions/filters/http/ext_proc/v3/processing_mode_pb.js";
import { FALLBACKS_METADATA, POOL_METADATA } from "../../translators/pool/picker-protocol.js";
import type { PoolSettings } from "../../translators/pool/pool-settings.js";
import { type Exchange, type ExchangeService, refuse } from "../ext-proc/exchange.js";
import type { Logger } from "../logger.js";
import type { TokenCounter } from "../tokens/token-counter.js";
import { Answers } from "./answers.js";
import { createBodyBudget } from "./body-budget.js";
import { createPickerMetrics } from "./picker-metrics.js";
import { Pool } from "./pool.js";
import { PoolExchange } from "./pool-exchange.js";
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
}

/** The endpoint picker. It takes any stream, as other gateways do not mark theirs. */
export interface PickerService extends ExchangeService {
  open(metadata: Headers): Exchange;
}

export function createPickerService(
  options: PickerOptions,
  { logger, registry, tokens }: { logger: Logger; registry: Registry; tokens: TokenCounter },
): PickerService {
  const createScheduler = schedulerFactory(options);
  const scraper = createScraper(options.scrape);
  const pools = new Map<string, Pool>();
  const budget = createBodyBudget(options.maxBufferedBytes ?? 256 * 1024 * 1024);
  const metrics = createPickerMetrics(registry, pools, budget);
  const bodyMode = options.bodyMode === "full-duplex" ? BodyMode.FULL_DUPLEX_STREAMED : BodyMode.BUFFERED;
  const context = { logger, metrics, budget, bodyMode, tokens: options.countTokens ? tokens : undefined };

  function add(settings: PoolSettings): void {
    const pool = settings.id;
    const onProblem = (endpoint: string, problem: string, isNew: boolean) => {
      metrics.scrapeErrors.inc({ pool });
      if (isNew) logger.warn({ pool, endpoint, problem }, "cannot read the metrics of a model server");
    };
    pools.set(pool, new Pool(settings, createScheduler(), scraper, onProblem));
  }

  function update(all: readonly PoolSettings[]): void {
    const ids = new Set(all.map(({ id }) => id));
    for (const [id, pool] of pools) {
      if (ids.has(id)) continue;
      pool.close();
      pools.delete(id);
      void metrics.forget(id);
    }
    for (const settings of all) {
      const pool = pools.get(settings.id);
      if (pool) pool.update(settings);
      else add(settings);
    }
  }

  /** A gateway that we did not configure names no pool, which leaves no doubt only if there is just one. */
  function find(id: string | null): Pool | undefined {
    if (id !== null) return pools.get(id);
    return pools.size === 1 ? pools.values().next().value : undefined;
  }

  const withoutPool: Exchange = {
    handle() {
      metrics.errors.inc({ pool: "", model: "", code: Answers.unknownPool.details });
      return [refuse(Answers.unknownPool)];
    },
  };

  return {
    open(metadata) {
      const pool = find(metadata.get(POOL_METADATA));
      const fallbacks = Math.max(0, Math.trunc(Number(metadata.get(FALLBACKS_METADATA) ?? options.fallbacks)) || 0);
      return pool ? new PoolExchange(pool, fallbacks, context) : withoutPool;
    },
    update: (settings) => update(settings.pools),
    close: () => update([]),
  };
}

function schedulerFactory({ scheduler = DEFAULT_SCHEDULER }: PickerOptions): () => Scheduler {
  if (typeof scheduler === "function") return scheduler;
  if (Object.hasOwn(SCHEDULERS, scheduler)) return SCHEDULERS[scheduler];
  throw new RangeError(`"${scheduler}" is not a scheduler; use ${Object.keys(SCHEDULERS).join(" or ")}`);
}
