import type { ResolvedOptions, ServicePerGateway } from "../../sdk/options.js";

export type ServiceSettings = Required<ServicePerGateway>;

/** So many entries of the longest names still fit the port table's ConfigMap, which holds 1 MiB. */
export const MAX_BOUND_PORTS = 5000;

/** The option `servicePerGateway` with its defaults, if it is set. */
export function servicesOf({ servicePerGateway: given }: ResolvedOptions): ServiceSettings | undefined {
  return (
    given && {
      namespace: given.namespace,
      selector: given.selector,
      portTable: given.portTable ?? "envoy-backends-ports",
      portRange: given.portRange ?? { first: 20_000, last: 24_999 },
      portsPerNamespace: given.portsPerNamespace ?? 500,
      restSeconds: given.restSeconds ?? 3600,
      type: given.type ?? "LoadBalancer",
      annotations: given.annotations ?? {},
      addressCidrs: given.addressCidrs ?? [],
      allowedLabels: given.allowedLabels ?? [],
      allowedAnnotations: given.allowedAnnotations ?? [],
    }
  );
}
