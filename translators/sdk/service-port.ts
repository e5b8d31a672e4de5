import { type EndpointSlice, Kinds } from "../../schemas/kinds.js";
import { backendTls } from "./backend-config.js";
import { Code } from "./codes.js";
import { sortedUnique } from "./collections.js";
import { authority, canonicalIp, type IpEndpoint, isPort } from "./hosts/address.js";
import { addressGuardOf } from "./hosts/guarded-address.js";
import type { UpstreamTls } from "./hosts/host.js";
import { indexBy } from "./list-index.js";
import { whyAbsent } from "./objects.js";
import type { ResolveContext } from "./plugin.js";
import { isStubService } from "./stub-service.js";

/** One address of a Service, from its EndpointSlices. */
export interface ServiceEndpoint extends IpEndpoint {
  /** Set if the address guard refuses the address. A health check passes no guard, so it must skip the endpoint. */
  isRefused?: boolean;
}

/** One port of a Service, with all that a cluster for it needs. */
export interface ServicePort {
  /** The ready endpoints, in order. If there is none, those that still serve while they terminate. */
  endpoints: ServiceEndpoint[];
  appProtocol?: string;
  /** From a BackendTLSPolicy or a BackendConfigPolicy. */
  tls?: UpstreamTls;
}

/** Four times what Kubernetes is tested with. */
const MAX_ENDPOINTS = 20_000;

type Conditions = NonNullable<NonNullable<EndpointSlice["endpoints"]>[number]["conditions"]>;
type EndpointTest = (conditions: Conditions) => boolean;

// Kubernetes reads an absent `ready` or `serving` as true, and an absent `terminating` as false.
const isReady: EndpointTest = ({ ready }) => ready !== false;
const isDraining: EndpointTest = ({ serving, terminating }) => terminating === true && serving !== false;

const slicesOf = indexBy<EndpointSlice>(({ metadata }) => [metadata.labels?.["kubernetes.io/service-name"] ?? ""]);

/** One TCP port of a Service of the namespace. Mistakes are reported at `field`. */
export function resolveServicePort(
  { name, port, field }: { name: string; port: number | undefined; field: string },
  context: ResolveContext,
): ServicePort | undefined {
  const service = context.get(Kinds.Service, name);
  if (!service) {
    return context.error(Code.ReferenceNotFound, field, `Service "${name}" ${whyAbsent(Kinds.Service, name, context)}`);
  }
  if (isStubService(service)) {
    if (port === undefined)
      return context.error(Code.InvalidReference, field, `Service "${name}" needs a port; give one`);
    return { endpoints: [], tls: backendTls(service, context, { port, field }) };
  }
  // It would let the Service's author send the gateway anywhere (CVE-2021-25740).
  if (service.spec?.type === "ExternalName") {
    const message = `Service "${name}" is of type ExternalName, which is not supported; use a Static Backend`;
    return context.error(Code.InvalidReference, field, message);
  }
  const ports = service.spec?.ports?.filter(({ protocol }) => protocol === "TCP") ?? [];
  const found = ports.find((candidate) => candidate.port === port);
  if (!found) {
    const advice = ports.length > 0 ? `use ${ports.map(({ port }) => port).join(" or ")}` : "add it to the Service";
    return context.error(Code.InvalidReference, field, `Service "${name}" has no TCP port ${port}; ${advice}`);
  }
  const slices = slicesOf(context.list(Kinds.EndpointSlice), name);
  const endpoints = usableEndpoints(slices, found.name ?? "");
  if (endpoints.length > MAX_ENDPOINTS) {
    const message = `Service "${name}" has ${endpoints.length} endpoints, more than the limit of ${MAX_ENDPOINTS}; split it into several Services`;
    return context.error(Code.TooLarge, field, message);
  }
  const refuses = addressGuardOf(context.options);
  return {
    endpoints: endpoints.map((endpoint) => (refuses?.(endpoint.ip) ? { ...endpoint, isRefused: true } : endpoint)),
    appProtocol: found.appProtocol,
    tls: backendTls(service, context, { sectionName: found.name, port, field }),
  };
}

/** A dual-stack Service lists each Pod twice, so its IPv6 slices count only if the others have no such endpoint. */
function usableEndpoints(slices: readonly EndpointSlice[], portName: string): IpEndpoint[] {
  for (const test of [isReady, isDraining]) {
    for (const type of ["IPv4", "IPv6"]) {
      const found = slices.flatMap((slice) => (slice.addressType === type ? endpointsOf(slice, portName, test) : []));
      if (found.length > 0) return sortedUnique(found, ({ ip, port }) => authority(ip, port));
    }
  }
  return [];
}

function endpointsOf(
  { ports = [], endpoints = [] }: EndpointSlice,
  portName: string,
  test: EndpointTest,
): IpEndpoint[] {
  const port = ports.find(({ name, protocol }) => name === portName && protocol === "TCP")?.port;
  if (port === undefined || !isPort(port)) return [];
  return endpoints.flatMap(({ addresses: [address = ""], conditions = {} }) => {
    const ip = canonicalIp(address);
    return ip !== undefined && test(conditions) ? [{ ip, port }] : [];
  });
}
