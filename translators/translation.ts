import type { Diagnostic } from "../schemas/diagnostic.js";
import type { Cluster } from "../schemas/generated/proto/envoy/config/cluster/v3/cluster_pb.js";
import type { ClusterLoadAssignment } from "../schemas/generated/proto/envoy/config/endpoint/v3/endpoint_pb.js";
import type { Listener } from "../schemas/generated/proto/envoy/config/listener/v3/listener_pb.js";
import type { RouteConfiguration } from "../schemas/generated/proto/envoy/config/route/v3/route_pb.js";
import type { Secret } from "../schemas/generated/proto/envoy/extensions/transport_sockets/tls/v3/secret_pb.js";
import type { Resource, ResourceId } from "../schemas/resource.js";
import type { BoundPorts } from "./gateway-api/gateway/expose.js";
import type { RouteTarget, StagedFilter } from "./sdk/plugin.js";
import type { ProcessorSettings } from "./sdk/processor-settings.js";

/** The resources of the five xDS types, each list in order of name. Treat them as read-only: results share them. */
export interface EnvoyResources {
  clusters: Cluster[];
  endpoints: ClusterLoadAssignment[];
  listeners: Listener[];
  routes: RouteConfiguration[];
  secrets: Secret[];
}

/** The `status` that an object should have. Its conditions carry no `lastTransitionTime`; the writer adds that. */
export interface ObjectStatus extends ResourceId {
  status: object;
}

/** Everything that follows from a set of objects. What is sound is here even when there are errors. */
export interface Translation extends EnvoyResources {
  processor: ProcessorSettings;
  /** Objects for the controller to create: the pickers' Deployments with what they need, and Gateways' Services. */
  kubernetes: Resource[];
  /** Under `servicePerGateway`, the ports that the Gateways need. `startController` allocates them. */
  boundPorts?: BoundPorts;
  statuses: ObjectStatus[];
  diagnostics: Diagnostic[];
  /**
   * The `namespace/name` of each Secret that was looked for, found or not. A watcher need keep no others.
   * `namespace/?a=b,c=d` stands for those of the namespace that have these labels.
   */
  usedSecrets: string[];
  /** The same for ConfigMaps. A watcher need keep the data of no others. */
  usedConfigMaps?: string[];
}

/** Everything that a host with its own listeners needs for one Backend or pool. */
export interface BackendTranslation
  extends Pick<
    Translation,
    "clusters" | "endpoints" | "secrets" | "processor" | "kubernetes" | "diagnostics" | "usedSecrets" | "usedConfigMaps"
  > {
  /** The listener filters of the object's kind. Put them in order with `orderFilters`. */
  filters: StagedFilter[];
  /** For `applyBackends`. It is `undefined` if the object was refused, and its share of a route then gets 500. */
  target: RouteTarget | undefined;
  status: object;
}
