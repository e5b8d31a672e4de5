import type { HttpHeaders } from "../../../schemas/generated/proto/envoy/service/ext_proc/v3/external_processor_pb.js";
import type { ProviderSettings } from "../../../translators/sdk/processor-settings.js";
import { type Exchange, headerOf } from "../protocol/exchange.js";
import type { AttemptLog, AttemptOutcome } from "./attempt-log.js";
import type { Failover } from "./failover.js";
import { type MemberDirectory, memberIdOf, requestIdOf } from "./member-directory.js";

/** Follows one attempt in a multipool, to count it, and to rest its member if the reply asks. Envoy awaits no answer. */
export function createReplyExchange(directory: MemberDirectory, failover: Failover, log: AttemptLog): Exchange {
  let member: ProviderSettings | undefined;
  let end: ((outcome: AttemptOutcome) => void) | undefined;
  let outcome: AttemptOutcome | undefined;

  function onReply(headers: HttpHeaders): void {
    const status = Number(headerOf(headers, ":status"));
    outcome = outcomeOf(status, member?.failover?.statusCodes);
    // What a provider says to one client's token says nothing of another's.
    const mayRest = member?.failover && member.token.source !== "client" && (status === 429 || status >= 500);
    const restMs = mayRest ? requestedRest(headers) : 0;
    if (member && restMs > 0) failover.rest(member, restMs);
  }

  return {
    settled: true,
    handle(message) {
      const { request } = message;
      member ??= directory.get(memberIdOf(message));
      if (member && request.case === "requestHeaders") end = log.begin(member, requestIdOf(message));
      if (request.case === "responseHeaders") onReply(request.value);
      return [];
    },
    get finished() {
      return outcome !== undefined;
    },
    close: () => end?.(outcome ?? "no_reply"),
  };
}

function outcomeOf(status: number, statusCodes: readonly number[] = []): AttemptOutcome {
  if (status === 429) return "rate_limited";
  if (status >= 500 || statusCodes.includes(status)) return "failure";
  return status >= 400 ? "client_error" : "success";
}

/** In milliseconds. It is not above 0 if the reply asks for none, or cannot be understood. */
function requestedRest(headers: HttpHeaders): number {
  const milliseconds = Number(headerOf(headers, "retry-after-ms"));
  if (milliseconds > 0) return milliseconds;
  const text = headerOf(headers, "retry-after") ?? "";
  return Number.isNaN(Number(text)) ? Date.parse(text) - Date.now() : Number(text) * 1000;
}
