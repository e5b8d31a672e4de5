import { TOKENS_METADATA } from "../../translators/processor-settings.js";
import type { Exchange, ExchangeService } from "../ext-proc/exchange.js";
import type { ReplyCounter, TokenCounter } from "./token-counter.js";

/** Reads the copies of replies that Envoy sends under the option `countTokens`. Envoy expects no answers to them. */
export function createTokenService(count: TokenCounter): ExchangeService {
  return {
    open(metadata) {
      const backend = metadata.get(TOKENS_METADATA);
      return backend === null ? undefined : observeReply(backend, count);
    },
  };
}

function observeReply(backend: string, count: TokenCounter): Exchange {
  let reply: ReplyCounter | undefined;
  function close() {
    reply?.end();
    reply = undefined;
  }
  return {
    settled: true,
    handle({ request }) {
      if (request.case === "responseHeaders") reply = count(backend, request.value);
      if (request.case !== "responseBody") return [];
      reply?.write(request.value.body);
      if (request.value.endOfStream) close();
      return [];
    },
    close,
  };
}
