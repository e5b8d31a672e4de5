import type { Any } from "@bufbuild/protobuf/wkt";
import type { Problem } from "../../schemas/diagnostic.js";
import type { Cluster } from "../../schemas/generated/proto/envoy/config/cluster/v3/cluster_pb.js";
import type { ClusterLoadAssignment } from "../../schemas/generated/proto/envoy/config/endpoint/v3/endpoint_pb.js";
import type { HttpFilter } from "../../schemas/generated/proto/envoy/extensions/filters/network/http_connection_manager/v3/http_connection_manager_pb.js";
import type { Secret } from "../../schemas/generated/proto/envoy/extensions/transport_sockets/tls/v3/secret_pb.js";
import type { GroupKind, Resource, ResourceId } from "../../schemas/resource.js";
import type { ResolvedOptions } from "./options.js";
import type { ProcessorSettings } from "./processor-settings.js";
import type { SecretValue } from "./secret-value.js";

/** The half of a plugin that finds mistakes. It uses no Envoy types, so `validate` runs it without loading them. */
export interface Resolver<T extends Resource = Resource, Model = unknown> extends GroupKind<T> {
  /**
   * What a backendRef to this kind selects.
   * - `object` (the default): the whole object. Each one is translated, routed to or not, and a `port` is ignored.
   * - `port`: one port, as for a Service. Only the ports that routes name are translated, and there is no status.
   * - `nothing`: the kind only adds to other objects, and is resolved for its status.
   */
  readonly backendRef?: "object" | "port" | "nothing";

  /** The other kinds that `resolve` reads through its context. A controller watches them for it. */
  readonly reads?: readonly GroupKind[];

  /**
   * Checks the object and reduces it to a model of plain data. Report every mistake through `context.error`: after
   * one, the result is discarded. It runs again only when the object, or something read through the context, changes.
   */
  resolve(object: T, context: ResolveContext): Model | undefined;

  /** The request headers, in lower case, that the backend sets itself. A route's filter on one draws a warning. */
  ownHeaders?(object: T): readonly string[];

  /**
   * Why the object cannot be a route's mirror and what to do, or `undefined` if it can. Without this hook, no object of the
   * kind can be one. A mirror is reached through its cluster alone, with no `filterConfig`.
   */
  mirrorFault?(model: Model, options: ResolvedOptions): string | undefined;

  /** The parts of the object that a policy can name by `sectionName`, such as a Service's ports. */
  sections?(object: T): readonly { name: string; port?: number }[];

  /**
   * For a kind that only adds to backends: those of its namespace that it adds to. Their Gateways are then those of its
   * `Outcome`. It attaches nothing; a `PolicyPlugin` does that.
   */
  targets?(object: T): readonly { group: string; kind: string; name: string }[];

  /** The object's `status`, without times, or `undefined` to leave it alone. The default is one `Accepted` condition. */
  status?(outcome: Outcome): object | undefined;
}

/** Teaches the translator one group and kind. Every hook is pure, and none may change what it is given. */
export interface Plugin<T extends Resource = Resource, Model = unknown> extends Resolver<T, Model> {
  /** The resources of a sound object. It cannot fail, and runs again only when the model changes. */
  emit?(model: Model, options: ResolvedOptions): Emitted;

  /** What a route needs to send requests to the object. */
  route?(model: Model, options: ResolvedOptions): RouteTarget;

  /**
   * The listener filters that any object of the kind may need. They are always installed, so that a new
   * object never drains a listener; `RouteTarget.filterConfig` switches them on. Plugins may share one by name.
   */
  filters?(options: ResolvedOptions): StagedFilter[];
}

/** What `resolve` may read and report. It reaches another namespace than the object's only under a ReferenceGrant. */
export interface ResolveContext {
  readonly options: ResolvedOptions;
  /** The backendRef's port, for a plugin whose `backendRef` is `port`. */
  readonly port: number | undefined;

  /** An admitted object of the namespace, or a GatewayClass. */
  get<T extends Resource>(kind: GroupKind<T>, name: string): T | undefined;
  /** The admitted objects of the namespace, by name. */
  list<T extends Resource>(kind: GroupKind<T>): readonly T[];
  /** The objects of the namespace that admission refused, as they were given. With them a policy can fail closed. */
  refused(kind: GroupKind): readonly unknown[];
  /** One key of a Secret, as text. If it is missing, this reports an error at `field`, unless the key is optional. */
  secret(reference: {
    name: string;
    namespace?: string;
    key: string;
    field: string;
    optional?: boolean;
  }): SecretValue | undefined;
  /** The keys that are not empty, of one Secret or of the namespace's Secrets with some labels. No Secret is an error. */
  secrets(
    reference: ({ name: string; namespace?: string } | { matchLabels: Record<string, string> }) & { field: string },
  ): { secret: string; key: string; value: SecretValue }[] | undefined;
  /**
   * Another object of a kind that has a plugin, as that resolved it. A backend is then translated, routed to or not, and
   * `cluster` names the cluster by which a filter may call it; `validate` emits nothing, and gives "". If the object is
   * absent, not permitted or at fault, this reports an error at `field`.
   */
  reference<Model>(reference: {
    group: string;
    kind: string;
    name: string;
    namespace?: string;
    port?: number;
    field: string;
    /** Gives "" for `cluster`. Under `untrustedBackends`, that saves the backend a second cluster. */
    modelOnly?: boolean;
    /** Is told instead, for a reference that the object can do without. */
    onFault?(code: string, message: string): void;
  }): { model: Model; cluster: string } | undefined;
  /**
   * The merged policies of one kind on the object being resolved, or on another of the namespace. If one of them cannot
   * be applied, this reports an error at `field`.
   */
  policy<Model>(
    kind: PolicyKind<Model>,
    on?: { object: Resource; sectionName?: string; field: string },
  ): Model | undefined;

  /** Refuses the object. Returns `undefined`, so that a check can end with `return context.error(...)`. */
  error(code: string, field: string, message: string): undefined;
  warn(code: string, field: string, message: string): void;
}

/** Names a kind of policy. `Model` is what its plugin resolves it to, and exists only at compile time. */
export interface PolicyKind<Model> extends GroupKind {
  readonly "~model"?: Model;
}

/** How an object fared. */
export interface Outcome {
  id: ResourceId;
  generation: number | undefined;
  /** From admission or from `resolve`. */
  errors: readonly Problem[];
  /** From `resolve`. */
  warnings: readonly Problem[];
  /** Our Gateways that have an accepted route to the object, in order of name. */
  gateways: readonly { namespace: string; name: string }[];
  controllerName: string;
}

/** What one object adds to a translation. Objects may share a resource by giving it the same name and content. */
export interface Emitted {
  clusters: Cluster[];
  /** For EDS clusters. */
  endpoints?: ClusterLoadAssignment[];
  /**
   * Generic secrets, which a filter's per-route config fetches by name over ADS. All tenants share these names, so build
   * each from the plugin's kind and the object's namespace and name. A listener's certificate is `namespace/name`.
   */
  secrets?: Secret[];
  processor?: Partial<ProcessorSettings>;
  /**
   * The clusters, by name, whose addresses the object's author cannot choose. Under `untrustedBackends`, all others are
   * put behind the address guard.
   */
  trustedClusters?: string[];
  /** Objects for the controller to create. */
  kubernetes?: Resource[];
}

/** The settings that a route, or one weighted cluster of it, needs to reach a backend. */
export interface RouteTarget {
  cluster: string;
  /** Per-route config by filter name. An entry switches its filter on. */
  filterConfig?: Record<string, Any>;
  /** Those of the filters that act on the client's Host, and so stay off where the route rewrites it. */
  clientHostFilters?: string[];
  /** The limit for a whole response, where 0 is none. Envoy's default is 15 seconds. */
  timeoutMs?: number;
  /** The limit for silence on a stream. Envoy's default is 5 minutes. */
  idleTimeoutMs?: number;
  /** The largest request body that Envoy may buffer. */
  maxBodyBytes?: number;
  /** Set if the cluster tries another server after a timeout. A rule's `backendRequest` then limits each attempt. */
  failsOver?: boolean;
  /** Protocol upgrades to allow, such as `websocket`. */
  upgrades?: string[];
  /** Where a request may hold a credential for this backend when it reaches the router. A mirror gets none of these. */
  credentials?: { headers: string[]; queryParameters?: string[] };
}

/** The stages of a listener's HTTP filter chain, first to last. The router follows them. */
export const FILTER_STAGES = [
  "Fault",
  "Cors",
  "Waf",
  "AuthN",
  "AuthZ",
  "RateLimit",
  "Accepted",
  "OutAuth",
  "Route",
] as const;

/** A stage of a listener's HTTP filter chain. */
export type FilterStage = (typeof FILTER_STAGES)[number];

/** A listener filter and its place in the chain. */
export interface StagedFilter {
  stage: FilterStage;
  /** Orders the filters of one stage, lowest first; ties go by name. The default is 0. */
  weight?: number;
  filter: HttpFilter;
  /**
   * Set this if the filter does nothing on a route that has no config for it. It then also serves a request that reaches
   * its route by a second match. Envoy runs any other filter only where the first route switches it on.
   */
  idle?: boolean;
}

/** The namespaces of Envoy's metadata that plugins write, and that a listener's traces and access logs read. */
export const TELEMETRY_NAMESPACES = {
  /** Dynamic metadata in which the processor describes an LLM request, such as its model and its tokens. */
  llm: "envoy_backends.llm",
  /** Dynamic metadata whose `wait_ms` is the time that a request spent in a picker's queue. */
  queue: "envoy_backends.queue",
  /** An endpoint's metadata, whose `member` names the spans of the attempts at it. Add it only under `otlpEndpoint`. */
  trace: "envoy_backends.trace",
} as const;
