import { isObject, textAt, valueAt } from "../../schemas/admission/json.js";
import type { Problem } from "../../schemas/diagnostic.js";
import { Kinds } from "../../schemas/kinds.js";
import type { GroupKind, Resource } from "../../schemas/resource.js";
import { Code } from "../sdk/codes.js";
import { isKind } from "../sdk/objects.js";

/** The kinds that can name a Gateway as their parent, and that we do not serve. */
export const UNSERVED_KINDS: readonly GroupKind[] = [
  ...["GRPCRoute", "TLSRoute", "TCPRoute", "UDPRoute", "ListenerSet"].map((kind) => ({
    group: Kinds.Gateway.group,
    kind,
  })),
  { group: "gateway.networking.x-k8s.io", kind: "XListenerSet" },
];

/** A warning for each of our Gateways that such an object names. It may have met no schema, so no shape is assumed. */
export function unservedWarnings(
  object: Resource,
  isOurs: (gateway: { namespace: string; name: string }) => boolean,
): Problem[] {
  const refs = valueAt(object, "spec", "parentRefs");
  const parents = Array.isArray(refs)
    ? refs.map((ref, index) => ({ ref, field: `spec.parentRefs[${index}]` }))
    : [{ ref: valueAt(object, "spec", "parentRef"), field: "spec.parentRef" }];
  const cure = object.kind.endsWith("ListenerSet") ? "move its listeners to the Gateway" : "only HTTPRoutes are served";
  return parents.flatMap(({ ref, field }) => {
    if (!isObject(ref) || !isKind({ ...Kinds.Gateway, ...ref }, Kinds.Gateway)) return [];
    const [namespace, name] = [textAt(ref, "namespace") || object.metadata.namespace, textAt(ref, "name")];
    if (!isOurs({ namespace, name })) return [];
    const message = `${object.kind} is not supported, so Gateway ${namespace}/${name} is served without it; ${cure}`;
    return { severity: "warning", code: Code.UnservedKind, field, message } as const;
  });
}
