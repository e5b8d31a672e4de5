import { Counter, type Registry } from "prom-client";
import type { ProviderSettings } from "../../../translators/sdk/processor-settings.js";
import type { Logger } from "../../runtime/logger.js";

const OUTCOMES = [
  "success",
  "client_error",
  "rate_limited",
  "failure",
  "no_reply",
  "no_credential",
  "skipped",
] as const;
export type AttemptOutcome = (typeof OUTCOMES)[number];

/** Envoy goes round a priority's members, so one that it has not picked in this many laps is not in the round. */
const LAPS = 20;
/** A request that went past a member found it missing, unless Envoy has picked that member this lately. */
const LATELY_MS = 10_000;
const WARNING_INTERVAL_MS = 60_000;

/** Tells the operator how the members of multipools fare. */
export interface AttemptLog {
  update(members: readonly ProviderSettings[]): void;
  /** Envoy has picked a member. This warns of the others that it should have picked first, or in turn. */
  picked(member: ProviderSettings, beside: readonly ProviderSettings[], tried: readonly string[]): void;
  /** An attempt has begun. Call the result when it ends; an outcome that `settle` gave meanwhile counts in its place. */
  begin(member: ProviderSettings, requestId: string): (outcome: AttemptOutcome) => void;
  /** The gateway itself has ended an attempt. With no outcome, it refused the request, which says nothing of the member. */
  settle(member: ProviderSettings, requestId: string, outcome?: AttemptOutcome): void;
}

interface Sightings {
  pickedAt: number;
  /** How often Envoy has picked another of its priority since. */
  missed: number;
  warnedAt: number;
}

export function createAttemptLog(logger: Logger, registry: Registry, now = () => performance.now()): AttemptLog {
  const attempts = new Counter({
    name: "envoy_backends_ai_attempts_total",
    help: "Attempts at the members of multipools, by how they ended.",
    labelNames: ["backend", "member", "outcome"],
    registers: [registry],
  });
  let current = new Map<string, ProviderSettings>();
  let sightings = new Map<string, Sightings>();
  const open = new Map<string, { isSettled: boolean }>();

  function count({ backend, name = "" }: ProviderSettings, outcome: AttemptOutcome): void {
    if (current.has(name)) attempts.inc({ backend, member: name, outcome });
  }

  function warnOfAbsence({ backend, name, authority }: ProviderSettings, seen: Sightings): void {
    if (now() - seen.warnedAt < WARNING_INTERVAL_MS) return;
    seen.warnedAt = now();
    const message = "Envoy sends a member nothing: its name does not resolve, or it was ejected for failing";
    logger.warn({ backend, member: name, host: authority }, message);
  }

  return {
    update(members) {
      const inMultipools = members.filter(({ failover }) => failover);
      const previous = current;
      current = new Map(inMultipools.map((member) => [member.name ?? "", member]));
      for (const [member, { backend }] of previous) {
        if (!current.has(member)) for (const outcome of OUTCOMES) attempts.remove({ backend, member, outcome });
      }
      const never = () => ({ pickedAt: Number.NEGATIVE_INFINITY, missed: 0, warnedAt: Number.NEGATIVE_INFINITY });
      sightings = new Map(inMultipools.map(({ id }) => [id, sightings.get(id) ?? never()]));
    },
    picked(member, beside, tried) {
      const priority = member.failover?.priority ?? 0;
      const peers = beside.filter(({ failover }) => failover?.priority === priority).length;
      for (const other of beside) {
        const seen = sightings.get(other.id);
        const rank = (other.failover?.priority ?? 0) - priority;
        if (!seen || rank > 0) continue;
        if (other === member) Object.assign(seen, { pickedAt: now(), missed: 0 });
        else if (
          rank === 0 ? ++seen.missed > LAPS * peers : now() - seen.pickedAt > LATELY_MS && !tried.includes(other.id)
        ) {
          warnOfAbsence(other, seen);
        }
      }
    },
    begin(member, requestId) {
      const [key, attempt] = [`${requestId} ${member.id}`, { isSettled: false }];
      open.set(key, attempt);
      return (outcome) => {
        if (open.get(key) === attempt) open.delete(key);
        if (!attempt.isSettled) count(member, outcome);
      };
    },
    settle(member, requestId, outcome) {
      const attempt = open.get(`${requestId} ${member.id}`);
      if (!attempt || attempt.isSettled) return;
      attempt.isSettled = true;
      if (outcome) count(member, outcome);
    },
  };
}
