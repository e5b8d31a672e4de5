import type { ProcessingRequest } from "../../../schemas/generated/proto/envoy/service/ext_proc/v3/external_processor_pb.js";
import { PROVIDER_ATTRIBUTE, REQUEST_ID_ATTRIBUTE } from "../../../translators/plugins/backend/ai/wire.js";
import type { ProviderSettings } from "../../../translators/sdk/processor-settings.js";
import { attributeOf } from "../protocol/exchange.js";

/** The members that the processor answers for. */
export interface MemberDirectory {
  get(id: string): ProviderSettings | undefined;
  /** Makes these the members. Those that it replaces stay for the grace period, as Envoy learns of a change later. */
  update(members: readonly ProviderSettings[]): void;
  /** Forgets the replaced members at once. */
  close(): void;
}

/** The id of the member that Envoy chose, from the first message of a stream. */
export function memberIdOf(message: ProcessingRequest): string {
  return String(attributeOf(message, PROVIDER_ATTRIBUTE) ?? "");
}

export function requestIdOf(message: ProcessingRequest): string {
  return String(attributeOf(message, REQUEST_ID_ATTRIBUTE) ?? "");
}

export function createMemberDirectory(gracePeriodMs: number): MemberDirectory {
  let current = new Map<string, ProviderSettings>();
  const replaced = new Map<string, { member: ProviderSettings; timer: NodeJS.Timeout }>();

  function forget(id: string) {
    clearTimeout(replaced.get(id)?.timer);
    replaced.delete(id);
  }

  return {
    get: (id) => current.get(id) ?? replaced.get(id)?.member,
    update(members) {
      const next = new Map(members.map((member) => [member.id, member]));
      for (const id of replaced.keys()) if (next.has(id)) forget(id);
      for (const [id, member] of current) {
        if (!next.has(id)) replaced.set(id, { member, timer: setTimeout(forget, gracePeriodMs, id).unref() });
      }
      current = next;
    },
    close() {
      for (const id of replaced.keys()) forget(id);
    },
  };
}
