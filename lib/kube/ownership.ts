import { Kinds } from "../../schemas/kinds.js";
import { groupOf, type Resource } from "../../schemas/resource.js";
import { gatewayOf } from "../../translators/gateway-api/address/gateway-service.js";

export const GATEWAY = { apiVersion: `${Kinds.Gateway.group}/v1`, kind: Kinds.Gateway.kind };

const MANAGED_BY = { key: "app.kubernetes.io/managed-by", value: "envoy-backends" };
/** An annotation, since a controller's name is no valid label. */
const CONTROLLER = "envoy-backends.dev/controller-name";

/** Matches what any controller of this library has applied. */
export const APPLIED_SELECTOR = `${MANAGED_BY.key}=${MANAGED_BY.value}`;

export interface OwnerReference {
  apiVersion: string;
  kind: string;
  name: string;
  uid: string;
  controller?: boolean;
}

export function ownerOf({ metadata }: Resource): OwnerReference | undefined {
  const { ownerReferences = [] } = metadata as { ownerReferences?: OwnerReference[] };
  return ownerReferences.find(({ controller }) => controller);
}

/** Whom an object was made for: its owner, or the Gateway of a Service, which may be in another namespace. */
export function madeFor(object: Resource): (OwnerReference & { namespace: string }) | undefined {
  const [owner, gateway] = [ownerOf(object), gatewayOf(object)];
  return owner ? { ...owner, namespace: object.metadata.namespace } : gateway && { ...GATEWAY, ...gateway };
}

/** The object with the marks by which we find it again. */
export function stamp(object: Resource, controllerName: string): Resource {
  const { metadata } = object;
  const labels = { ...metadata.labels, [MANAGED_BY.key]: MANAGED_BY.value };
  return {
    ...object,
    metadata: { ...metadata, labels, annotations: { ...metadata.annotations, [CONTROLLER]: controllerName } },
  };
}

export function isStampedBy({ metadata }: Resource, controllerName: string): boolean {
  return metadata.annotations?.[CONTROLLER] === controllerName;
}

/** Whether we may write `wanted` over `live`. Either mark is enough, so that an edit which drops one is repaired. */
export function isOurs(live: Resource, wanted: Resource, controllerName: string): boolean {
  const [owner, wantedOwner] = [ownerOf(live), ownerOf(wanted)];
  if (live.metadata.annotations?.[CONTROLLER] === undefined)
    return owner !== undefined && owner.uid === wantedOwner?.uid;
  // The owner goes by name, since a pool that is deleted and created again has a new uid.
  return isStampedBy(live, controllerName) && (owner === undefined || nameOf(owner) === nameOf(wantedOwner));
}

function nameOf(owner: OwnerReference | undefined): string | undefined {
  return owner && `${groupOf(owner.apiVersion)}/${owner.kind}/${owner.name}`;
}
