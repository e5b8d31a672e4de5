import { sortedUnique } from "../../translators/sdk/collections.js";
import type { Condition } from "../../translators/sdk/conditions.js";
import type { StandingOf } from "./gateway-standing.js";

/** The condition types that only we set on our objects. Any other type is another controller's, and stays. */
const OUR_TYPES = new Set([
  "Accepted",
  "ResolvedRefs",
  "Programmed",
  "Conflicted",
  "PartiallyInvalid",
  "OverlappingTLSConfig",
  "InsecureFrontendValidationMode",
]);

/** The lists that controllers share, and how long the APIs let them grow. */
const SHARED_LISTS = new Map([
  ["parents", 32],
  ["parent", 32],
  ["ancestors", 16],
]);

interface LiveCondition extends Omit<Condition, "status"> {
  status: string;
  lastTransitionTime?: string;
}

interface Conditioned {
  conditions?: LiveCondition[];
}

export interface ParentRef {
  group?: string;
  kind?: string;
  namespace?: string;
  name: string;
  sectionName?: string;
  port?: number;
}

interface ParentEntry extends Conditioned {
  parentRef?: ParentRef;
  ancestorRef?: ParentRef;
  controllerName?: string;
}

interface ListenerEntry extends Conditioned {
  name: string;
}

export interface MergeContext {
  controllerName: string;
  /** The namespace of the object, which is that of a parent that names none. */
  namespace: string;
  /** The time for conditions that have changed. */
  now: string;
  /** Tells our entries from those of another controller of our name, and from all others where an API has no names. */
  standingOf: StandingOf;
  /** Set if only some namespaces are watched, so that another installation may write the same GatewayClass's status. */
  sharesClasses?: boolean;
}

/** The fields of `status` to write so that `live` says what `wanted` does, with its times and others' entries kept. */
export function mergeStatus(wanted: object, live: object | undefined, context: MergeContext): Record<string, unknown> {
  const old = new Map(Object.entries(live ?? {}));
  const merged = Object.entries(wanted).flatMap(([field, value]) => {
    const before = old.get(field);
    const limit = SHARED_LISTS.get(field);
    if (field === "conditions") return [[field, mergeConditions(value, before ?? [], context.now)]];
    if (field === "listeners") return [[field, mergeListeners(value, before ?? [], context.now)]];
    if (field === "supportedFeatures" && context.sharesClasses) return [[field, addFeatures(value, before ?? [])]];
    if (limit === undefined) return [[field, value]];
    // An object that was never ours, and is not now, must not even get an empty list from us.
    return value.length === 0 && !before ? [] : [[field, mergeParents(value, before ?? [], limit, context)]];
  });
  return Object.fromEntries(merged);
}

/** Two installations with different flags would write for ever if each removed the features of the other. */
function addFeatures(wanted: { name: string }[], live: { name: string }[]): { name: string }[] {
  return sortedUnique([...wanted, ...live], ({ name }) => name);
}

function mergeConditions(wanted: LiveCondition[], live: LiveCondition[], now: string): LiveCondition[] {
  const real = live.filter((condition) => !isPlaceholder(condition));
  const stamped = wanted.map((condition) => {
    const before = real.find(({ type, status }) => type === condition.type && status === condition.status);
    return { ...condition, lastTransitionTime: before?.lastTransitionTime ?? now };
  });
  const isForeign = ({ type }: LiveCondition) => !OUR_TYPES.has(type) && wanted.every((ours) => ours.type !== type);
  return replaceInPlace(real, stamped, ({ type }) => type, isForeign);
}

/** What a CRD's default puts there before any controller has looked. */
function isPlaceholder({ reason, lastTransitionTime }: LiveCondition): boolean {
  return reason === "Pending" && lastTransitionTime === "1970-01-01T00:00:00Z";
}

function withConditions<T extends Conditioned>(entry: T, before: T | undefined, now: string): T {
  return { ...entry, conditions: mergeConditions(entry.conditions ?? [], before?.conditions ?? [], now) };
}

function mergeListeners(wanted: ListenerEntry[], live: ListenerEntry[], now: string): ListenerEntry[] {
  const before = new Map(live.map((entry) => [entry.name, entry]));
  return wanted.map((entry) => withConditions(entry, before.get(entry.name), now));
}

function mergeParents(wanted: ParentEntry[], live: ParentEntry[], limit: number, context: MergeContext): ParentEntry[] {
  const refOf = (entry: ParentEntry) => ({
    group: "gateway.networking.k8s.io",
    kind: "Gateway",
    namespace: context.namespace,
    name: "",
    ...(entry.parentRef ?? entry.ancestorRef),
  });
  const keyOf = (entry: ParentEntry) => {
    const { group, kind, namespace, name, sectionName, port } = refOf(entry);
    return [group, kind, namespace, name, sectionName, port].join("/");
  };
  const wantedKeys = new Set(wanted.map(keyOf));
  const isOurs = (entry: ParentEntry) => {
    const { controllerName = context.controllerName } = entry;
    if (controllerName !== context.controllerName) return false;
    if (wantedKeys.has(keyOf(entry))) return true;
    const { kind, namespace, name } = refOf(entry);
    const standing = kind === "Gateway" ? context.standingOf({ namespace, name }) : undefined;
    if (entry.controllerName !== undefined) return standing !== "sibling";
    // `Status` is the placeholder of the v1alpha2 pool. Nobody else would remove the entry of a Gateway that is gone.
    return kind === "Status" ? wanted.length > 0 : standing === "ours" || standing === "gone";
  };
  const before = new Map(live.filter(isOurs).map((entry) => [keyOf(entry), entry]));
  const room = limit - live.filter((entry) => !isOurs(entry)).length;
  const stamped = wanted.slice(0, room).map((entry) => withConditions(entry, before.get(keyOf(entry)), context.now));
  return replaceInPlace(live, stamped, keyOf, (entry) => !isOurs(entry));
}

/** Keeps the order of what is there. Two controllers that each put their entries first would write for ever. */
function replaceInPlace<T>(live: T[], ours: T[], keyOf: (item: T) => string, isForeign: (item: T) => boolean): T[] {
  const unplaced = new Map(ours.map((item) => [keyOf(item), item]));
  const placed = live.flatMap((item) => {
    if (isForeign(item)) return [item];
    const replacement = unplaced.get(keyOf(item));
    unplaced.delete(keyOf(item));
    return replacement ? [replacement] : [];
  });
  return [...placed, ...unplaced.values()];
}
