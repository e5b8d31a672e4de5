import { type EndpointSlice, Kinds } from "../../schemas/kinds.js";
import { whyAbsent } from "../absence.js";
import { Code } from "../codes.js";
import { indexBy } from "../group-by.js";
import { sortedUnique } from "../order.js";
import type { ResolveContext } from "../plugin.js";
import { tlsFromPolicy } from "../policy/tls-policy.js";
import { authority, canonicalIp, type IpEndpoint, isPort } from "../upstream/address.js";
import type { UpstreamTls } from "../upstream/host.js";

export interface ServicePort {
  /** The ready endpoints, in order. */
  endpoints: IpEndpoint[];
  appProtocol?: string;
  /** From a BackendTLSPolicy. */
  tls?: UpstreamTls;
}

const slicesOf = indexBy<EndpointSlice>(({ metadata }) => [metadata.labels?.["kubernetes.io/service-name"] ?? ""]);

export function hasEndpointSlice(serviceName: string, context: ResolveContext): boolean {
  return slicesOf(context.list(Kinds.EndpointSlice), serviceName).length > 0;
}

/** One TCP port of a Service of the namespace. Mistakes are reported at `field`. */
export function resolveServicePort(
  { name, port, field }: { name: string; port: number | undefined; field: string },
  context: ResolveContext,
): ServicePort | undefined {
  const service = context.get(Kinds.Service, name);
  if (!service) {
    return context.error(Code.ReferenceNotFound, field, `Service "${name}" ${whyAbsent(Kinds.Service, name, context)}`);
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
  return {
    endpoints: readyEndpoints(slices, found.name ?? ""),
    appProtocol: found.appProtocol,
    tls: tlsFromPolicy({ ...Kinds.Service, name, sectionName: found.name }, field, context),
  };
}

/** A dual-stack Service lists each Pod twice, so its IPv6 slices count only if the others have no endpoint. */
function readyEndpoints(slices: readonly EndpointSlice[], portName: string): IpEndpoint[] {
  const ofType = (type: string) =>
    slices.flatMap((slice) => (slice.addressType === type ? endpointsOf(slice, portName) : []));
  const ipv4 = ofType("IPv4");
  return sortedUnique(ipv4.length > 0 ? ipv4 : ofType("IPv6"), ({ ip, port }) => authority(ip, port));
}

function endpointsOf({ ports = [], endpoints = [] }: EndpointSlice, portName: string): IpEndpoint[] {
  const port = ports.find(({ name, protocol }) => name === portName && protocol === "TCP")?.port;
  if (port === undefined || !isPort(port)) return [];
  return endpoints.flatMap(({ addresses: [address = ""], conditions }) => {
    const ip = canonicalIp(address);
    return ip !== undefined && conditions?.ready !== false ? [{ ip, port }] : [];
  });
}
