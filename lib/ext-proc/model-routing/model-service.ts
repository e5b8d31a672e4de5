import type { Registry } from "prom-client";
import { MODEL_STREAM_HEADER } from "../../../translators/emit/model-routing/wire.js";
import { createBodyBudget, gaugeBudget } from "../protocol/body-budget.js";
import type { ExchangeService } from "../protocol/exchange.js";
import { ModelExchange } from "./model-exchange.js";

/**
 * The part of the processor that reads the model for routes that match on it. It runs before any guard, so it has a
 * budget of its own: what a client without a key holds here is never missing for a request that was let in.
 */
export function createModelService(registry: Registry, maxBufferedBytes: number): ExchangeService {
  const budget = createBodyBudget(maxBufferedBytes);
  const help = "Bytes of the request bodies that wait for their model to be read, and count against maxBufferedBytes.";
  gaugeBudget(budget, "routing", help, registry);
  return {
    open(metadata, signal) {
      const limit = metadata.get(MODEL_STREAM_HEADER);
      return limit === null ? undefined : new ModelExchange(budget, Number(limit) || 0, signal);
    },
  };
}
