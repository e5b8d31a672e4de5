import { groupBy } from "./collections.js";

/** For a copy that `withReplacements` made: its original, and the places where the two differ. */
const copies = new WeakMap<readonly unknown[], { original: readonly unknown[]; replaced: ReadonlySet<number> }>();

/** A copy of a list with other items at some places. `indexBy` indexes only those, and has the rest from the original. */
export function withReplacements<T>(original: readonly T[], replacements: ReadonlyMap<number, T>): readonly T[] {
  const copy = original.slice();
  for (const [place, item] of replacements) copy[place] = item;
  copies.set(copy, { original, replaced: new Set(replacements.keys()) });
  return copy;
}

/** Finds the items of a list that have a key. Each list is indexed once, however many objects look in it. */
export function indexBy<T>(keysOf: (item: T) => Iterable<string>): (list: readonly T[], key: string) => readonly T[] {
  const indexOf = indexesBy(keysOf);
  return (list, key) => indexOf(list).items(key);
}

/** Like `indexBy`, for a caller that also counts the items of a key. */
export function indexesBy<T>(keysOf: (item: T) => Iterable<string>): (list: readonly T[]) => Index<T> {
  const indexes = new WeakMap<readonly T[], Index<T>>();
  function indexOf(list: readonly T[]): Index<T> {
    const known = indexes.get(list);
    if (known) return known;
    const index = new Index(list, keysOf, indexOf);
    indexes.set(list, index);
    return index;
  }
  return indexOf;
}

const NONE: readonly never[] = [];

/** The items of one list, by key. */
export class Index<T> {
  /** The places of each key. In a copy, only those that were replaced. */
  readonly #places: Map<string, number[]>;
  readonly #items = new Map<string, readonly T[]>();
  /** For a copy. `lost` has the keys of the original's items that were replaced. */
  readonly #original?: { index: Index<T>; replaced: ReadonlySet<number>; lost: Map<string, number[]> };

  constructor(
    private readonly list: readonly T[],
    keysOf: (item: T) => Iterable<string>,
    indexOf: (list: readonly T[]) => Index<T>,
  ) {
    const copy = copies.get(list);
    this.#places = groupBy(copy?.replaced ?? list.keys(), (place) => keysOf(list[place] as T));
    if (!copy) return;
    const original = copy.original as readonly T[];
    const lost = groupBy(copy.replaced, (place) => keysOf(original[place] as T));
    this.#original = { index: indexOf(original), replaced: copy.replaced, lost };
  }

  /** How many items have the key. The time does not grow with their number. */
  count(key: string): number {
    const own = this.#places.get(key)?.length ?? 0;
    if (!this.#original) return own;
    return own + this.#original.index.count(key) - (this.#original.lost.get(key)?.length ?? 0);
  }

  items(key: string): readonly T[] {
    if (!this.#differsAt(key)) return this.#original?.index.items(key) ?? NONE;
    const items = this.#items.get(key) ?? this.#placesOf(key).map((place) => this.list[place] as T);
    this.#items.set(key, items);
    return items;
  }

  #differsAt(key: string): boolean {
    return this.#places.has(key) || this.#original?.lost.has(key) === true;
  }

  #placesOf(key: string): readonly number[] {
    const own = this.#places.get(key) ?? NONE;
    if (!this.#original) return own;
    const { index, replaced } = this.#original;
    const inherited = index.#placesOf(key);
    if (!this.#differsAt(key)) return inherited;
    return [...inherited.filter((place) => !replaced.has(place)), ...own].sort((a, b) => a - b);
  }
}
