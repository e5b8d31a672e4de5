import { isDeepStrictEqual } from "node:util";
import { groupOf, idOf, qualifiedName, type Resource } from "../../schemas/resource.js";
import { gatewayOf } from "../../translators/gateway-api/address/gateway-service.js";
import { groupBy } from "../../translators/sdk/collections.js";
import { type CachedObject, keyOf, type RawObject, toCachedObject } from "./cached-object.js";
import { type ApiCall, causeOf, hasStatus } from "./client.js";
import type { Connection } from "./connection.js";
import { objectPath } from "./discovery.js";
import { APPLIED_SELECTOR, isOurs, isStampedBy, madeFor, ownerOf, stamp } from "./ownership.js";
import { findEntry, type Reflector, reflect } from "./reflector.js";
import type { Write } from "./write-queue.js";

/** Watched from the start, so that a picker is removed even if its pool changed while no controller ran. */
const PICKER_KINDS = [
  { apiVersion: "v1", kind: "ServiceAccount" },
  { apiVersion: "v1", kind: "Service" },
  { apiVersion: "rbac.authorization.k8s.io/v1", kind: "Role" },
  { apiVersion: "rbac.authorization.k8s.io/v1", kind: "RoleBinding" },
  { apiVersion: "apps/v1", kind: "Deployment" },
];

/** An apply ignores the version if it creates the object. So with one that no object has, it can only create. */
const MUST_NOT_EXIST = "1";

/** An object that someone else has under a name that we want. */
class NameTakenError extends Error {}

interface ApplyResult {
  isUntried?: true;
  refusal?: string;
}

/** Decides on the Services of Gateways, which have no owner that the garbage collector could go by. */
export interface ServiceJudge {
  /** Whether the watches show that a Service which is not wanted now never will be. */
  isObsolete(service: Resource): boolean;
  /** Whether the API server agrees. It is asked just before the Service is deleted. */
  confirm(service: Resource): Promise<boolean>;
}

/** Keeps the objects that a translation yields in the cluster, by server-side apply. */
export class Applier {
  readonly #connection: Connection;
  readonly #controllerName: string;
  readonly #onChange: () => void;
  readonly #watchedKinds = new Set<string>();
  readonly #reflectors: Reflector[] = [];
  /** What we last applied, and the server's answer. Only the server knows its defaults, so drift is a change from that. */
  readonly #applied = new Map<string, { wanted: Resource; result: Resource }>();
  /** By owner, how the last try went. */
  #outcomes = new Map<string, ApplyResult>();

  constructor(connection: Connection, controllerName: string, onChange: () => void) {
    this.#connection = connection;
    this.#controllerName = controllerName;
    this.#onChange = onChange;
  }

  /**
   * The writes that the cluster still needs. An owner's objects are one write: they go in order, or not at all. Those
   * of an owner that is leaving are not repaired, since that would undo the work of the garbage collector.
   */
  plan(objects: readonly Resource[], isLeaving: (owner: string) => boolean, judge: ServiceJudge): Write[] {
    for (const object of [...PICKER_KINDS, ...objects]) this.#watch(object);
    const wanted = new Set(objects.map((object) => keyOf(idOf(object))));
    for (const key of this.#applied.keys()) if (!wanted.has(key)) this.#applied.delete(key);
    const groups = [...groupBy(objects, ownerKey)];
    const due = groups.filter(([owner, group]) => !group.every((each) => this.#isInPlace(each)) && !isLeaving(owner));
    const earlier = this.#outcomes;
    this.#outcomes = new Map(groups.map(([owner]) => [owner, {}]));
    for (const [owner] of due) this.#outcomes.set(owner, earlier.get(owner) ?? { isUntried: true });
    const applies = due.map(([owner, group]): Write => {
      return { operation: "apply", key: `objects of ${owner}`, goal: group, run: () => this.#try(owner, group) };
    });
    const deletes = this.#reflectors
      .flatMap(({ entries }) => [...entries])
      .filter(([key, { object }]) => !wanted.has(key) && this.#isLeftOver(object, judge))
      .map(([key, entry]): Write => {
        return { operation: "delete", key, goal: [entry.object.metadata.uid], run: () => this.#delete(entry, judge) };
      });
    return [...applies, ...deletes];
  }

  /** Whether the last plan has a write for an owner's objects that has yet to run for the first time. */
  isUntried(owner: string): boolean {
    return this.#outcomes.get(owner)?.isUntried === true;
  }

  /** Why an owner's objects cannot be applied, while that is so. */
  refusalOf(owner: string): string | undefined {
    return this.#outcomes.get(owner)?.refusal;
  }

  #watch({ apiVersion, kind }: Pick<Resource, "apiVersion" | "kind">): void {
    const group = groupOf(apiVersion);
    if (this.#watchedKinds.has(`${group}/${kind}`)) return;
    this.#watchedKinds.add(`${group}/${kind}`);
    const versions = [apiVersion.slice(apiVersion.indexOf("/") + 1)];
    const watched = { group, kind, versions, labelSelector: APPLIED_SELECTOR };
    for (const reflector of reflect(this.#connection, watched, (_, matters) => matters && this.#onChange())) {
      // It logs a refusal itself, and keeps trying.
      reflector.synced.catch(() => {});
      this.#reflectors.push(reflector);
    }
  }

  #isInPlace(object: Resource, live = findEntry(this.#reflectors, keyOf(idOf(object)))): boolean {
    const last = this.#applied.get(keyOf(idOf(object)));
    if (!last || !live || !isDeepStrictEqual([last.wanted, last.result], [object, live.object])) return false;
    // Every pass asks again, and can then tell by identity.
    Object.assign(last, { wanted: object, result: live.object });
    return true;
  }

  /** One without an owner was orphaned on purpose, as by `kubectl delete --cascade=orphan`. */
  #isLeftOver(object: Resource, judge: ServiceJudge): boolean {
    if (!isStampedBy(object, this.#controllerName) || object.metadata.deletionTimestamp !== undefined) return false;
    return gatewayOf(object) ? judge.isObsolete(object) : ownerOf(object) !== undefined;
  }

  async #try(owner: string, group: readonly Resource[]): Promise<void> {
    let refusal = this.refusalOf(owner);
    try {
      await this.#applyGroup(group);
      refusal = undefined;
    } catch (error) {
      const isNew = isRefusal(error) && causeOf(error) !== refusal;
      if (isNew) refusal = causeOf(error);
      if (isNew && group[0]) await this.#report(group[0], causeOf(error));
      throw error;
    } finally {
      this.#outcomes.set(owner, { refusal });
      this.#onChange();
    }
  }

  async #applyGroup(group: readonly Resource[]): Promise<void> {
    // All are checked before any is written: a RoleBinding to someone else's Role would hand out that Role.
    const live = await allInOrder(group.map((object) => this.#fetchIfOurs(object)));
    for (const [index, object] of group.entries()) {
      const entry = live[index];
      if (!entry || !this.#isInPlace(object, entry)) await this.#apply(object, entry);
    }
  }

  async #fetchIfOurs(wanted: Resource): Promise<CachedObject | undefined> {
    const raw = await this.#connection.client.find<RawObject>(this.#pathOf(wanted));
    const live = raw && toCachedObject(raw, wanted);
    if (!live || isOurs(live.object, wanted, this.#controllerName)) return live;
    const name = `${wanted.kind} ${qualifiedName(wanted.metadata)}`;
    throw new NameTakenError(
      `${name} exists and is not ours, so it is left alone; delete it${gatewayOf(wanted) ? "" : " or rename the pool"}`,
    );
  }

  async #apply(wanted: Resource, live: CachedObject | undefined): Promise<void> {
    const stamped = stamp(wanted, this.#controllerName);
    const patch = (type: "apply-patch+yaml" | "merge-patch+json", resourceVersion: string) =>
      this.#connection.client.send<RawObject>({
        method: "PATCH",
        path: this.#pathOf(wanted),
        query: { fieldManager: "envoy-backends", force: type === "apply-patch+yaml" ? "true" : undefined },
        headers: { "content-type": `application/${type}` },
        body: { ...stamped, metadata: { ...stamped.metadata, resourceVersion } },
      });
    const result = await patch("apply-patch+yaml", live?.resourceVersion ?? MUST_NOT_EXIST).catch(async (error) => {
      if (!live || !hasStatus(error, 422)) throw error;
      // An apply merges lists, which can be invalid: an edited port would stay beside ours, with the same name.
      const { metadata } = await patch("merge-patch+json", live.resourceVersion);
      return patch("apply-patch+yaml", metadata.resourceVersion);
    });
    this.#applied.set(keyOf(idOf(wanted)), { wanted, result: toCachedObject(result, wanted).object });
  }

  /** The version makes it fail if the object has been orphaned or taken by another since we saw it. */
  async #delete({ object, resourceVersion }: CachedObject, judge: ServiceJudge): Promise<void> {
    if (gatewayOf(object) && !(await judge.confirm(object))) return;
    const body = { preconditions: { uid: object.metadata.uid, resourceVersion }, propagationPolicy: "Background" };
    await this.#connection.client.send({ method: "DELETE", path: this.#pathOf(object), body }).catch((error) => {
      if (!hasStatus(error, 404)) throw error;
    });
  }

  /** Puts an Event on the owner, whose author cannot read our log. */
  async #report(object: Resource, message: string): Promise<void> {
    const call = warningEvent(object, message, this.#controllerName);
    if (call) await this.#connection.client.send(call).catch(() => {});
  }

  #pathOf(object: Resource): string {
    return objectPath(this.#connection.discovery, idOf(object));
  }
}

function ownerKey(object: Resource): string[] {
  return [keyOf({ ...idOf(object), ...madeFor(object) })];
}

/** A failure that lasts until someone changes the cluster. */
function isRefusal(error: unknown): boolean {
  return error instanceof NameTakenError || hasStatus(error, 403, 422);
}

/** Rejects with the first failure in the list. The first in time would change a status's message from try to try. */
async function allInOrder<T>(promises: readonly Promise<T>[]): Promise<T[]> {
  return (await Promise.allSettled(promises)).map((result) => {
    if (result.status === "rejected") throw result.reason;
    return result.value;
  });
}

function warningEvent(object: Resource, message: string, component: string): ApiCall | undefined {
  const owner = madeFor(object);
  if (!owner?.namespace) return undefined;
  const { namespace } = owner;
  const now = new Date().toISOString();
  const body = {
    metadata: { generateName: "envoy-backends-" },
    involvedObject: { apiVersion: owner.apiVersion, kind: owner.kind, namespace, name: owner.name, uid: owner.uid },
    type: "Warning",
    reason: "ApplyFailed",
    message,
    source: { component },
    firstTimestamp: now,
    lastTimestamp: now,
    count: 1,
  };
  return { method: "POST", path: `/api/v1/namespaces/${namespace}/events`, body };
}
