/** The parts of `metadata` that we read, as they are after admission. */
export interface ObjectMeta {
  name: string;
  /** Empty for a cluster-scoped object. */
  namespace: string;
  uid?: string;
  generation?: number;
  resourceVersion?: string;
  creationTimestamp?: string;
  deletionTimestamp?: string;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
}

/** A Kubernetes object that has passed admission, so that its defaults are filled in. */
export interface Resource {
  apiVersion: string;
  kind: string;
  metadata: ObjectMeta;
}

/** Names one object. */
export interface ResourceId {
  apiVersion: string;
  kind: string;
  /** Empty for a cluster-scoped object. */
  namespace: string;
  name: string;
}

/** Names a kind in all its versions. `T` is the type of its objects, and exists only at compile time. */
export interface GroupKind<T extends Resource = Resource> {
  /** Empty for the core group. */
  readonly group: string;
  readonly kind: string;
  readonly "~type"?: T;
}

/** The type of a kind's objects after admission, as in `ResourceOf<typeof Kinds.HTTPRoute>`. */
export type ResourceOf<Kind extends GroupKind> = NonNullable<Kind["~type"]>;

export function idOf({ apiVersion, kind, metadata }: Resource): ResourceId {
  return { apiVersion, kind, namespace: metadata.namespace, name: metadata.name };
}

/** The group of an `apiVersion`, which is empty for the core group. */
export function groupOf(apiVersion: string): string {
  return apiVersion.slice(0, Math.max(0, apiVersion.indexOf("/")));
}

/** `namespace/name`, or the name alone for a cluster-scoped object. */
export function qualifiedName({ namespace, name }: { namespace: string; name: string }): string {
  return namespace === "" ? name : `${namespace}/${name}`;
}
