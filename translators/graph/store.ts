import { computed, type ReadonlySignal, type Signal, signal } from "@preact/signals-core";
import type { Admission } from "../../schemas/admission/admit.js";
import { type GroupKind, groupOf, type Resource } from "../../schemas/resource.js";
import type { ResolvedOptions } from "../options.js";
import { compareText } from "../order.js";
import { kindName, type Scope } from "../scope.js";
import { admitEntry, type Entry, mergeEntries } from "./entry.js";

/** The place of one object, for as long as it exists. */
export type Slot<T extends Resource = Resource> = ReadonlySignal<Entry<T>>;

interface OwnSlot {
  signal: Signal<Entry>;
  /** More than one if the input repeats the name. */
  entries: Entry[];
}

/** The objects of one kind, in one namespace or in all. */
class Bucket {
  readonly slots = new Map<string, OwnSlot>();
  /** Changes whenever an object comes or goes. */
  readonly membership = signal({});
  readonly sorted = computed(() => {
    this.membership.value;
    return [...this.slots].sort(([a], [b]) => compareText(a, b)).map(([, slot]) => slot.signal);
  });
  readonly objects = computed(() => this.sorted.value.flatMap((slot) => slot.value.object ?? []));
}

/**
 * The admitted objects, as signals. A computed value that reads from the store runs again only when what it read has
 * changed, which is all that makes translation incremental.
 */
export class Store implements Scope {
  readonly #entries = new Map<unknown, Entry>();
  readonly #buckets = new Map<string, Bucket>();
  readonly #faulty = new Set<OwnSlot>();
  /** Input with no name. It has no slot, and nothing can refer to it. */
  readonly #nameless = new Set<Entry>();

  constructor(
    readonly options: ResolvedOptions,
    private readonly admission: Admission,
  ) {}

  /** Replaces the contents. An object that was there before, by identity, is taken to be unchanged. */
  update(objects: Iterable<unknown>): void {
    const given = new Set(objects);
    // Adding first lets a changed object keep its slot, and with it all that was computed from the old version.
    const added: Entry[] = [];
    for (const input of given) if (!this.#entries.has(input)) added.push(admitEntry(input, this.admission));
    const removed: Entry[] = [];
    for (const [input, entry] of this.#entries) if (!given.has(input)) removed.push(entry);
    for (const entry of added) this.#add(entry);
    for (const entry of removed) this.#remove(entry);
  }

  entryOf(input: unknown): Entry {
    return this.#entries.get(input) ?? admitEntry(input, this.admission);
  }

  slot<T extends Resource>(kind: GroupKind<T>, namespace: string, name: string): Slot<T> | undefined {
    const bucket = this.#bucket(kind, namespace);
    const slot = bucket.slots.get(slotKey({ namespace, name }));
    // The caller is run again when the object changes or goes, or, if there is none, when one may have come.
    (slot?.signal ?? bucket.membership).value;
    return slot?.signal as Slot<T> | undefined;
  }

  /** In order of namespace and name. */
  slots<T extends Resource>(kind: GroupKind<T>): readonly Slot<T>[] {
    return this.#bucket(kind).sorted.value as readonly Slot[] as readonly Slot<T>[];
  }

  get<T extends Resource>(kind: GroupKind<T>, namespace: string, name: string): T | undefined {
    return this.slot(kind, namespace, name)?.value.object;
  }

  has(kind: GroupKind, namespace: string, name: string): boolean {
    return this.slot(kind, namespace, name) !== undefined;
  }

  list<T extends Resource>(kind: GroupKind<T>, namespace?: string): readonly T[] {
    return this.#bucket(kind, namespace).objects.value as T[];
  }

  /** The entries that admission, or a repeated name, found fault with. */
  faultyEntries(): Entry[] {
    return [...this.#nameless, ...[...this.#faulty].map((slot) => slot.signal.peek())];
  }

  #add(entry: Entry): void {
    this.#entries.set(entry.input, entry);
    if (entry.id.name === "") return void this.#nameless.add(entry);
    const buckets = this.#bucketsOf(entry);
    const key = slotKey(entry.id);
    const existing = buckets[0].slots.get(key);
    const slot = existing ?? { signal: signal(entry), entries: [] };
    slot.entries.push(entry);
    this.#settle(slot);
    if (existing) return;
    for (const bucket of buckets) {
      bucket.slots.set(key, slot);
      bucket.membership.value = {};
    }
  }

  #remove(entry: Entry): void {
    this.#entries.delete(entry.input);
    this.#nameless.delete(entry);
    const buckets = this.#bucketsOf(entry);
    const key = slotKey(entry.id);
    const slot = buckets[0].slots.get(key);
    if (!slot) return;
    slot.entries = slot.entries.filter((other) => other !== entry);
    this.#settle(slot);
    if (slot.entries.length > 0) return;
    for (const bucket of buckets) {
      bucket.slots.delete(key);
      bucket.membership.value = {};
    }
  }

  #settle(slot: OwnSlot): void {
    // An emptied slot changes once more, so that its readers look the name up again.
    const entry = mergeEntries(slot.entries) ?? { id: slot.signal.peek().id, input: undefined, problems: [] };
    slot.signal.value = entry;
    if (entry.problems.length > 0) this.#faulty.add(slot);
    else this.#faulty.delete(slot);
  }

  #bucketsOf({ id }: Entry): [Bucket, Bucket] {
    const kind = { group: groupOf(id.apiVersion), kind: id.kind };
    return [this.#bucket(kind, id.namespace), this.#bucket(kind)];
  }

  #bucket(kind: GroupKind, namespace = "*"): Bucket {
    const key = `${kindName(kind)}/${namespace}`;
    const existing = this.#buckets.get(key);
    if (existing) return existing;
    const bucket = new Bucket();
    this.#buckets.set(key, bucket);
    return bucket;
  }
}

/** The space sorts before any character of a name, so keys sort by namespace and then by name. */
function slotKey({ namespace, name }: { namespace: string; name: string }): string {
  return `${namespace} ${name}`;
}
