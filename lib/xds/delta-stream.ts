import { setTimeout as sleep } from "node:timers/promises";
import { create } from "@bufbuild/protobuf";
import {
  type DeltaDiscoveryRequest,
  type DeltaDiscoveryResponse,
  DeltaDiscoveryResponseSchema,
} from "../../schemas/generated/proto/envoy/service/discovery/v3/discovery_pb.js";
import type { Logger } from "../runtime/logger.js";
import { objectsBehind, withoutDump } from "./rejections.js";
import { logLookups, lookupsIn, unresolvedOf, withoutWaiting } from "./slow-lookups.js";
import { RESOURCE_TYPES, type ResourceType, type Snapshot, typeUrlOf } from "./snapshot.js";
import { type ResourceChange, type SentResponse, Subscription } from "./subscription.js";

export interface DeltaStreamOptions {
  logger: Logger;
  clusterLingerMs: number;
  /** How long Envoy may take over clusters, beside a millisecond for each, before a name server counts as silent. */
  maxWarmingMs: number;
  /** How long routes then wait for the name servers that do answer. */
  lookupMs: number;
  adminSocket?: string;
  send(response: DeltaDiscoveryResponse): void;
}

/** The order in which a snapshot goes out. Each step waits for Envoy's answer to the one before. */
const STEPS = ["clusters", "listeners", "routes"] as const;

/**
 * One Envoy's ADS stream. Routes do not wait for their clusters, so a snapshot is rolled out in steps, and a newer one
 * waits its turn. Endpoints and secrets go out at once: Envoy withholds its answer while it waits for them.
 */
export class DeltaStream {
  readonly #subscriptions = new Map<ResourceType, Subscription>();
  /** The clusters that are no longer used, each with the timer that will remove it. */
  readonly #lingering = new Map<string, NodeJS.Timeout>();
  #latest: Snapshot | undefined;
  #rolling: Snapshot | undefined;
  /** The newest snapshot whose clusters Envoy has, and so the one from which it may get listeners and routes. */
  #routable: Snapshot | undefined;
  #step = 0;
  #nonce = 0;
  /** While this is above 0, listeners and routes are held back. */
  #holds = 0;
  #isServing = false;
  #isClosed = false;

  constructor(private readonly options: DeltaStreamOptions) {}

  /** Whether Envoy has answered for everything in the latest snapshot. */
  get isSynced(): boolean {
    const isAnswered = [...this.#subscriptions.values()].every(({ unanswered }) => unanswered.size === 0);
    const hasStarted = this.#subscriptions.has("listeners");
    return hasStarted && isAnswered && this.#rolling === this.#latest && this.#step === STEPS.length;
  }

  /** Whether Envoy has answered for its first listeners and their routes. */
  get isServing(): boolean {
    return this.#isServing;
  }

  publish(snapshot: Snapshot): void {
    this.#latest = snapshot;
    this.#advance();
    this.#sendWanted("endpoints");
    this.#sendWanted("secrets");
  }

  receive(request: DeltaDiscoveryRequest): void {
    const type = RESOURCE_TYPES.find((candidate) => typeUrlOf(candidate) === request.typeUrl);
    if (!type) return;
    const known = this.#subscriptions.get(type);
    if (known) known.update(request);
    else this.#subscriptions.set(type, new Subscription(type === "endpoints" ? holdingNothing(request) : request));
    if (known && request.responseNonce !== "") this.#answered(type, known, request);
    if (!known || request.resourceNamesSubscribe.length > 0) this.#sendWanted(type);
    const [listeners, routes] = [this.#subscriptions.get("listeners"), this.#subscriptions.get("routes")];
    this.#isServing ||= listeners?.isSettled === true && (routes?.isSettled ?? true);
    this.#advance();
  }

  close(): void {
    this.#isClosed = true;
    for (const timer of this.#lingering.values()) clearTimeout(timer);
    for (const { unanswered } of this.#subscriptions.values()) unanswered.clear();
  }

  #answered(type: ResourceType, subscription: Subscription, { responseNonce, errorDetail }: DeltaDiscoveryRequest) {
    const response = subscription.unanswered.get(responseNonce);
    subscription.unanswered.delete(responseNonce);
    if (!response || !errorDetail) return;
    const { changes, removed } = response;
    if (changes.length + removed.length > 1) return this.#sendInHalves(type, subscription, response);
    const [change] = changes;
    if (change && subscription.isCurrent(change)) subscription.rejected.add(change.resource.name);
    const about = { type, resource: change?.resource.name ?? removed[0], objects: change ? objectsBehind(change) : [] };
    const fields = { ...about, reason: withoutDump(errorDetail.message) };
    this.options.logger.error(fields, "Envoy rejected a resource, and keeps what it had");
  }

  /** One bad resource can make Envoy drop a whole response. Halving it gets the others through, and finds that one. */
  #sendInHalves(type: ResourceType, subscription: Subscription, response: SentResponse): void {
    const changes = response.changes.filter((change) => subscription.isCurrent(change));
    const removed = response.removed.filter((name) => !subscription.sent.has(name));
    const middle = changes.length >> 1;
    if (changes.length > 0 && removed.length > 0) this.#send(type, [], removed);
    for (const half of [changes.slice(0, middle), changes.slice(middle)])
      if (half.length > 0) this.#send(type, half, []);
  }

  #advance(): void {
    // Envoy asks for clusters first. Until it has, there is nothing that a step could wait for.
    while (this.#latest && this.#holds === 0 && this.#subscriptions.has("clusters")) {
      const type = STEPS[this.#step];
      if (this.#rolling && type) {
        if (this.#subscriptions.get(type)?.isAwaited) return;
        if (type === "clusters") this.#routable = this.#rolling;
        this.#step++;
      } else if (this.#rolling !== this.#latest) {
        this.#rolling = this.#latest;
        this.#step = 0;
      } else return;
      const next = STEPS[this.#step];
      if (next) this.#sendWanted(next);
      else this.#retireClusters();
    }
  }

  #sendWanted(type: ResourceType): void {
    const subscription = this.#subscriptions.get(type);
    const resources = this.#resourcesOf(type);
    if (!subscription || !resources) return;
    const changes = subscription.takeChanges(resources);
    // A route table may be wanted by a listener that is still draining, and Envoy drops the others by itself.
    const removed = [...subscription.takeUnknown(), ...(type === "listeners" ? subscription.surplus(resources) : [])];
    if (changes.length > 0 || removed.length > 0 || subscription.isOwedResponse) this.#send(type, changes, removed);
    if (type !== "clusters") return;
    for (const name of this.#lingering.keys()) if (resources.has(name)) this.#lingering.delete(name);
  }

  #resourcesOf(type: ResourceType): Snapshot[ResourceType] | undefined {
    if (type === "clusters") return this.#rolling?.clusters;
    if (type === "listeners" || type === "routes") return this.#holds > 0 ? undefined : this.#routable?.[type];
    const [rolling, latest] = [this.#rolling?.[type], this.#latest?.[type]];
    return rolling && latest && rolling !== latest ? new Map([...rolling, ...latest]) : latest;
  }

  #send(type: ResourceType, changes: ResourceChange[], removedResources: string[], isOverdue = false): void {
    const subscription = this.#subscriptions.get(type);
    if (!subscription) return;
    const nonce = String(++this.#nonce);
    const response = { changes, removed: removedResources, isOverdue };
    subscription.unanswered.set(nonce, response);
    subscription.isOwedResponse = false;
    for (const name of removedResources) subscription.forget(name);
    const resources = changes.map(({ resource: { name, version, packed } }) => ({ name, version, resource: packed }));
    const typeUrl = typeUrlOf(type);
    this.options.send(create(DeltaDiscoveryResponseSchema, { typeUrl, nonce, resources, removedResources }));
    if (type !== "clusters" || isOverdue) return;
    const patienceMs = this.options.maxWarmingMs + changes.length;
    setTimeout(() => void this.#stopAwaiting(subscription, nonce, response), patienceMs).unref();
    if (changes.length === 0) return;
    // A changed cluster stays warming until it gets its endpoints again, even if they are the same.
    for (const { resource } of changes) this.#subscriptions.get("endpoints")?.forget(resource.name);
    this.#sendWanted("endpoints");
  }

  /** Logs the names that have no address, and lets a rollout or a starting Envoy go on without waiting for them. */
  async #stopAwaiting(clusters: Subscription, nonce: string, response: SentResponse): Promise<void> {
    // A starting Envoy answers for its clusters at once, but asks for listeners and routes only when all are warm.
    const isStarting = () => !this.#subscriptions.has("listeners") && !this.#subscriptions.has("routes");
    const isWarming = () => clusters.unanswered.has(nonce) || isStarting();
    const lookups = lookupsIn(response.changes.filter((change) => clusters.isCurrent(change)));
    const unresolved = lookups.length > 0 ? await unresolvedOf(lookups, this.options.adminSocket) : [];
    if (this.#isClosed) return;
    const slow = unresolved ?? (isWarming() ? lookups : []);
    if (slow.length > 0) logLookups(slow, this.options.logger);
    if (!isWarming()) return;
    response.isOverdue = true;
    // While a changed cluster warms, its last version serves with the addresses that it has, so that one may wait on.
    const fresh = slow
      .map(({ change }) => change)
      .filter((change) => (!change.before || isStarting()) && clusters.isCurrent(change));
    if (fresh.length > 0) await this.#replaceClusters(fresh.map(withoutWaiting));
    this.#advance();
  }

  /** Envoy looks up the names of a replaced cluster again, and would fail requests that came before the answers. */
  async #replaceClusters(changes: ResourceChange[]): Promise<void> {
    this.#holds++;
    this.#send("clusters", changes, [], true);
    await sleep(this.options.lookupMs, undefined, { ref: false });
    this.#holds--;
    for (const type of ["listeners", "routes"] as const) {
      if (this.#subscriptions.get(type)?.isOwed) this.#sendWanted(type);
    }
  }

  /** A request that has matched a route may wait in a filter before it reaches its cluster, so that stays a while. */
  #retireClusters(): void {
    const unused = this.#rolling && this.#subscriptions.get("clusters")?.surplus(this.#rolling.clusters);
    const names = unused?.filter((name) => !this.#lingering.has(name)) ?? [];
    if (names.length === 0) return;
    const timer = setTimeout(() => {
      const due = names.filter((name) => this.#lingering.get(name) === timer);
      for (const name of due) this.#lingering.delete(name);
      // After a NACK the old routes are still in force. The next rollout will try again.
      const isStale = this.#subscriptions.get("routes")?.rejected.size;
      if (due.length > 0 && !isStale) this.#send("clusters", [], due);
    }, this.options.clusterLingerMs).unref();
    for (const name of names) this.#lingering.set(name, timer);
  }
}

/** After a reconnection a changed cluster may have gone out already, and it waits for endpoints that Envoy has. */
function holdingNothing(request: DeltaDiscoveryRequest): DeltaDiscoveryRequest {
  return { ...request, initialResourceVersions: {} };
}
