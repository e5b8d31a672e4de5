import { isDeepStrictEqual } from "node:util";
import { qualifiedName, type Resource } from "../../schemas/resource.js";
import { causeOf, hasStatus } from "./client.js";
import type { Connection } from "./connection.js";
import { type RawObject, toEntry } from "./entry.js";
import { inParallel } from "./in-parallel.js";

const SECRET = { apiVersion: "v1", kind: "Secret" };

/** Holds the Secrets in use and no others. The watch carries only metadata, so the rest never reach this process. */
export class UsedSecrets {
  readonly #connection: Connection;
  /** By `namespace/name`. One that does not exist is `undefined`. */
  readonly #held = new Map<string, Resource | undefined>();
  readonly #stale = new Set<string>();

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  objects(): Resource[] {
    return [...this.#held.values()].filter((secret) => secret !== undefined);
  }

  /** Notes that a Secret has changed in the cluster, and says whether it is in use. */
  invalidate({ metadata }: Resource): boolean {
    const key = qualifiedName(metadata);
    if (this.#held.has(key)) this.#stale.add(key);
    return this.#held.has(key);
  }

  /** Fetches those of `wanted` that are new, and all that have changed. Resolves with whether `objects` changed. */
  async load(wanted: readonly string[]): Promise<boolean> {
    for (const key of wanted.filter((each) => !this.#held.has(each))) {
      this.#held.set(key, undefined);
      this.#stale.add(key);
    }
    let changed = false;
    await inParallel([...this.#stale], async (key) => {
      // Cleared first, so that a change during the fetch is not lost.
      this.#stale.delete(key);
      const secret = await this.#fetch(key).catch((error) => {
        this.#stale.add(key);
        throw error;
      });
      if (isDeepStrictEqual(secret, this.#held.get(key))) return;
      this.#held.set(key, secret);
      changed = true;
    });
    return changed;
  }

  keepOnly(wanted: readonly string[]): void {
    const kept = new Set(wanted);
    for (const key of this.#held.keys()) {
      if (kept.has(key)) continue;
      this.#held.delete(key);
      this.#stale.delete(key);
    }
  }

  async #fetch(key: string): Promise<Resource | undefined> {
    const { client, namespaces, logger } = this.#connection;
    const [, namespace = "", name] = /^([-a-z0-9]+)\/([a-z0-9][-.a-z0-9]{0,252})$/.exec(key) ?? [];
    if (!name || (namespaces.length > 0 && !namespaces.includes(namespace))) return undefined;
    try {
      const raw = await client.find<RawObject>(`/api/v1/namespaces/${namespace}/secrets/${name}`);
      return raw && toEntry(raw, SECRET).object;
    } catch (error) {
      if (!hasStatus(error, 403)) throw error;
      // One Secret that we may not read must not hold up every other change. The next update asks again.
      logger.error({ secret: key, cause: causeOf(error) }, "cannot read a Secret; grant get on it");
      this.#stale.add(key);
      return this.#held.get(key);
    }
  }
}
