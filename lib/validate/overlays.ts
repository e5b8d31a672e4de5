import { groupOf, type Resource } from "../../schemas/resource.js";
import { groupBy } from "../../translators/group-by.js";

/** An object, and the file that it came from. */
export interface Filed {
  object: Resource;
  file: string;
}

/** Some objects, and all objects in the order in which they see them: of a repeated name, the last is theirs. */
export interface Overlay<T> {
  members: T[];
  view(): T[];
}

/**
 * Groups objects by the overlay that they are in. A repository defines one name in several places, and a route in
 * `prod/` means the Gateway in `prod/`. An overlay is the widest folder, or the file, that has only one of the repeats.
 */
export function overlaysOf<T extends Filed>(all: T[]): Overlay<T>[] {
  const roots = new Set<string>();
  if (all.some(({ file }) => file !== all[0]?.file)) {
    for (const repeats of groupBy(all, ({ object }) => [nameOf(object)]).values()) {
      if (repeats.length > 1) for (const root of rootsOf(repeats)) roots.add(root);
    }
  }
  if (roots.size === 0) return [{ members: all, view: () => all }];
  const byRoot = groupBy(all, ({ file }) => [prefixesOf(file).findLast((prefix) => roots.has(prefix)) ?? ""]);
  return [...byRoot].map(([root, members]) => ({ members, view: () => nearestLast(all, root) }));
}

function nameOf({ apiVersion, kind, metadata }: Resource): string {
  return `${groupOf(apiVersion)} ${kind} ${metadata.namespace} ${metadata.name}`;
}

function rootsOf(repeats: readonly Filed[]): string[] {
  const files = [...new Set(repeats.map(({ file }) => file))];
  const below = groupBy(files, prefixesOf);
  return files.length < 2
    ? []
    : files.flatMap((file) => prefixesOf(file).find((prefix) => below.get(prefix)?.length === 1) ?? []);
}

/** For `a/b.yaml`, these are `a/` and `a/b.yaml`. */
function prefixesOf(file: string): string[] {
  return [...Array.from(file.matchAll(/\//g), ({ index }) => file.slice(0, index + 1)), file];
}

function nearestLast<T extends Filed>(all: readonly T[], root: string): T[] {
  const prefixes = prefixesOf(root);
  const byNearness = groupBy(all, ({ file }) => [prefixes.findLastIndex((prefix) => file.startsWith(prefix))]);
  return [...byNearness].sort(([a], [b]) => a - b).flatMap(([, objects]) => objects);
}
