import type { DeltaDiscoveryRequest } from "../../schemas/generated/proto/envoy/service/discovery/v3/discovery_pb.js";
import type { Versioned } from "./snapshot.js";

/** One resource of a response, and what Envoy had under its name before. */
export interface ResourceChange {
  resource: Versioned;
  before: Partial<Versioned> | undefined;
}

export interface SentResponse {
  changes: ResourceChange[];
  removed: string[];
  /** Set when a rollout is to wait for Envoy's answer no longer. */
  isOverdue?: boolean;
}

/** What one Envoy wants and has of one type. */
export class Subscription {
  /** The responses that Envoy has not answered yet, by nonce. */
  readonly unanswered = new Map<string, SentResponse>();
  /** What Envoy was last sent. Only the version is known of what it had before this stream. */
  readonly sent = new Map<string, Partial<Versioned>>();
  /** The resources whose latest version Envoy refused. It goes on using an older one. */
  readonly rejected = new Set<string>();
  /** Envoy waits for the first response even if there is nothing in it. */
  isOwedResponse = true;
  readonly #names = new Set<string>();
  /** Names that Envoy has asked for and heard nothing about. */
  readonly #asked = new Set<string>();

  constructor(first: DeltaDiscoveryRequest) {
    if (first.resourceNamesSubscribe.length === 0) this.#names.add("*");
    this.update(first);
    for (const [name, version] of Object.entries(first.initialResourceVersions)) this.sent.set(name, { version });
  }

  update({ resourceNamesSubscribe, resourceNamesUnsubscribe }: DeltaDiscoveryRequest): void {
    for (const name of resourceNamesUnsubscribe) {
      this.#names.delete(name);
      this.#asked.delete(name);
      this.forget(name);
    }
    for (const name of resourceNamesSubscribe) {
      this.#names.add(name);
      if (name !== "*") this.#asked.add(name);
      this.forget(name);
    }
  }

  get isAwaited(): boolean {
    return [...this.unanswered.values()].some(({ isOverdue }) => !isOverdue);
  }

  /** Whether Envoy has asked for something and heard nothing about it. */
  get isOwed(): boolean {
    return this.isOwedResponse || this.#asked.size > 0;
  }

  /** Whether Envoy has had all that it asked for, and has answered. */
  get isSettled(): boolean {
    return !this.isOwed && this.unanswered.size === 0;
  }

  /** Whether nothing newer has been sent under the name since. */
  isCurrent({ resource }: ResourceChange): boolean {
    return this.sent.get(resource.name)?.version === resource.version;
  }

  /** Makes the next response hold the resource, changed or not. */
  forget(name: string): void {
    this.sent.delete(name);
    this.rejected.delete(name);
  }

  /** The wanted resources that Envoy lacks. They count as sent from now on. */
  takeChanges(resources: ReadonlyMap<string, Versioned>): ResourceChange[] {
    const changes: ResourceChange[] = [];
    for (const name of this.#names.has("*") ? resources.keys() : this.#names) {
      const [resource, before] = [resources.get(name), this.sent.get(name)];
      if (!resource) continue;
      this.#asked.delete(name);
      if (resource.version === before?.version) continue;
      changes.push({ resource, before });
      this.sent.set(name, resource);
      this.rejected.delete(name);
    }
    return changes;
  }

  /** The names that Envoy has asked for and that do not exist. Each is given once. */
  takeUnknown(): string[] {
    const names = [...this.#asked];
    this.#asked.clear();
    return names;
  }

  /** What Envoy has that is not among the resources. */
  surplus(resources: ReadonlyMap<string, Versioned>): string[] {
    return [...this.sent.keys()].filter((name) => !resources.has(name));
  }
}
