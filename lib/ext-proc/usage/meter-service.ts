import type { Registry } from "prom-client";
import { PROVIDERS } from "../../../translators/plugins/backend/ai/providers/registry.js";
import {
  Attribute,
  METER_BODY_LIMIT_METADATA,
  METER_METADATA,
  METER_NAMESPACE,
  type MeterStream,
} from "../../../translators/plugins/llm/wire.js";
import type { Logger } from "../../runtime/logger.js";
import type { Budgets } from "../budgets/budgets.js";
import { createBodyBudget, gaugeBudget } from "../protocol/body-budget.js";
import { attributeOf, type Exchange, type ExchangeService } from "../protocol/exchange.js";
import { Account } from "./account.js";
import type { LlmRequest } from "./llm-request.js";
import { type MeterContext, MeterExchange } from "./meter-exchange.js";
import type { QueueStays } from "./queue-stays.js";
import { isFree, modelOf, operationOf } from "./request-reader.js";
import type { UsageMetrics } from "./usage-metrics.js";

/** How LLM requests are accounted for. */
export interface UsageOptions {
  /** Is given the account of each request that is counted, logged or under a budget, when that request has ended. */
  onLlmRequest?(request: LlmRequest): void;
  /** The clusters, as the label `backend` names them, whose servers refuse `stream_options`. The gateway never adds it. */
  withoutStreamUsage?: readonly string[];
}

interface MeterParts {
  logger: Logger;
  registry: Registry;
  metrics: UsageMetrics;
  budgets: Budgets;
  stays: QueueStays;
  maxBufferedBytes: number;
}

const TELEMETRY_NAMES = new Map(PROVIDERS.map(({ name, telemetryName }) => [name as string, telemetryName]));

/**
 * The series of a backend that the settings lack go once it has been idle this long. It may be one that they never list,
 * such as a Service, or a deleted one that Envoy sent a request to before it heard of that.
 */
const UNLISTED_IDLE_MS = 60 * 60 * 1000;
const SWEEP_INTERVAL_MS = 10 * 60 * 1000;

/** The part of the processor that keeps an account of each LLM request. */
export function createMeterService(options: UsageOptions, parts: MeterParts): ExchangeService {
  const { logger, registry, metrics, budgets, stays } = parts;
  const bodies = createBodyBudget(parts.maxBufferedBytes);
  const help = "Bytes of the bodies of metered requests that count against maxBufferedBytes.";
  gaugeBudget(bodies, "meter", help, registry);
  let [listed, aiBackends, providers] = [new Set<string>(), new Set<string>(), new Map<string | undefined, string>()];
  const sweep = () => metrics.sweep((backend, idleMs) => !listed.has(backend) && idleMs > UNLISTED_IDLE_MS);
  const timer = setInterval(sweep, SWEEP_INTERVAL_MS).unref();

  const context: MeterContext = {
    metrics,
    budgets,
    bodies,
    stays,
    takesStreamOptions: (backend) => !options.withoutStreamUsage?.includes(backend),
    isAiBackend: (backend) => aiBackends.has(backend),
    isListed: (backend) => listed.has(backend),
    providerOf: (member) => providers.get(member),
    report(all, logs) {
      if (!(logs || options.onLlmRequest)) return;
      const request = Object.fromEntries(Object.entries(all).filter(([, value]) => value !== undefined)) as LlmRequest;
      if (logs) logger.info(request, "LLM request");
      try {
        options.onLlmRequest?.(request);
      } catch (error) {
        logger.error({ err: error }, "onLlmRequest threw");
      }
    },
  };

  return {
    open(metadata, signal) {
      const stream = metadata.get(METER_METADATA) as MeterStream | null;
      if (stream === null) return undefined;
      if (stream === "refusal") return reportRefusal(context);
      const settings = { logs: stream === "log", maxBodyBytes: Number(metadata.get(METER_BODY_LIMIT_METADATA)) };
      return new MeterExchange(context, settings, signal);
    },
    update({ providers: members, pools }) {
      const previous = listed;
      aiBackends = new Set(members.flatMap(({ cluster }) => cluster ?? []));
      listed = new Set([...aiBackends, ...pools.map(({ id }) => id)]);
      providers = new Map(members.map(({ name, api }) => [name, TELEMETRY_NAMES.get(api.provider) ?? api.provider]));
      const isRemoved = (backend: string) => previous.has(backend) && !listed.has(backend);
      if ([...previous].some(isRemoved)) metrics.sweep(isRemoved);
    },
    close: () => clearInterval(timer),
  };
}

/** Takes the head of a reply to a request that a guard refused before the meter. Envoy awaits no answer. */
function reportRefusal(context: MeterContext): Exchange {
  let finished = false;
  return {
    settled: true,
    get finished() {
      return finished;
    },
    handle(message) {
      const { request, metadataContext } = message;
      const text = (name: string) => String(attributeOf(message, name) ?? "");
      const pathname = text(Attribute.path).replace(/\/$/, "");
      const wasMetered = metadataContext?.filterMetadata[METER_NAMESPACE]?.admitted !== undefined;
      finished = true;
      if (request.case !== "responseHeaders" || wasMetered || isFree(text(Attribute.method), pathname)) return [];
      const facts = { requestId: text(Attribute.requestId), operation: operationOf(pathname), logs: true };
      const account = new Account(context, message, facts);
      account.requestModel = modelOf(pathname);
      account.answered(request.value, message);
      context.report({ ...account.summary().request, durationMs: undefined }, true);
      return [];
    },
  };
}
