import type { Problem } from "../../schemas/diagnostic.js";
import type { Gateway, HTTPRoute } from "../../schemas/kinds.js";
import type { GroupKind, ObjectMeta, Resource } from "../../schemas/resource.js";
import type { ResolvedOptions } from "../sdk/options.js";
import type { AnyResolver, PolicyLevel, PolicyResolver } from "../sdk/policy-plugin.js";

/** The objects that resolving may read, in every namespace. */
export interface ObjectReader {
  readonly options: ResolvedOptions;
  /** Set when the objects may be only some of a cluster's, so that an absent one proves nothing. */
  readonly isPartial?: boolean;
  /** Set where some values are only stand-ins for what Flux or Kustomize will put there. */
  readonly doubts?: Doubts;

  /** An admitted object. */
  get<T extends Resource>(kind: GroupKind<T>, namespace: string, name: string): T | undefined;
  /** Whether the object is there, admitted or not. */
  has(kind: GroupKind, namespace: string, name: string): boolean;
  /** The admitted objects of one namespace or of all, in order. It is the same array until one of them changes. */
  list<T extends Resource>(kind: GroupKind<T>, namespace?: string): readonly T[];
  /** What was given for the objects of a namespace that are there but not admitted. */
  refused(kind: GroupKind, namespace: string): readonly unknown[];
  /** Set where no graph keeps results: it works out a key's value once. The value may depend only on the key and the objects. */
  readonly remember?: Remember;
}

/** Says what may be otherwise once the objects are rendered. */
export interface Doubts {
  isUnknown(object: Resource, path: readonly string[]): boolean;
  /** Whether a Gateway may yet take a route that it refuses for `reason`. `field` is that of the parentRef. */
  mayAttach(route: HTTPRoute, gateway: Gateway, field: string, reason: string): boolean;
  /** Whether a problem may be gone after rendering. */
  explains(object: Resource, problem: Problem): boolean;
}

/** The code of a problem that doubts explain. The objects that refer to its object inherit it, and it is never shown. */
export const UNRENDERED = "Unrendered";

export type Remember = <T>(key: string, compute: () => T) => T;

/** All that resolving may read. */
export interface Scope extends ObjectReader {
  /** The plugins, by `kindName`. */
  readonly resolvers: ReadonlyMap<string, AnyResolver>;
  readonly policies: PolicyLookup;
  readonly resolutions: Resolutions;
}

/** The scope of `validate`, which has no graph to keep results. */
export type CheckScope = Scope & { readonly remember: Remember };

/** An object that policies may target. */
export interface PolicyTarget extends Pick<GroupKind, "group" | "kind"> {
  metadata: Pick<ObjectMeta, "namespace" | "name" | "labels">;
}

/** Names one policy. */
export interface PolicyId extends Pick<GroupKind, "group" | "kind"> {
  namespace: string;
  name: string;
  /** Set where the policy is attached to a Gateway. */
  level?: PolicyLevel;
  /** Set for a plugin with `atTarget`, where the policy is attached to a Gateway or an HTTPRoute. */
  target?: string;
}

/** A policy, and the part of its target that it names. */
export interface AttachedPolicy {
  id: PolicyId;
  sectionName?: string;
}

/** An object that a reference has reached. */
export interface BackendId extends GroupKind {
  namespace: string;
  name: string;
  /** Only for a kind whose references select a port. */
  port?: number;
}

/** What other objects have resolved to. A translator answers from its graph, and `validate` works each answer out. */
export interface Resolutions {
  /** The first reason why an admitted object cannot be used. */
  faultOf(id: BackendId): Problem | undefined;
  /** The model of an object that has no fault. */
  modelOf(id: BackendId): unknown;
  /** The cluster of a backend that has no fault, where backends are emitted. */
  clusterOf(id: BackendId): string | undefined;
}

/** Which policies are attached to what. */
export interface PolicyLookup {
  /** By `kindName`. */
  readonly resolvers: ReadonlyMap<string, PolicyResolver>;
  /** What `attachedPolicies` gives. */
  attachedTo(target: PolicyTarget): readonly AttachedPolicy[];
}
