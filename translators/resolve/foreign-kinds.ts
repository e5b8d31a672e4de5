import { resemblesGroup } from "../../schemas/admission/near-miss.js";
import { editsBetween } from "../../schemas/admission/suggest.js";
import { Kinds } from "../../schemas/kinds.js";
import type { GroupKind } from "../../schemas/resource.js";
import { byKind, kindName } from "../sdk/objects.js";

/** Kinds by their `kindName`. */
type KindTable = ReadonlyMap<string, GroupKind>;

const BUNDLED: KindTable = byKind<GroupKind>(Object.values(Kinds));

/** Whether a kind is bundled, or among those that plugins have added. */
export function isKnownKind(reference: GroupKind, added: KindTable): boolean {
  return BUNDLED.has(kindName(reference)) || added.has(kindName(reference));
}

/**
 * Whether a reference is to another project's kind, such as Envoy Gateway's Backend. A slip for a known kind is not,
 * and neither is a kind in a group without a dot, which no CRD can have.
 */
export function isForeignKind(reference: GroupKind, added = BUNDLED): boolean {
  const { group, kind } = reference;
  if (!group.includes(".") || isKnownKind(reference, added)) return false;
  const known = [...BUNDLED.values(), ...added.values()];
  const isKnownGroup = known.some((one) => one.group === group);
  return !known.some((one) => resemblesKind(kind, one.kind) && (isKnownGroup || resemblesGroup(group, one.group)));
}

/** Two letters that have changed places are two edits. */
function resemblesKind(kind: string, known: string): boolean {
  return editsBetween(kind.toLowerCase(), known.toLowerCase()) <= (kind.length === known.length ? 2 : 1);
}
