import { type ReadonlySignal, signal } from "@preact/signals-core";
import type { Admission } from "../../schemas/admission/admit.js";
import { Kinds } from "../../schemas/kinds.js";
import type { GroupKind, Resource } from "../../schemas/resource.js";
import type { ObjectReader } from "../resolve/scope.js";
import { isKind, kindOf } from "../sdk/objects.js";
import type { ResolvedOptions } from "../sdk/options.js";
import { KindBuckets, type OwnSlot } from "./bucket.js";
import { admitEntry, type Entry, mergeEntries } from "./entry.js";
import { isBackendCrd } from "./input-admission.js";

/** The place of one object, for as long as it exists. */
export type Slot<T extends Resource = Resource> = ReadonlySignal<Entry<T>>;

/** Gets each entry that comes (1) or goes (-1), during the update. */
type Observer = (entry: Entry, change: 1 | -1) => void;

const NONE: readonly never[] = [];

/**
 * The admitted objects, as signals. A computed value that reads from the store runs again only when what it read has
 * changed, which is all that makes translation incremental.
 */
export class Store implements ObjectReader {
  readonly #entries = new Map<unknown, Entry>();
  /** By group and then by kind, which spares every read the joining of the two. */
  readonly #kinds = new Map<string, Map<string, KindBuckets>>();
  readonly #faulty = new Set<OwnSlot>();
  /** Input with no name. It has no slot, and nothing can refer to it. */
  readonly #nameless = new Set<Entry>();

  readonly #observers: Observer[] = [];

  /** The Backend CRDs of the input. */
  #crds: readonly unknown[] = [];
  #admission: Admission;

  constructor(
    readonly options: ResolvedOptions,
    private readonly admissionFor: (inputCrds: readonly unknown[]) => Admission,
    private readonly isRead: (kind: GroupKind) => boolean,
  ) {
    this.#admission = admissionFor([]);
  }

  /** Replaces the contents. An object that was there before, by identity, is taken to be unchanged. */
  update(objects: Iterable<unknown>): void {
    const given = new Set(objects);
    const added: unknown[] = [];
    for (const input of given) if (!this.#entries.has(input)) added.push(input);
    const removed: Entry[] = [];
    for (const [input, entry] of this.#entries) if (!given.has(input)) removed.push(entry);
    const crds = [...this.#crds.filter((crd) => given.has(crd)), ...added.filter(isBackendCrd)];
    if (crds.length !== this.#crds.length || crds.some((crd, index) => crd !== this.#crds[index])) this.#readmit(crds);
    // Adding first lets a changed object keep its slot, and with it all that was computed from the old version.
    for (const input of added) this.#add(admitEntry(input, this.#admission));
    for (const { input } of removed) this.#remove(this.entryOf(input));
  }

  observe(observer: Observer): void {
    this.#observers.push(observer);
  }

  #readmit(crds: readonly unknown[]): void {
    this.#crds = crds;
    this.#admission = this.admissionFor(crds);
    for (const entry of [...this.#entries.values()].filter(({ id }) => isKind(kindOf(id), Kinds.Backend))) {
      this.#remove(entry);
      this.#add(admitEntry(entry.input, this.#admission));
    }
  }

  entryOf(input: unknown): Entry {
    return this.#entries.get(input) ?? admitEntry(input, this.#admission);
  }

  slot<T extends Resource>(kind: GroupKind<T>, namespace: string, name: string): Slot<T> | undefined {
    const bucket = this.#buckets(kind).in(namespace);
    const slot = bucket?.get({ namespace, name });
    // The caller is run again when the object changes or goes, or, if there is none, when one may have come.
    if (slot) slot.signal.value;
    else bucket?.trackMembership();
    return slot?.signal as Slot<T> | undefined;
  }

  /** In order of namespace and name. */
  slots<T extends Resource>(kind: GroupKind<T>): readonly Slot<T>[] {
    return this.#buckets(kind).all.sorted.value as readonly Slot[] as readonly Slot<T>[];
  }

  get<T extends Resource>(kind: GroupKind<T>, namespace: string, name: string): T | undefined {
    return this.slot(kind, namespace, name)?.value.object;
  }

  has(kind: GroupKind, namespace: string, name: string): boolean {
    return this.slot(kind, namespace, name) !== undefined;
  }

  list<T extends Resource>(kind: GroupKind<T>, namespace?: string): readonly T[] {
    const buckets = this.#buckets(kind);
    const bucket = namespace === undefined ? buckets.all : buckets.in(namespace);
    return (bucket?.objects.value as T[] | undefined) ?? NONE;
  }

  refused(kind: GroupKind, namespace: string): readonly unknown[] {
    return this.#buckets(kind).in(namespace)?.refused.value ?? NONE;
  }

  /** The entries that admission, or a repeated name, found fault with. */
  faultyEntries(): Entry[] {
    return [...this.#nameless, ...[...this.#faulty].map((slot) => slot.signal.peek())];
  }

  #add(entry: Entry): void {
    this.#entries.set(entry.input, entry);
    if (entry.id.name === "") return void this.#nameless.add(entry);
    for (const observer of this.#observers) observer(entry, 1);
    const buckets = this.#buckets(kindOf(entry.id));
    const existing = buckets.all.get(entry.id);
    const slot = existing ?? { signal: signal(entry), entries: [] };
    slot.entries.push(entry);
    this.#settle(slot);
    if (!existing) buckets.set(entry.id, slot);
  }

  #remove(entry: Entry): void {
    this.#entries.delete(entry.input);
    if (this.#nameless.delete(entry)) return;
    for (const observer of this.#observers) observer(entry, -1);
    const buckets = this.#buckets(kindOf(entry.id));
    const slot = buckets.all.get(entry.id);
    if (!slot) return;
    slot.entries = slot.entries.filter((other) => other !== entry);
    this.#settle(slot);
    if (slot.entries.length === 0) buckets.delete(entry.id);
  }

  #settle(slot: OwnSlot): void {
    // An emptied slot changes once more, so that its readers look the name up again.
    const entry = mergeEntries(slot.entries) ?? { id: slot.signal.peek().id, input: undefined, problems: [] };
    slot.signal.value = entry;
    // A repository repeats names of all kinds for its clusters, and that matters only for the kinds that are read.
    const isIgnored = entry.rivals?.every(({ problems }) => problems.length === 0) && !this.isRead(kindOf(entry.id));
    if (entry.problems.length > 0 && !isIgnored) this.#faulty.add(slot);
    else this.#faulty.delete(slot);
  }

  #buckets({ group, kind }: GroupKind): KindBuckets {
    const existing = this.#kinds.get(group)?.get(kind);
    if (existing) return existing;
    const buckets = new KindBuckets();
    this.#kinds.set(group, (this.#kinds.get(group) ?? new Map()).set(kind, buckets));
    return buckets;
  }
}
