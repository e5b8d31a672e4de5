import type { ProviderSettings } from "../../translators/backend/ai/provider-settings.js";
import { AI_STREAM_HEADER } from "../../translators/backend/ai/wire.js";
import type { ExchangeService } from "../ext-proc/exchange.js";
import type { Logger } from "../logger.js";
import { createAiExchange } from "./ai-exchange.js";
import { createMemberDirectory } from "./member-directory.js";
import { Rejection } from "./rejection.js";

export interface AiServiceOptions {
  logger: Logger;
  serveTokens?: boolean;
  providerGracePeriodMs?: number;
}

const DEFAULT_GRACE_PERIOD_MS = 5 * 60 * 1000;
/** The longest delay that `setTimeout` takes. It treats a longer one as 1 ms. */
const MAX_GRACE_PERIOD_MS = 2 ** 31 - 1;

/** The part of the processor that addresses each attempt at an AI Backend. It keeps no state between attempts. */
export function createAiService({
  logger,
  serveTokens = false,
  providerGracePeriodMs = DEFAULT_GRACE_PERIOD_MS,
}: AiServiceOptions): ExchangeService {
  if (!(providerGracePeriodMs >= 0 && providerGracePeriodMs <= MAX_GRACE_PERIOD_MS)) {
    throw new RangeError(`providerGracePeriodMs is ${providerGracePeriodMs}; give 0 to ${MAX_GRACE_PERIOD_MS}`);
  }
  const directory = createMemberDirectory(providerGracePeriodMs);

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

  return {
    open: (metadata) => (metadata.has(AI_STREAM_HEADER) ? createAiExchange(findMember) : undefined),
    update: ({ providers }) => directory.update(providers),
    close: () => directory.close(),
  };
}
