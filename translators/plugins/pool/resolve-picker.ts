import { Kinds } from "../../../schemas/kinds.js";
import {
  Code,
  compareAge,
  type IpEndpoint,
  isKind,
  isStubService,
  kindName,
  kindOf,
  type ResolveContext,
  type Resource,
  type ResourceId,
  resolveServicePort,
  type UpstreamTls,
  withLabels,
} from "../../sdk/index.js";
import { PICKER_PORT, pickerName } from "./picker-objects.js";
import { type AnyPool, POOL_KINDS } from "./pool-kinds.js";
import { type PickerRef, readPoolSpec } from "./pool-spec.js";

/** Who picks for a pool. */
export type Picker =
  /** The host's own processor. */
  | { type: "hosted" }
  /** A Deployment that we create for `owner`. */
  | { type: "deployed"; owner: Resource; endpoints: IpEndpoint[]; tls?: undefined }
  /** The Service that the pool names, which may be anyone's picker. */
  | { type: "named"; endpoints: IpEndpoint[]; tls?: UpstreamTls; fullDuplex: boolean };

export function resolvePicker(pool: AnyPool, ref: PickerRef | undefined, context: ResolveContext): Picker | undefined {
  const { hostPickers } = context.options;
  if (hostPickers === "all") return { type: "hosted" };
  if (!ref) return hostPickers === "none" ? deployedPicker(pool, context) : { type: "hosted" };
  if (!isKind(ref, Kinds.Service)) {
    const message = `a picker must be a Service, not a ${kindName(ref)}; remove group and kind`;
    return context.error(Code.InvalidReference, ref.field, message);
  }
  if (hostPickers === "unserved" && !hasEndpointSlice(ref.name, context)) return { type: "hosted" };
  return namedPicker(ref, context);
}

function hasEndpointSlice(serviceName: string, context: ResolveContext): boolean {
  return withLabels(context.list(Kinds.EndpointSlice), { "kubernetes.io/service-name": serviceName }).length > 0;
}

function namedPicker({ name, port, field, fullDuplex }: PickerRef, context: ResolveContext): Picker | undefined {
  const service = pickerService({ name, port: port ?? defaultPort(name, context), field }, context);
  if (!service) return undefined;
  // The ecosystem's pickers make up a certificate as they start, so there is nothing to verify it against.
  const tls = service.tls ?? (service.appProtocol === "kubernetes.io/h2c" ? undefined : {});
  return { type: "named", endpoints: service.endpoints, tls, fullDuplex };
}

/** Anyone may write an EndpointSlice, and the address guard's filter sees neither a picker's calls nor its health checks. */
function pickerService(reference: Parameters<typeof resolveServicePort>[0], context: ResolveContext) {
  const service = resolveServicePort(reference, context);
  const refused = service?.endpoints.find(({ isRefused }) => isRefused);
  if (!service || !refused) return service;
  const message = `the address guard lets no call go to ${refused.ip}, an endpoint of Service "${reference.name}"; give the picker an address that is not local`;
  context.warn(Code.InvalidReference, reference.field, message);
  return { ...service, endpoints: service.endpoints.filter(({ isRefused }) => !isRefused) };
}

function defaultPort(serviceName: string, context: ResolveContext): number {
  const [only, ...others] = context.get(Kinds.Service, serviceName)?.spec?.ports ?? [];
  return only && others.length === 0 ? only.port : PICKER_PORT;
}

function deployedPicker(pool: AnyPool, context: ResolveContext): Picker | undefined {
  const { apiVersion, kind, metadata } = pool;
  const name = pickerName(metadata.name);
  const field = "metadata.name";
  const [first = pool] = namesakes(pool, context).sort(compareAge);
  if (!isKind(kindOf(first), kindOf(pool))) {
    const message = `the picker "${name}" belongs to the ${first.kind} of this name, which came first; rename one of the pools`;
    return context.error(Code.InvalidValue, field, message);
  }
  const owner = {
    apiVersion,
    kind,
    metadata: { name: metadata.name, namespace: metadata.namespace, uid: metadata.uid },
  };
  return { type: "deployed", owner, endpoints: deployedEndpoints(pool, name, field, context) };
}

function deployedEndpoints(pool: AnyPool, name: string, field: string, context: ResolveContext): IpEndpoint[] {
  const service = context.get(Kinds.Service, name);
  // The Service is ours to create, so at first it is not there.
  if (!service || isStubService(service)) return [];
  if (isPickerOf(pool, service)) return pickerService({ name, port: PICKER_PORT, field }, context)?.endpoints ?? [];
  const message = `Service "${name}" is not this pool's picker, so it gets no requests; delete it or rename the pool`;
  context.warn(Code.InvalidReference, field, message);
  return [];
}

/** A picker sees every prompt and says where it goes, so to have the right name is not enough for a Service. */
function isPickerOf(pool: AnyPool, { metadata }: Resource): boolean {
  const { ownerReferences } = metadata as { ownerReferences?: (ResourceId & { controller?: boolean })[] };
  const owner = ownerReferences?.find(({ controller }) => controller);
  if (owner) return isKind(kindOf(owner), kindOf(pool)) && owner.name === pool.metadata.name;
  // A pool from a file has no uid and can own nothing. In a cluster, the label outlasts an edit that drops the owner.
  return !pool.metadata.uid || metadata.labels?.["app.kubernetes.io/managed-by"] === "envoy-backends";
}

/** The pools of any kind that want a picker of the same name, this one included. */
function namesakes({ metadata }: AnyPool, context: ResolveContext): AnyPool[] {
  return POOL_KINDS.flatMap((kind) => context.get(kind, metadata.name) ?? []).filter((pool) => {
    const spec = readPoolSpec(pool, { error: () => undefined });
    return spec && !spec.picker;
  });
}
