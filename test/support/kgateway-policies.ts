import { backendRef, object } from "./objects.js";

const KGATEWAY = "gateway.kgateway.dev";

/** A target is an object, or an object and the name of a section of it. */
export function targetRefs(targets) {
  const refs = targets.map((target) => {
    const [one, sectionName] = [target].flat();
    const { group, kind, name } = backendRef(one);
    return { group, kind, name, ...(sectionName && { sectionName }) };
  });
  return refs.length > 0 ? { targetRefs: refs } : {};
}

const policyOf = (kind) => (name, targets, spec, metadata) =>
  object(`${KGATEWAY}/v1alpha1`, kind, name, { spec: { ...targetRefs(targets), ...spec } }, metadata);

export const trafficPolicy = policyOf("TrafficPolicy");
export const backendConfigPolicy = policyOf("BackendConfigPolicy");
export const gatewayExtension = (name, spec) => object(`${KGATEWAY}/v1alpha1`, "GatewayExtension", name, { spec });
export const directResponse = (name, spec) => object(`${KGATEWAY}/v1alpha1`, "DirectResponse", name, { spec });

/** A rule's filter that names one of these. */
export const extensionRefTo = ({ kind, metadata: { name } }) => ({
  type: "ExtensionRef",
  extensionRef: { group: KGATEWAY, kind, name },
});
