import { type GroupKind, groupOf, qualifiedName, type Resource } from "../../schemas/resource.js";
import { partialScope } from "../../translators/check.js";
import type { ObjectReader } from "../../translators/resolve/scope.js";
import { groupBy } from "../../translators/sdk/collections.js";
import { withReplacements } from "../../translators/sdk/list-index.js";
import { kindName } from "../../translators/sdk/objects.js";
import { sharingResults } from "./shared-results.js";

/** An object, and the file that it came from. */
export interface Filed {
  object: Resource;
  file: string;
}

/** Some objects, and the scope that they are checked in: of a repeated name, it has the nearest. */
export interface Overlay<T> {
  members: T[];
  scope: ObjectReader;
}

/**
 * Groups objects by the overlay that they are in. A repository defines one name in several places, and a route in
 * `prod/` means the Gateway in `prod/`. An overlay is the widest folder, or the file, that has only one of the repeats.
 * `whole` is the scope of all the objects. Overlays share it, so that each costs only as much as its own objects.
 */
export function* overlaysOf<T extends Filed>(all: T[], whole: ObjectReader): Generator<Overlay<T>> {
  const isOneFile = all.every(({ file }) => file === all[0]?.file);
  const byName = isOneFile ? [] : [...groupBy(all, ({ object }) => [nameOf(object)]).values()];
  const repeated = byName.filter((definitions) => definitions.length > 1);
  const roots = new Set(repeated.flatMap(rootsOf));
  if (roots.size === 0) return yield { members: all, scope: whole };
  const repeatedBelow = groupBy(repeated.flat(), ({ file }) => prefixesOf(file));
  const enterOverlay = sharingResults(scopeOf(repeated.flat(), whole));
  const scopes = new Map<string, ObjectReader>();
  const enter = (outer: ObjectReader, prefix: string) => {
    const scope = scopes.get(prefix) ?? shadow(outer, repeatedBelow.get(prefix) ?? []);
    scopes.set(prefix, scope);
    return scope;
  };
  const byRoot = groupBy(all, ({ file }) => [prefixesOf(file).findLast((prefix) => roots.has(prefix)) ?? ""]);
  for (const [root, members] of byRoot) {
    yield { members, scope: enterOverlay(prefixesOf(root).reduce(enter, whole)) };
    scopes.delete(root);
  }
}

function scopeOf(definitions: readonly Filed[], { options }: ObjectReader): ObjectReader {
  return partialScope(
    definitions.map(({ object }) => object),
    [],
    options,
  );
}

/** The outer scope, with these definitions in place of its own. A list that has none of them is the outer one's array. */
function shadow(outer: ObjectReader, definitions: readonly Filed[]): ObjectReader {
  const inner = scopeOf(definitions, outer);
  const lists = new Map<string, readonly Resource[]>();
  return {
    ...outer,
    get: (kind, namespace, name) => inner.get(kind, namespace, name) ?? outer.get(kind, namespace, name),
    list<T extends Resource>(kind: GroupKind<T>, namespace?: string) {
      const all = outer.list(kind, namespace);
      if (inner.list(kind, namespace).length === 0) return all;
      const key = `${kindName(kind)}/${namespace ?? "*"}`;
      if (!lists.has(key)) {
        const replacements = inner.list(kind, namespace).map((object) => [placeOf(object, all), object] as const);
        lists.set(key, withReplacements(all, new Map(replacements)));
      }
      return lists.get(key) as readonly T[];
    },
  };
}

/** The place of an object's name in a list that has it, and that is in order of name. */
function placeOf({ metadata }: Resource, list: readonly Resource[]): number {
  const name = qualifiedName(metadata);
  let [low, high] = [0, list.length - 1];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (qualifiedName((list[middle] as Resource).metadata) < name) low = middle + 1;
    else high = middle;
  }
  return low;
}

function nameOf({ apiVersion, kind, metadata }: Resource): string {
  return `${groupOf(apiVersion)} ${kind} ${qualifiedName(metadata)}`;
}

function rootsOf(repeats: readonly Filed[]): string[] {
  const files = [...new Set(repeats.map(({ file }) => file))];
  const below = groupBy(files, prefixesOf);
  return files.length < 2
    ? []
    : files.flatMap((file) => prefixesOf(file).find((prefix) => below.get(prefix)?.length === 1) ?? []);
}

/** For `a/b.yaml`, these are `a/` and `a/b.yaml`. */
export function prefixesOf(file: string): string[] {
  return [...Array.from(file.matchAll(/\//g), ({ index }) => file.slice(0, index + 1)), file];
}
