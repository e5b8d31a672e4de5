import type { Problem } from "../../../schemas/diagnostic.js";
import type { Gateway, Service } from "../../../schemas/kinds.js";
import { Code } from "../../sdk/codes.js";
import { type Objection, objectionOf } from "../../sdk/conditions.js";
import { canonicalIp } from "../../sdk/hosts/address.js";

/** The API server refuses a Gateway's status with more. */
const MAX_ADDRESSES = 16;

export interface Address {
  type: string;
  value: string;
}

/** An entry of `spec.addresses`. With no value, it asks for any address of its type. */
export interface AddressRequest extends Address {
  field: string;
}

/** A Service with the fields that its schema leaves open. */
export type LiveService = Service & {
  spec?: { clusterIPs?: string[]; externalIPs?: string[]; loadBalancerIP?: string };
  status?: { loadBalancer?: { ingress?: { ip?: string; hostname?: string }[] } };
};

/** How traffic gets to a Gateway, as its status tells it. */
export interface Reach {
  /** Absent where no Service is known to be in front of Envoy. */
  addresses?: Address[];
  /** What makes `Programmed` false. */
  objection?: Objection;
  /** Why a listener has no bound port, by the listener's port. */
  unbound?: Record<number, Objection>;
  problems: Problem[];
}

export function requestsOf({ spec }: Gateway): AddressRequest[] {
  return (spec.addresses ?? []).map(({ type, value = "" }, index) => ({
    type,
    value: canonical(value),
    field: `spec.addresses[${index}]`,
  }));
}

/** Where clients reach a Service: at its load balancer if it has that type, and otherwise at its cluster addresses. */
export function addressesOf({ spec, status }: LiveService): Address[] {
  const inner = spec?.clusterIPs?.filter((ip) => ip !== "None").map((ip) => ({ ip, hostname: undefined }));
  const entries = spec?.type === "LoadBalancer" ? status?.loadBalancer?.ingress : inner;
  const addresses = (entries ?? []).flatMap(({ ip, hostname }) => [
    ...(ip ? [{ type: "IPAddress", value: ip }] : []),
    ...(hostname ? [{ type: "Hostname", value: hostname }] : []),
  ]);
  return addresses.slice(0, MAX_ADDRESSES);
}

export function isMet({ type, value }: AddressRequest, addresses: readonly Address[]): boolean {
  return addresses.some((each) => each.type === type && (value === "" || canonical(each.value) === value));
}

/** The reason for requests that are not met. An address that was named is not usable, and any other not assigned. */
export function reasonFor(unmet: readonly AddressRequest[]): string {
  return unmet.some(({ value }) => value !== "") ? "AddressNotUsable" : "AddressNotAssigned";
}

/** A Gateway that shares Envoy's addresses is served at those, whichever it asks for. */
export function sharedReach(gateway: Gateway, addresses: Address[] | undefined): Reach {
  const unmet = requestsOf(gateway).filter((request) => !isMet(request, addresses ?? []));
  const message = "Gateways share Envoy's addresses, so this has no effect; remove it, or use --service-per-gateway";
  const problems = unmet.map(
    ({ field }): Problem => ({ severity: "warning", code: Code.IgnoredField, field, message }),
  );
  return { addresses, objection: objectionOf(reasonFor(unmet), problems), problems };
}

export function canonical(address: string): string {
  return canonicalIp(address) ?? address;
}
