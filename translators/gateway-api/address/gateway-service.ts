// A Gateway's own Service. It is in Envoy's namespace, as a selector reaches no other, and so out of the tenant's hands.
import { createHash } from "node:crypto";
import { fingerprint } from "../../../schemas/admission/json.js";
import { LABEL_VALUE } from "../../../schemas/admission/names.js";
import type { Gateway, Service } from "../../../schemas/kinds.js";
import { qualifiedName, type Resource } from "../../../schemas/resource.js";
import { Code } from "../../sdk/codes.js";
import type { Reporter } from "../../sdk/reporter.js";
import type { PortClaim, PortDemand } from "./port-table.js";
import type { ServiceSettings } from "./settings.js";

const NAMESPACE_LABEL = "envoy-backends.dev/gateway-namespace";
const NAME_LABEL = "gateway.networking.k8s.io/gateway-name";
/** It stands in for an owner reference, which cannot cross namespaces. */
const OWNER_ANNOTATION = "envoy-backends.dev/gateway";
const OUR_KEYS = /^(?:envoy-backends\.dev\/|gateway\.networking\.k8s\.io\/|app\.kubernetes\.io\/managed-by$)/;

/** A target that no Pod of Envoy has a port named for, so that the Service's port leads nowhere. */
export const NO_TARGET = "unbound";

/** What a Service is made from, beside its Gateway and the operator's settings. */
export interface ServicePlan {
  ports: readonly { port: number; targetPort: number | typeof NO_TARGET }[];
  type: ServiceSettings["type"];
  staticAddresses: readonly string[];
}

/** The hash is of the uid too, which the API server chooses. So no Gateway inherits the Service or ports of another. */
export function serviceName({ metadata }: Resource): string {
  const hash = createHash("sha256").update(`${qualifiedName(metadata)}/${metadata.uid ?? ""}`);
  const stem = `gateway-${metadata.namespace}-${metadata.name.replaceAll(".", "-")}`;
  return `${stem.slice(0, 50)}-${hash.digest("hex").slice(0, 12)}`;
}

export function gatewayService(gateway: Gateway, plan: ServicePlan, settings: ServiceSettings, reporter: Reporter) {
  const { namespace, name, uid = "" } = gateway.metadata;
  const { ports, type, staticAddresses } = plan;
  const labels = {
    ...allowedOf(gateway, "labels", (key) => isListed(key, settings.allowedLabels), reporter),
    [NAMESPACE_LABEL]: namespace,
    ...(LABEL_VALUE.test(name) && { [NAME_LABEL]: name }),
  };
  const mayAnnotate = (key: string) =>
    isListed(key, settings.allowedAnnotations) && !Object.hasOwn(settings.annotations, key);
  const annotations = {
    ...allowedOf(gateway, "annotations", mayAnnotate, reporter),
    ...settings.annotations,
    [OWNER_ANNOTATION]: `${namespace}/${name}/${uid}`,
  };
  const addresses = type === "LoadBalancer" ? { loadBalancerIP: staticAddresses[0] } : { externalIPs: staticAddresses };
  return {
    apiVersion: "v1",
    kind: "Service",
    metadata: { namespace: settings.namespace, name: serviceName(gateway), labels, annotations },
    spec: {
      type,
      selector: settings.selector,
      ports: ports.map((each) => ({ name: `port-${each.port}`, protocol: "TCP", ...each })),
      ...(staticAddresses.length > 0 && addresses),
    },
  };
}

/** The Gateway that an object was made for, if it is such a Service. */
export function gatewayOf({ metadata }: Resource): { namespace: string; name: string; uid: string } | undefined {
  const [namespace, name, uid] = metadata.annotations?.[OWNER_ANNOTATION]?.split("/") ?? [];
  return namespace && name && uid ? { namespace, name, uid } : undefined;
}

/** The ports of our Envoy that Gateways' Services send traffic to, whether or not those Gateways still exist. */
export function targetsOf(services: readonly Service[], { selector }: ServiceSettings): PortDemand["targets"] {
  return services.flatMap(({ metadata, spec }) => {
    const namespace = metadata.labels?.[NAMESPACE_LABEL];
    if (!namespace || fingerprint(spec?.selector) !== fingerprint(selector)) return [];
    return (spec?.ports ?? []).flatMap(({ port, targetPort }): [number, PortClaim][] =>
      typeof targetPort === "number" ? [[targetPort, { namespace, service: metadata.name, port }]] : [],
    );
  });
}

function allowedOf(
  { spec }: Gateway,
  part: "labels" | "annotations",
  isAllowed: (key: string) => boolean,
  reporter: Reporter,
): Record<string, string> {
  const entries = Object.entries(spec.infrastructure?.[part] ?? {}).filter(([key]) => {
    if (isAllowed(key) && !OUR_KEYS.test(key)) return true;
    const message = `the operator does not allow "${key}" on a Gateway's Service, so it is left out`;
    return reporter.warn(Code.IgnoredField, `spec.infrastructure.${part}`, message);
  });
  return Object.fromEntries(entries);
}

function isListed(key: string, patterns: readonly string[]): boolean {
  return patterns.some((pattern) => (pattern.endsWith("*") ? key.startsWith(pattern.slice(0, -1)) : key === pattern));
}
