import { readCrd } from "../../schemas/admission/crd.js";
import { valueAt } from "../../schemas/admission/json.js";
import { definitions } from "../../schemas/generated/definitions.js";
import { type ConfigMap, type EndpointSlice, Kinds, type Pod, type Service } from "../../schemas/kinds.js";
import type { GroupKind, ObjectMeta, Resource } from "../../schemas/resource.js";
import { UNSERVED_KINDS } from "../../translators/gateway-api/unserved-kinds.js";
import type { TranslateOptions } from "../../translators/incremental/setup.js";
import { builtInResolvers, underOptions } from "../../translators/plugins/built-in-resolvers.js";
import { ACTIVE_PORTS_ANNOTATIONS } from "../../translators/plugins/pool/pool-endpoints.js";
import { byKind, kindName } from "../../translators/sdk/objects.js";
import type { Resolver } from "../../translators/sdk/plugin.js";
import type { AnyResolver } from "../../translators/sdk/policy-plugin.js";
import { ownerOf } from "./ownership.js";

/** A kind to watch. If the cluster does not serve it yet, it has no objects until its CRD is installed. */
export interface WatchedKind<T extends Resource = Resource> extends GroupKind<T> {
  /** The versions that you can read, such as `v1`. By default, or if none is served, the server's preferred one. */
  readonly versions?: readonly string[];
  /** Watch only the object of this name. */
  readonly name?: string;
  /** Watch only the objects that match, such as `app=web`. */
  readonly labelSelector?: string;
  /** Go on without the kind if we may not list it, and look again each minute. By default, that stops the start. */
  readonly optional?: boolean;
  /**
   * Reduces an object to what translation reads. A change to anything else then causes no translation. By default
   * only `status` goes. Either way `managedFields`, `resourceVersion` and kubectl's copy of the object are gone.
   */
  trim?(object: T): Resource;
}

const pods: WatchedKind<Pod> = {
  ...Kinds.Pod,
  trim: ({ apiVersion, kind, metadata, status }) => ({
    apiVersion,
    kind,
    metadata: { ...brief(metadata), ...activePorts(metadata) },
    status: defined({
      phase: status?.phase,
      podIP: status?.podIP,
      conditions: status?.conditions
        ?.filter(({ type }) => type === "Ready")
        .map(({ type, status }) => ({ type, status })),
    }),
  }),
};

/** `ca.crt` stays for a host that does not return `usedConfigMaps`. */
const configMaps: WatchedKind<ConfigMap> = {
  ...Kinds.ConfigMap,
  trim: ({ apiVersion, kind, metadata, data }) => ({
    apiVersion,
    kind,
    metadata: brief(metadata),
    data: defined({ "ca.crt": data?.["ca.crt"] }),
  }),
};

const services: WatchedKind<Service> = {
  ...Kinds.Service,
  // The owner tells a picker's Service from a stranger's of the same name.
  trim(service) {
    const owner = ownerOf(service);
    return { ...service, metadata: { ...brief(service.metadata), ...(owner && { ownerReferences: [owner] }) } };
  },
};

const endpointSlices: WatchedKind<EndpointSlice> = {
  ...Kinds.EndpointSlice,
  trim: (slice) => ({
    ...withLists(slice),
    metadata: brief(slice.metadata),
    endpoints: (slice.endpoints ?? []).map(({ addresses, conditions }) => defined({ addresses, conditions })),
  }),
};

const namespaces: WatchedKind = {
  ...Kinds.Namespace,
  trim: ({ apiVersion, kind, metadata }) => ({ apiVersion, kind, metadata: brief(metadata) }),
};

/** What Gateway API's translation reads, beside the kinds of the plugins. */
const GATEWAY_READS: readonly GroupKind[] = [
  Kinds.GatewayClass,
  Kinds.Gateway,
  Kinds.HTTPRoute,
  Kinds.ReferenceGrant,
  Kinds.Namespace,
  Kinds.Secret,
];

/** They are read only to warn of them, which is not worth a right that an installation may lack. */
const UNSERVED: readonly WatchedKind[] = UNSERVED_KINDS.map((kind) => ({
  ...kind,
  optional: true,
  trim(object) {
    const [parentRefs, parentRef] = ["parentRefs", "parentRef"].map((field) => valueAt(object, "spec", field));
    const { apiVersion, kind, metadata } = object;
    return { apiVersion, kind, metadata: brief(metadata), spec: defined({ parentRefs, parentRef }) };
  },
}));

/** These keep only what the built-in plugins read. */
const LEAN = byKind<WatchedKind>([pods, configMaps, services, endpointSlices, namespaces]);

/** For a kind that another plugin reads. ConfigMaps stay lean, since those that are read are fetched whole. */
const WHOLE = byKind<WatchedKind>([
  ...[Kinds.Pod, Kinds.Service, Kinds.Namespace].map((kind) => ({ ...kind, trim: (object: Resource) => object })),
  { ...Kinds.EndpointSlice, trim: withLists },
]);

/**
 * What to watch for a translation with these options: the built-in kinds, and each plugin's own with its `reads` and
 * `attachesTo`. A kind is read in a version of its definition, which is the last in `crds` or else the bundled one.
 */
export function watchedKinds(
  options: Pick<TranslateOptions, "plugins" | "crds" | "ignorePolicies"> = {},
): WatchedKind[] {
  const { plugins = [], crds = [] } = options;
  const known = [...definitions, ...crds.flatMap((crd) => readCrd(crd).definition ?? [])];
  const definitionOf = new Map(known.map((each) => [kindName({ group: each.group, kind: each.names.kind }), each]));
  const all: readonly AnyResolver[] = [...underOptions(builtInResolvers, options), ...plugins];
  const kinds = all.flatMap((plugin) => [...kindsReadBy(plugin), ...(plugin.attachesTo ?? [])]);
  const readByOthers = byKind(plugins.flatMap(kindsReadBy));
  const needed = byKind([...kinds, ...GATEWAY_READS]);
  const watched = Array.from(needed, ([key, { group, kind }]) => {
    const versions = definitionOf.get(key)?.versions.flatMap(({ name, served }) => (served ? name : []));
    const trimmed = (readByOthers.has(key) && WHOLE.get(key)) || LEAN.get(key);
    return { group, kind, ...(versions && { versions }), ...trimmed };
  });
  return [...watched, ...UNSERVED.filter((kind) => !needed.has(kindName(kind)))];
}

/** Every kind that the built-in plugins and Gateway API translation read. */
export const WATCHED_KINDS: readonly WatchedKind[] = watchedKinds();

function kindsReadBy({ group, kind, reads = [] }: Pick<Resolver, "group" | "kind" | "reads">): GroupKind[] {
  return [{ group, kind }, ...reads];
}

/** The API server sends `null` for an empty list. */
function withLists(slice: EndpointSlice): EndpointSlice {
  return { ...slice, endpoints: slice.endpoints ?? [], ports: slice.ports ?? [] };
}

function brief({ name, namespace, labels, deletionTimestamp }: ObjectMeta): ObjectMeta {
  return defined({ name, namespace, labels, deletionTimestamp });
}

function activePorts({ annotations = {} }: ObjectMeta): Pick<ObjectMeta, "annotations"> {
  const kept = Object.entries(annotations).filter(([name]) => ACTIVE_PORTS_ANNOTATIONS.includes(name));
  return kept.length > 0 ? { annotations: Object.fromEntries(kept) } : {};
}

function defined<T extends object>(fields: T): T {
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined)) as T;
}
