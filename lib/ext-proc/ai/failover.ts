import type { ProcessingRequest } from "../../../schemas/generated/proto/envoy/service/ext_proc/v3/external_processor_pb.js";
import { PICK_COUNT_ATTRIBUTE } from "../../../translators/plugins/backend/ai/wire.js";
import { ATTEMPTS_NAMESPACE } from "../../../translators/plugins/llm/wire.js";
import { groupBy } from "../../../translators/sdk/collections.js";
import type { ProviderSettings } from "../../../translators/sdk/processor-settings.js";
import type { Logger } from "../../runtime/logger.js";
import { attributeOf } from "../protocol/exchange.js";
import { Rejection } from "./rejection.js";

/** A wrong or hostile `Retry-After` must not take a member away for long. */
const MAX_REST_MS = 60_000;

/** What has happened to one request so far. Envoy carries it from attempt to attempt. */
export interface Attempts {
  /** The ids of the members that were sent the request. */
  tried: string[];
  /** Whether no other member was left when the last one was sent it. */
  final: boolean;
  /** How many members Envoy has picked, with those that were passed over. */
  picks: number;
  /** Whether a member has the request's call. By default all do. */
  fits?(member: ProviderSettings): boolean;
}

/** Decides which of Envoy's picks in a multipool become attempts. */
export interface Failover {
  update(members: readonly ProviderSettings[]): void;
  /** All members of this one's Backend, if it has several. */
  membersBeside(member: ProviderSettings): readonly ProviderSettings[];
  /** False for a member that rests, lacks the call, has had this request, or is of a priority that has had all its attempts. */
  mayTry(member: ProviderSettings, attempts: Attempts): boolean;
  /** Whether any member of this one's Backend may still be tried. */
  anyLeft(member: ProviderSettings, attempts: Attempts): boolean;
  rest(member: ProviderSettings, milliseconds: number): void;
  /** The client's answer, should Envoy find no other member of this one's Backend. */
  giveUp(member: ProviderSettings, attempts: Attempts): Rejection;
}

export function attemptsOf(message: ProcessingRequest): Attempts {
  const { tried, final, sparePicks = 0 } = message.metadataContext?.filterMetadata[ATTEMPTS_NAMESPACE] ?? {};
  // A request that has spilled from a pool gets that many more picks than `maxPicks`.
  const picks = Number(attributeOf(message, PICK_COUNT_ATTRIBUTE)) - Number(sparePicks);
  return { tried: Array.isArray(tried) ? tried.map(String) : [], final: Boolean(final), picks };
}

export function createFailover(logger: Logger, now = () => performance.now()): Failover {
  /** A replaced member keeps the Backend that it was part of, as Envoy does until it catches up. */
  const backends = new WeakMap<ProviderSettings, ProviderSettings[]>();
  const restingUntil = new Map<string, number>();
  const membersBeside = (member: ProviderSettings) => backends.get(member) ?? [];
  const restLeft = ({ id }: ProviderSettings) => (restingUntil.get(id) ?? 0) - now();

  const isReady = (member: ProviderSettings, { fits }: Attempts) => restLeft(member) <= 0 && (fits?.(member) ?? true);

  function candidates(member: ProviderSettings, attempts: Attempts): ProviderSettings[] {
    const tried = new Set(attempts.tried);
    const all = membersBeside(member);
    const made = groupBy(
      all.filter(({ id }) => tried.has(id)),
      ({ failover }) => [failover?.priority],
    );
    return all.filter((each) => {
      const { priority, maxAttemptsPerPriority = 1 } = each.failover ?? {};
      return (
        !tried.has(each.id) && isReady(each, attempts) && (made.get(priority)?.length ?? 0) < maxAttemptsPerPriority
      );
    });
  }

  return {
    update(members) {
      const inMultipools = members.filter(({ failover }) => failover);
      for (const all of groupBy(inMultipools, ({ backend }) => [backend]).values()) {
        for (const member of all) backends.set(member, all);
      }
      for (const [id, until] of restingUntil) if (until <= now()) restingUntil.delete(id);
    },
    membersBeside,
    mayTry: (member, attempts) =>
      attempts.tried.length === 0 ? isReady(member, attempts) : candidates(member, attempts).includes(member),
    anyLeft: (member, attempts) => candidates(member, attempts).length > 0,
    rest(member, asked) {
      const restMs = Math.min(asked, MAX_REST_MS);
      const left = restLeft(member);
      if (left <= 0)
        logger.warn({ backend: member.backend, host: member.authority, restMs }, "a member asked for a rest");
      if (restMs > left) restingUntil.set(member.id, now() + restMs);
    },
    giveUp(member, { fits = () => true }) {
      const rests = membersBeside(member)
        .filter(fits)
        .map(restLeft)
        .filter((left) => left > 0);
      if (rests.length === 0) return new Rejection("no_member_left", "No provider is left to try.");
      const headers = { "retry-after": String(Math.ceil(Math.min(...rests) / 1000)) };
      return new Rejection("rate_limited", "The providers have asked the gateway to wait. Try again later.", headers);
    },
  };
}
