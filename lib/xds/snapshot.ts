import { randomBytes } from "node:crypto";
import type { DescMessage, Message } from "@bufbuild/protobuf";
import { type Any, anyPack } from "@bufbuild/protobuf/wkt";
import { ClusterSchema } from "../../schemas/generated/proto/envoy/config/cluster/v3/cluster_pb.js";
import { ClusterLoadAssignmentSchema } from "../../schemas/generated/proto/envoy/config/endpoint/v3/endpoint_pb.js";
import { ListenerSchema } from "../../schemas/generated/proto/envoy/config/listener/v3/listener_pb.js";
import { RouteConfigurationSchema } from "../../schemas/generated/proto/envoy/config/route/v3/route_pb.js";
import { SecretSchema } from "../../schemas/generated/proto/envoy/extensions/transport_sockets/tls/v3/secret_pb.js";
import type { EnvoyResources } from "../../translators/translation.js";

export type ResourceType = keyof EnvoyResources;

const SCHEMAS: Record<ResourceType, DescMessage> = {
  clusters: ClusterSchema,
  endpoints: ClusterLoadAssignmentSchema,
  listeners: ListenerSchema,
  routes: RouteConfigurationSchema,
  secrets: SecretSchema,
};

export const RESOURCE_TYPES = Object.keys(SCHEMAS) as ResourceType[];

export function typeUrlOf(type: ResourceType): string {
  return `type.googleapis.com/${SCHEMAS[type].typeName}`;
}

/** A resource, ready for the wire. */
export interface Versioned {
  name: string;
  version: string;
  message: Message;
  packed: Any;
}

/** The resources of each type, by name. */
export type Snapshot = Record<ResourceType, ReadonlyMap<string, Versioned>>;

/** Makes one snapshot after another, in which a resource keeps its version for as long as it keeps its bytes. */
export function createSnapshotter(): (resources: Partial<EnvoyResources>) => Snapshot {
  // A hash would be a value derived from secrets. The prefix keeps a restarted server from repeating a version.
  const prefix = randomBytes(4).toString("hex");
  let count = 0;
  let last: Snapshot | undefined;

  function versioned(type: ResourceType, message: EnvoyResources[ResourceType][number]): Versioned {
    const name = "clusterName" in message ? message.clusterName : message.name;
    const before = last?.[type].get(name);
    if (before?.message === message) return before;
    const packed = anyPack(SCHEMAS[type], message);
    const isSame = before && Buffer.compare(before.packed.value, packed.value) === 0;
    return { name, version: isSame ? before.version : `${prefix}-${count}`, message, packed };
  }

  function mapOf(type: ResourceType, resources: Partial<EnvoyResources>): Snapshot[ResourceType] {
    const map = new Map<string, Versioned>();
    for (const message of resources[type] ?? []) {
      const resource = versioned(type, message);
      map.set(resource.name, resource);
    }
    return map;
  }

  return (resources) => {
    count++;
    last = Object.fromEntries(RESOURCE_TYPES.map((type) => [type, mapOf(type, resources)])) as Snapshot;
    return last;
  };
}
