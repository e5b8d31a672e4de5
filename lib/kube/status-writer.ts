import { isDeepStrictEqual } from "node:util";
import type { Resource } from "../../schemas/resource.js";
import type { ObjectStatus } from "../../translators/translation.js";
import { type CachedObject, keyOf, type RawObject } from "./cached-object.js";
import { hasStatus } from "./client.js";
import type { Connection } from "./connection.js";
import { objectPath } from "./discovery.js";
import type { StandingOf } from "./gateway-standing.js";
import { type MergeContext, mergeStatus } from "./merge-status.js";
import { findEntry, type Reflector } from "./reflector.js";
import type { Write } from "./write-queue.js";

/** The versions of an object that are known to need no write for a status. */
interface Settled {
  status: object;
  resourceVersions: readonly string[];
}

/** Gives a function that lists the status writes which the watched objects still need. */
export function createStatusPlanner(
  { client, discovery, namespaces }: Connection,
  reflectors: readonly Reflector[],
  controllerName: string,
): (statuses: readonly ObjectStatus[], standingOf: StandingOf) => Write[] {
  // Without this we would write twice before the watch shows our write, and for ever where a CRD prunes a field.
  const settled = new WeakMap<Resource, Settled>();

  function isSettled({ object, resourceVersion }: CachedObject, status: object): boolean {
    const known = settled.get(object);
    return known?.resourceVersions.includes(resourceVersion) === true && isDeepStrictEqual(known.status, status);
  }

  async function write(wanted: ObjectStatus, { object, resourceVersion }: CachedObject, status: object): Promise<void> {
    try {
      // The version makes the write fail if another controller has added an entry that this one would erase.
      const { metadata } = await client.send<RawObject>({
        method: "PATCH",
        path: `${objectPath(discovery, wanted)}/status`,
        query: { fieldManager: "envoy-backends" },
        headers: { "content-type": "application/merge-patch+json" },
        body: { metadata: { resourceVersion }, status },
      });
      settled.set(object, { status: wanted.status, resourceVersions: [resourceVersion, metadata.resourceVersion] });
    } catch (error) {
      // The object has just been deleted.
      if (!hasStatus(error, 404)) throw error;
    }
  }

  function planOne(wanted: ObjectStatus, context: Omit<MergeContext, "namespace">): Write[] {
    const key = keyOf(wanted);
    const entry = findEntry(reflectors, key);
    if (!entry || isSettled(entry, wanted.status)) return [];
    const plain = JSON.parse(JSON.stringify(wanted.status));
    const status = mergeStatus(plain, entry.status, { ...context, namespace: wanted.namespace });
    if (!isDeepStrictEqual({ ...entry.status, ...status }, entry.status ?? {})) {
      const goal = [entry.object.metadata.uid, wanted.status];
      return [{ operation: "status", key, goal, run: () => write(wanted, entry, status) }];
    }
    settled.set(entry.object, { status: wanted.status, resourceVersions: [entry.resourceVersion] });
    return [];
  }

  return (statuses, standingOf) => {
    const now = new Date().toISOString().replace(/\.\d+/, "");
    const context = { controllerName, now, standingOf, sharesClasses: namespaces.length > 0 };
    return statuses.flatMap((wanted) => planOne(wanted, context));
  };
}
