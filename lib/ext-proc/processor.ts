import type { ConnectRouter } from "@connectrpc/connect";
import { Registry } from "prom-client";
import type { ProcessorSettings } from "../../translators/sdk/processor-settings.js";
import { type Logger, silentLogger } from "../runtime/logger.js";
import { createAiService } from "./ai/ai-service.js";
import type { CloudOptions } from "./ai/credentials/cloud-credentials.js";
import { type BudgetOptions, createBudgets } from "./budgets/budgets.js";
import { createReplyService } from "./conversion/reply-service.js";
import { createModelService } from "./model-routing/model-service.js";
import { createPickerService, DEFAULT_MAX_BUFFERED_BYTES, type PickerOptions } from "./picker/picker-service.js";
import { createPodAttemptService } from "./pool-attempts/pod-attempt.js";
import { createSpillService } from "./pool-attempts/spill-service.js";
import { routesFor } from "./protocol/connect-service.js";
import type { Exchange, Metadata } from "./protocol/exchange.js";
import { createStreams } from "./protocol/streams.js";
import { createMeterService, type UsageOptions } from "./usage/meter-service.js";
import { QueueStays } from "./usage/queue-stays.js";
import { createTokenCounter } from "./usage/token-counter.js";
import { createUsageMetrics } from "./usage/usage-metrics.js";

/** The settings of `createProcessor`. All have defaults. */
export interface ProcessorOptions extends PickerOptions, CloudOptions, UsageOptions, BudgetOptions {
  /** By default nothing is logged. */
  logger?: Logger;
  /** Receives the processor's Prometheus metrics. One registry serves one processor. */
  registry?: Registry;
  /**
   * Serves AI Backends, which hands their tokens to whoever can reach the service. Set it only where that is Envoy
   * alone, as on a Unix socket in a private folder. Off by default.
   */
  serveTokens?: boolean;
  /** How long a member of an AI Backend is still served after an `update` replaces it. The default is 5 minutes. */
  providerGracePeriodMs?: number;
}

/** Envoy's ExternalProcessor service, for AI Backends and pools. */
export interface Processor {
  /** Adds the service to a Connect router. Its server needs `PROCESSOR_HTTP2_OPTIONS`. */
  routes(router: ConnectRouter): void;
  /** Takes the settings of a translation. Call it before you publish that translation's xDS. Load state is kept. */
  update(settings: ProcessorSettings): void;
  /** True from the first `update` until `drain` or `close`. */
  readonly ready: boolean;
  /**
   * Goes on answering, but from now on ends each stream as soon as its request has been sent on its way. Call it before
   * you stop the server: Envoy fails a request whose stream is cut, however far its reply has come.
   */
  drain(): void;
  /** Drains, and stops all background work. The last charges still go to a `budgetStore`, unless you end the process. */
  close(): void;
}

/** Creates the ext_proc service. It does nothing until `update` gives it settings. A bad option throws a RangeError. */
export function createProcessor(options: ProcessorOptions = {}): Processor {
  const { logger = silentLogger, registry = new Registry() } = options;
  const { maxBufferedBytes = DEFAULT_MAX_BUFFERED_BYTES } = options;
  const metrics = createUsageMetrics(registry);
  const tokens = createTokenCounter(metrics);
  const stays = new QueueStays();
  const picker = createPickerService(options, { logger, registry, tokens, stays });
  const budgets = createBudgets({ ...options, logger, registry });
  const others = [
    createAiService({ ...options, logger, registry, maxBufferedBytes }),
    createReplyService(),
    createModelService(registry, maxBufferedBytes),
    createMeterService(options, { logger, registry, metrics, budgets, stays, maxBufferedBytes }),
    createPodAttemptService(picker.budget, options.withoutStreamUsage),
    createSpillService(logger, registry),
  ];
  const services = [...others, picker];
  const streams = createStreams(open, logger, maxBufferedBytes / 2);
  let state: "new" | "ready" | "draining" | "closed" = "new";

  function open(metadata: Metadata, signal: () => AbortSignal): Exchange {
    for (const service of others) {
      const exchange = service.open(metadata, signal);
      if (exchange) return exchange;
    }
    return picker.open(metadata);
  }

  function drain() {
    if (state !== "closed") state = "draining";
    picker.drain();
    streams.drain();
  }

  return {
    routes: routesFor(streams),
    update(settings) {
      if (state === "closed") return;
      for (const service of services) service.update?.(settings);
      budgets.update(settings.budgetPolicies ?? []);
      if (state === "new") state = "ready";
    },
    get ready() {
      return state === "ready";
    },
    drain,
    close() {
      drain();
      state = "closed";
      for (const service of services) service.close?.();
      void budgets.close();
    },
  };
}
