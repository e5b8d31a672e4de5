import type { Gateway } from "../../../schemas/kinds.js";
import { Code } from "../../sdk/codes.js";
import { isInRanges } from "../../sdk/hosts/cidr.js";
import type { Reporter } from "../../sdk/reporter.js";
import { addressesOf, canonical, type LiveService, requestsOf } from "./addresses.js";
import { type ServicePlan, serviceName } from "./gateway-service.js";
import type { ServiceSettings } from "./settings.js";

/**
 * Gives a function that grants a Gateway the addresses that it names, or reports why not. An address stays with the
 * Service that has it, and a free one goes to the first Gateway that the function is called for.
 */
export function createAddressGrants(services: readonly LiveService[], settings: ServiceSettings) {
  const holders = new Map<string, string>();
  // A Service that only asks for an address yields to the one that has it.
  for (const listOf of [askedBy, givenTo]) {
    for (const service of services) for (const ip of listOf(service)) holders.set(ip, service.metadata.name);
  }

  function obstacleTo(ip: string, service: string): string | undefined {
    const { addressCidrs } = settings;
    if (addressCidrs.length === 0) return "the operator lets no Gateway choose its address; remove the value";
    if (!isInRanges(ip, addressCidrs))
      return `the operator does not allow ${ip}; use one in ${addressCidrs.join(", ")}`;
    return (holders.get(ip) ?? service) === service ? undefined : `${ip} is in use; choose another`;
  }

  /** `undefined` means that the Gateway is to get no Service, which would have an address that it did not ask for. */
  return (
    gateway: Gateway,
    live: LiveService | undefined,
    reporter: Reporter,
  ): Omit<ServicePlan, "ports"> | undefined => {
    const { type } = settings;
    const service = serviceName(gateway);
    const named = requestsOf(gateway).filter(({ value }) => value !== "");
    const refused = named.filter(({ value, field }, index) => {
      const isExtra = type === "LoadBalancer" && index > 0;
      const obstacle = isExtra ? "a load balancer takes one address; remove this" : obstacleTo(value, service);
      if (obstacle) reporter.error(Code.InvalidValue, field, obstacle);
      return obstacle;
    });
    if (refused.length === 0) {
      for (const { value } of named) holders.set(value, service);
      return { type, staticAddresses: [...new Set(named.map(({ value }) => value))] };
    }
    if (!live) return undefined;
    // A mistake in an edit must not cost the Gateway the address that it has, nor give it a new one.
    const asked = askedBy(live);
    const staticAddresses = asked.filter((ip) => !obstacleTo(ip, service));
    const staysOutside = live.spec?.type === type && staticAddresses.length === asked.length;
    return { type: staysOutside ? type : "ClusterIP", staticAddresses };
  };
}

function askedBy({ spec }: LiveService): string[] {
  return [spec?.loadBalancerIP || [], spec?.externalIPs ?? []].flat().map(canonical);
}

function givenTo(service: LiveService): string[] {
  return [...(service.spec?.clusterIPs ?? []), ...addressesOf(service).map(({ value }) => value)].map(canonical);
}
