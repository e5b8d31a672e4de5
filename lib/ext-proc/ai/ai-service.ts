import type { Registry } from "prom-client";
import {
  AI_CONNECTION_STREAM_HEADER,
  AI_REPLY_STREAM_HEADER,
  AI_STREAM_HEADER,
} from "../../../translators/plugins/backend/ai/wire.js";
import type { ProviderSettings } from "../../../translators/sdk/processor-settings.js";
import type { Logger } from "../../runtime/logger.js";
import { MAX_DELAY_MS } from "../../runtime/timers.js";
import { createBodyBudget, gaugeBudget } from "../protocol/body-budget.js";
import type { ExchangeService } from "../protocol/exchange.js";
import { AiExchange } from "./ai-exchange.js";
import { createAttemptLog } from "./attempt-log.js";
import { createAuthorizers } from "./authorizer.js";
import type { CloudOptions } from "./credentials/cloud-credentials.js";
import { createFailover } from "./failover.js";
import { createMemberDirectory } from "./member-directory.js";
import type { ServedMember } from "./member-request.js";
import { PassOver } from "./pass-over.js";
import { Rejection } from "./rejection.js";
import { createReplyExchange } from "./reply-exchange.js";

export interface AiServiceOptions extends CloudOptions {
  logger: Logger;
  registry: Registry;
  maxBufferedBytes: number;
  serveTokens?: boolean;
  providerGracePeriodMs?: number;
  withoutStreamUsage?: readonly string[];
}

const DEFAULT_GRACE_PERIOD_MS = 5 * 60 * 1000;

/** The part of the processor that addresses each attempt at an AI Backend. */
export function createAiService({
  logger,
  registry,
  maxBufferedBytes,
  serveTokens = false,
  providerGracePeriodMs = DEFAULT_GRACE_PERIOD_MS,
  tokenEndpoints,
  renewalTimeoutMs,
  withoutStreamUsage = [],
}: AiServiceOptions): ExchangeService {
  if (!(providerGracePeriodMs >= 0 && providerGracePeriodMs <= MAX_DELAY_MS)) {
    throw new RangeError(`providerGracePeriodMs is ${providerGracePeriodMs}; give 0 to ${MAX_DELAY_MS}`);
  }
  const authorizers = createAuthorizers({ logger, tokenEndpoints, renewalTimeoutMs });
  const directory = createMemberDirectory(providerGracePeriodMs);
  const failover = createFailover(logger);
  const log = createAttemptLog(logger, registry);
  const budget = createBodyBudget(maxBufferedBytes);
  const help = "Bytes of the request bodies of AI Backends that count against maxBufferedBytes.";
  gaugeBudget(budget, "ai", help, registry);

  function findMember(id: string): ProviderSettings {
    const member = directory.get(id);
    if (!member) {
      logger.warn({ provider: id }, "Envoy chose an unknown provider; give the processor its settings before Envoy");
      throw new Rejection("provider_unavailable", "The gateway's processor does not know this provider yet.");
    }
    if (member.token.source === "gateway" && !serveTokens) {
      logger.error({ backend: member.backend }, "the processor hands out no tokens; create it with serveTokens: true");
      throw new Rejection("provider_unavailable", "The gateway's processor is not set up to supply API keys.");
    }
    return member;
  }

  const context = { findMember, failover, log, budget, authorizers };
  return {
    open(metadata, signal) {
      if (metadata.has(AI_STREAM_HEADER)) return new AiExchange(context, signal);
      const look = metadata.get(AI_CONNECTION_STREAM_HEADER);
      if (look !== null) return new PassOver(Number(look));
      return metadata.has(AI_REPLY_STREAM_HEADER) ? createReplyExchange(directory, failover, log) : undefined;
    },
    update(settings) {
      const providers = settings.providers.map(
        (member): ServedMember =>
          withoutStreamUsage.includes(member.cluster ?? "") ? { ...member, refusesStreamOptions: true } : member,
      );
      authorizers.update(providers);
      directory.update(providers);
      failover.update(providers);
      log.update(providers);
    },
    close: () => directory.close(),
  };
}
