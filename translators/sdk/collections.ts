import type { Resource } from "../../schemas/resource.js";

/** The items by key, in their order. An item may have any number of keys. */
export function groupBy<T, Key>(items: Iterable<T>, keysOf: (item: T) => Iterable<Key>): Map<Key, T[]> {
  const groups = new Map<Key, T[]>();
  for (const item of items) {
    for (const key of keysOf(item)) {
      const group = groups.get(key);
      if (group) group.push(item);
      else groups.set(key, [item]);
    }
  }
  return groups;
}

/** Compares by code unit. `localeCompare` would make the output depend on the machine. */
export function compareText(a: string, b: string): number {
  return a < b ? -1 : a > b ? 1 : 0;
}

/** Kubernetes' rule for conflicts: the older object first, then by `namespace/name`. One with no time is newest. */
export function compareAge(
  { metadata: a }: Pick<Resource, "metadata">,
  { metadata: b }: Pick<Resource, "metadata">,
): number {
  return (
    compareText(a.creationTimestamp ?? "~", b.creationTimestamp ?? "~") ||
    (a.namespace === b.namespace ? compareText(a.name, b.name) : compareText(`${a.namespace}/`, `${b.namespace}/`))
  );
}

/** The items in order of their keys, keeping the first of each key. */
export function sortedUnique<T>(items: Iterable<T>, keyOf: (item: T) => string): T[] {
  const keyed = Array.from(items, (item) => ({ key: keyOf(item), item }));
  keyed.sort((a, b) => compareText(a.key, b.key));
  return keyed.filter(({ key }, index) => key !== keyed[index - 1]?.key).map(({ item }) => item);
}
