import { isDeepStrictEqual } from "node:util";
import { apiVersionOf } from "../../schemas/admission/definition.js";
import { Kinds } from "../../schemas/kinds.js";
import { idOf, type Resource } from "../../schemas/resource.js";
import { pause, retryMs } from "./backoff.js";
import { type CachedObject, keyOf, type RawObject, toCachedObject } from "./cached-object.js";
import { causeOf, hasStatus, isBusy } from "./client.js";
import type { Connection } from "./connection.js";
import { collectionPath, type Served } from "./discovery.js";
import { type Collection, list, watch } from "./list-watch.js";
import type { WatchedKind } from "./watched-kinds.js";

/** A watch that ends sooner than this counts as a failure, or a server that ends each at once would be flooded. */
const HEALTHY_WATCH_MS = 1000;
const FORBIDDEN_RETRY_MS = 60_000;

/** Called for each object that was added, changed or deleted. `matters` is false if its trimmed form is as before. */
export type ChangeListener = (object: Resource, matters: boolean) => void;

/** A live copy of the objects of one kind, in one namespace or in all. It keeps what it has through any outage. */
export class Reflector {
  readonly entries = new Map<string, CachedObject>();
  /** Resolves after the first list. It rejects if we may not list, and outlasts any other failure. */
  readonly synced: Promise<void>;
  readonly #connection: Connection;
  readonly #kind: WatchedKind;
  readonly #namespace: string;
  readonly #listener: ChangeListener;
  #failures = 0;
  #isBroken = false;
  #wasForbidden = false;

  constructor(connection: Connection, kind: WatchedKind, namespace: string, listener: ChangeListener) {
    this.#connection = connection;
    this.#kind = kind;
    this.#namespace = namespace;
    this.#listener = listener;
    this.synced = new Promise((resolve, reject) => {
      void this.#run(resolve, reject).finally(() => reject(connection.signal.reason));
    });
  }

  /** Whether changes may be going unseen. */
  get isBroken(): boolean {
    return this.#isBroken;
  }

  async #run(onListed: () => void, onRefused: (error: unknown) => void): Promise<void> {
    const { discovery, signal } = this.#connection;
    let served = this.#locate();
    while (!signal.aborted) {
      try {
        if (served) {
          await this.#follow(served, onListed);
        } else {
          this.#replace([]);
          onListed();
          await discovery.refreshed();
          served = this.#locate();
        }
      } catch (error) {
        if (signal.aborted) return;
        if (this.#kind.optional && hasStatus(error, 403)) {
          await this.#goWithout(onListed);
          continue;
        }
        if (hasStatus(error, 401, 403)) onRefused(error);
        // Discovery alone never takes a kind away: a server that is starting lists no CRDs yet.
        if (hasStatus(error, 404)) {
          await discovery.refreshed().catch(() => {});
          served = this.#locate();
        } else {
          await this.#recover(error);
        }
      }
    }
  }

  async #goWithout(onListed: () => void): Promise<void> {
    const { logger, signal } = this.#connection;
    if (!this.#wasForbidden)
      logger.info({ kind: this.#kind.kind }, "may not watch an optional kind; going on without it");
    this.#wasForbidden = true;
    this.#replace([]);
    onListed();
    await pause(FORBIDDEN_RETRY_MS, signal);
  }

  #locate(): Served | undefined {
    const { group, kind, versions = [] } = this.#kind;
    const { discovery, namespaces } = this.#connection;
    // A kind's scope is unknown until its CRD exists. If it proves cluster-wide, the first namespace's reflector takes it.
    const isFirst = this.#namespace === (namespaces[0] ?? "");
    const served = discovery.versionsOf(group, kind).filter(({ namespaced }) => namespaced || isFirst);
    return (
      served.find(({ apiVersion }) => versions.some((each) => apiVersionOf(group, each) === apiVersion)) ?? served[0]
    );
  }

  /** Lists, then watches until a failure that calls for a new list. */
  async #follow(served: Served, onListed: () => void): Promise<void> {
    const { client } = this.#connection;
    const collection = this.#collection(served);
    const reduce = (raw: RawObject) => this.#reduce(raw, served);
    let { items, resourceVersion } = await list(client, collection, reduce, (error) => this.#recover(error));
    this.#replace(items.splice(0));
    onListed();
    for (;;) {
      const began = performance.now();
      let failure: unknown;
      try {
        for await (const { type, object } of watch(client, collection, resourceVersion, () => this.#setBroken(false))) {
          resourceVersion = object.metadata.resourceVersion;
          if (type === "DELETED") this.#delete(keyOf(idOf(reduce(object).object)));
          else if (type !== "BOOKMARK") this.#set(reduce(object));
        }
      } catch (error) {
        if (!canResumeAfter(error)) throw error;
        failure = error;
      } finally {
        if (performance.now() - began >= HEALTHY_WATCH_MS) this.#failures = 0;
      }
      if (failure) await this.#recover(failure);
      else if (performance.now() - began < HEALTHY_WATCH_MS) await this.#wait();
    }
  }

  #collection(served: Served): Collection {
    const { name, labelSelector } = this.#kind;
    return {
      path: collectionPath(served, this.#namespace),
      selectors: { labelSelector, fieldSelector: name && `metadata.name=${name}` },
      metadataOnly: isSecretKind(this.#kind),
    };
  }

  #reduce(raw: RawObject, served: Served): CachedObject {
    return toCachedObject(raw, served, this.#kind.trim?.bind(this.#kind));
  }

  async #recover(error: unknown): Promise<void> {
    const { logger, metrics } = this.#connection;
    const { kind } = this.#kind;
    if (!hasStatus(error, 410)) {
      metrics.watchErrors.inc({ kind });
      const level = this.#isBroken && !hasStatus(error, 401, 403) ? "debug" : "warn";
      logger[level]({ kind, cause: causeOf(error) }, "cannot watch; the last known objects stay in use");
    }
    this.#setBroken(true);
    await this.#wait(error);
  }

  #wait(error?: unknown): Promise<void> {
    return pause(retryMs(this.#failures++, error), this.#connection.signal);
  }

  #setBroken(isBroken: boolean): void {
    if (isBroken !== this.#isBroken) this.#connection.metrics.brokenWatches.inc(isBroken ? 1 : -1);
    this.#isBroken = isBroken;
  }

  #replace(entries: readonly CachedObject[]): void {
    const gone = new Set(this.entries.keys());
    for (const entry of entries) gone.delete(this.#set(entry));
    for (const key of gone) this.#delete(key);
    this.#setBroken(false);
  }

  #set(entry: CachedObject): string {
    const key = keyOf(idOf(entry.object));
    const old = this.entries.get(key);
    const isSame = old !== undefined && isDeepStrictEqual(old.object, entry.object);
    if (isSame && old.resourceVersion === entry.resourceVersion) return key;
    this.entries.set(key, isSame ? { ...entry, object: old.object } : entry);
    this.#listener(entry.object, !isSame);
    return key;
  }

  #delete(key: string): void {
    const old = this.entries.get(key);
    this.entries.delete(key);
    if (old) this.#listener(old.object, true);
  }
}

/**
 * A list would only add to a busy server's load. A 504 asks us to wait too, but it can mean that the server has never
 * had our version, as after etcd is restored from a backup, and then only a list helps.
 */
function canResumeAfter(error: unknown): boolean {
  return hasStatus(error, 503) || (isBusy(error) && !hasStatus(error, 504));
}

/** The reflectors that cover a kind in the connection's namespaces. */
export function reflect(connection: Connection, kind: WatchedKind, listener: ChangeListener): Reflector[] {
  const namespaces = connection.namespaces.length > 0 ? connection.namespaces : [""];
  return namespaces.map((namespace) => new Reflector(connection, kind, namespace, listener));
}

export function findEntry(reflectors: readonly Reflector[], key: string): CachedObject | undefined {
  return reflectors.find(({ entries }) => entries.has(key))?.entries.get(key);
}

export function isSecretKind({ group, kind }: WatchedKind): boolean {
  return group === Kinds.Secret.group && kind === Kinds.Secret.kind;
}
