import { Kinds } from "../../schemas/kinds.js";
import type { Resource } from "../../schemas/resource.js";
import type { ObjectStatus } from "../../translators/translation.js";

/** The API server refuses a Gateway's status with more. */
const MAX_ADDRESSES = 16;

interface ServiceAddresses extends Resource {
  spec?: { type?: string; clusterIPs?: string[] };
  status?: { loadBalancer?: { ingress?: { ip?: string; hostname?: string }[] } };
}

/** Gives each Gateway's status the addresses of the Service in front of Envoy, or none if that is not among the objects. */
export function withGatewayAddresses(
  statuses: ObjectStatus[],
  { namespace, name }: { namespace: string; name: string },
  objects: readonly Resource[],
): ObjectStatus[] {
  const service = objects.find(
    ({ kind, metadata }) => kind === Kinds.Service.kind && metadata.name === name && metadata.namespace === namespace,
  );
  const addresses = service ? addressesOf(service).slice(0, MAX_ADDRESSES) : [];
  return statuses.map((each) =>
    each.kind === Kinds.Gateway.kind ? { ...each, status: { ...each.status, addresses } } : each,
  );
}

function addressesOf({ spec, status }: ServiceAddresses): { type: string; value: string }[] {
  const inner = spec?.clusterIPs?.filter((ip) => ip !== "None").map((ip) => ({ ip, hostname: undefined }));
  const entries = spec?.type === "LoadBalancer" ? status?.loadBalancer?.ingress : inner;
  return (entries ?? []).flatMap(({ ip, hostname }) => [
    ...(ip ? [{ type: "IPAddress", value: ip }] : []),
    ...(hostname ? [{ type: "Hostname", value: hostname }] : []),
  ]);
}
