import { groupOf, type Resource } from "../../schemas/resource.js";
import { groupBy } from "../../translators/group-by.js";

/** An object, and the file that it came from. */
export interface Filed {
  object: Resource;
  file: string;
}

/** Some objects, and the objects that they see: of a repeated name, the last is theirs. */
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
  const below = groupBy(all, ({ file }) => ["", ...prefixesOf(file)]);
  // A fleet has hundreds of overlays with the same names, so a view takes only one of each name from each folder.
  const distinct = new Map([...below].map(([prefix, objects]) => [prefix, lastOfEachName(objects)]));
  const viewOf = (root: string) => ["", ...prefixesOf(root)].flatMap((prefix) => distinct.get(prefix) ?? []);
  return [...byRoot].map(([root, members]) => ({ members, view: () => viewOf(root) }));
}

function lastOfEachName<T extends Filed>(all: readonly T[]): T[] {
  return [...new Map(all.map((one) => [nameOf(one.object), one])).values()];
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
