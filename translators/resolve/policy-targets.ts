import { isObject, textAt, valueAt } from "../../schemas/admission/json.js";
import { Kinds } from "../../schemas/kinds.js";
import type { GroupKind } from "../../schemas/resource.js";
import { compareAge } from "../sdk/collections.js";
import { labelTexts, matchesSelector, withLabels } from "../sdk/label-selector.js";
import { indexesBy } from "../sdk/list-index.js";
import { isKind, kindName } from "../sdk/objects.js";
import type { PolicyResolver } from "../sdk/policy-plugin.js";
import type { AttachedPolicy, PolicyId, PolicyTarget, Scope } from "./scope.js";

/** One entry of a policy's `targetRefs` or `targetSelectors`. */
export interface TargetEntry {
  field: string;
  /** Absent if the policy leaves it out, which only one with no CRD can do. It then means any group. */
  group?: string;
  kind: string;
  namespace?: string;
  sectionName?: string;
  name?: string;
  matchLabels?: Record<string, string>;
}

const SPELLINGS = new Map([Kinds.Gateway, Kinds.HTTPRoute].map(({ kind }) => [kind.toLowerCase(), kind]));

/** Nothing about the shape is assumed: a slip in a guard's manifest must not free its targets of it. */
export function targetEntries(policy: unknown): TargetEntry[] {
  return ["targetRefs", "targetRef", "targetSelectors"].flatMap((list) => {
    const given = valueAt(policy, "spec", list);
    return [given].flat().flatMap((entry, index) => {
      if (!isObject(entry)) return [];
      const { group, matchLabels } = entry;
      const labels = Object.entries(isObject(matchLabels) ? matchLabels : {}).map(([key, value]) => [key, `${value}`]);
      const kind = textAt(entry, "kind");
      return {
        field: Array.isArray(given) ? `spec.${list}[${index}]` : `spec.${list}`,
        group: typeof group === "string" ? group : undefined,
        kind: SPELLINGS.get(kind.toLowerCase()) ?? kind,
        namespace: textAt(entry, "namespace") || undefined,
        sectionName: textAt(entry, "sectionName") || undefined,
        ...(list === "targetSelectors" ? { matchLabels: Object.fromEntries(labels) } : { name: `${entry.name}` }),
      };
    });
  });
}

/** Which of a plugin's kinds an entry means. */
export function targetKind({ group, kind }: TargetEntry, { attachesTo }: PolicyResolver): GroupKind | undefined {
  return attachesTo.find((candidate) => candidate.kind === kind && candidate.group === (group ?? candidate.group));
}

/** The objects of the policy's namespace that an entry reaches. One that is named need not exist. */
export function targetsOf(
  entry: TargetEntry,
  namespace: string,
  resolver: PolicyResolver,
  scope: Scope,
): PolicyTarget[] {
  const kind = targetKind(entry, resolver);
  if (!kind || (entry.namespace ?? namespace) !== namespace) return [];
  const { group } = kind;
  const found =
    entry.name === undefined
      ? withLabels(scope.list(kind, namespace), entry.matchLabels)
      : [scope.get(kind, namespace, entry.name) ?? { metadata: { namespace, name: entry.name } }];
  return found.map(({ metadata }) => ({ group, kind: entry.kind, metadata }));
}

/** The policies of one kind that name or select an object: those that admission refused, and then the oldest first. */
export function policiesOn(target: PolicyTarget, resolver: PolicyResolver, scope: Scope): AttachedPolicy[] {
  const { namespace } = target.metadata;
  const find = <T>(list: readonly T[]) => [
    ...new Set(keysReaching(target, list).flatMap((key) => byEntryKey(list).items(key) as T[])),
  ];
  const attached = (policy: unknown, fits: (entry: TargetEntry) => boolean) => {
    const id = { group: resolver.group, kind: resolver.kind, namespace, name: textAt(policy, "metadata", "name") };
    return targetEntries(policy)
      .filter((entry) => entry.kind === target.kind && selects(entry, target.metadata) && fits(entry))
      .map(({ sectionName }): AttachedPolicy => {
        const isGateway = isKind(target, Kinds.Gateway);
        const placed: PolicyId = isGateway ? { ...id, level: sectionName ? "listener" : "gateway" } : id;
        if (!resolver.atTarget || !(isGateway || isKind(target, Kinds.HTTPRoute))) return { id: placed, sectionName };
        const path = [target.kind, target.metadata.name, sectionName ?? []].flat().join("/");
        return { id: { ...placed, target: path }, sectionName };
      });
  };
  const isExact = (entry: TargetEntry) =>
    (entry.group ?? target.group) === target.group && (entry.namespace ?? namespace) === namespace;
  return [
    ...find(scope.refused(resolver, namespace)).flatMap((policy) => attached(policy, () => true)),
    ...find(scope.list(resolver, namespace))
      .sort(compareAge)
      .flatMap((policy) => attached(policy, isExact)),
  ];
}

export function policyKey(id: PolicyId): string {
  return `${kindName(id)}/${id.namespace}/${id.name}`;
}

function selects({ name, matchLabels }: TargetEntry, metadata: PolicyTarget["metadata"]): boolean {
  return name === undefined ? matchesSelector({ matchLabels }, metadata.labels) : name === metadata.name;
}

// An entry's key is its kind, and its name or its sorted labels. A selector is also listed under each beginning of its
// key, so that an object tries only those combinations of its labels that lead to some selector.

const UNFINISHED = "+";

const byEntryKey = indexesBy<unknown>((policy) => targetEntries(policy).flatMap(entryKeys));

function entryKeys({ kind, name, matchLabels }: TargetEntry): string[] {
  if (name !== undefined) return [`${kind}/${name}`];
  const parts = [kind, ...labelTexts(matchLabels).sort()];
  return parts.map((_, index) => parts.slice(0, index + 1).join(" ") + (index < parts.length - 1 ? UNFINISHED : ""));
}

/** The keys under which a list of policies has entries that reach the object. Objects with equal keys have equal policies. */
export function keysReaching({ kind, metadata }: PolicyTarget, policies: readonly unknown[]): string[] {
  if (policies.length === 0) return [];
  const index = byEntryKey(policies);
  const has = (key: string) => index.count(key) > 0;
  const found = [`${kind}/${metadata.name}`].filter(has);
  function extend(key: string, labels: readonly string[]): void {
    if (has(key)) found.push(key);
    if (!has(key + UNFINISHED)) return;
    for (const [at, label] of labels.entries()) extend(`${key} ${label}`, labels.slice(at + 1));
  }
  extend(kind, labelTexts(metadata.labels).sort());
  return found;
}

/** A key for each entry of a policy. Every object that the entry reaches has it among its `targetKeys`. */
export function policyTargetKeys(policy: unknown): string[] {
  return targetEntries(policy).map(({ kind, name, matchLabels }) =>
    name === undefined ? `${kind} ${labelTexts(matchLabels)[0] ?? ""}` : `${kind}/${name}`,
  );
}

export function targetKeys({ kind, metadata: { name, labels } }: PolicyTarget): string[] {
  return [`${kind}/${name}`, `${kind} `, ...labelTexts(labels).map((label) => `${kind} ${label}`)];
}
