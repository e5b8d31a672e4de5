import { type HTTPRoute, Kinds } from "../../../schemas/kinds.js";
import { qualifiedName } from "../../../schemas/resource.js";
import type { Scope } from "../../resolve/scope.js";
import { Code } from "../../sdk/codes.js";
import type { Objection } from "../../sdk/conditions.js";
import { matchesSelector } from "../../sdk/label-selector.js";
import { isKind } from "../../sdk/objects.js";
import type { Reporter } from "../../sdk/reporter.js";
import { matchingHostnames } from "../gateway/hostname.js";
import type { GatewayModel } from "../gateway/resolve-gateways.js";
import type { GatewayListener } from "../gateway/resolve-listener.js";

export type ParentRef = NonNullable<HTTPRoute["spec"]["parentRefs"]>[number];

/** Finds one of our Gateways by `namespace/name`. */
export type FindGateway = (name: string) => GatewayModel | undefined;

/** A parentRef that names one of our Gateways. */
export interface Parent {
  ref: ParentRef;
  gateway: { namespace: string; name: string };
  attachments: Attachment[];
  /** Why there is no attachment. */
  refusal?: Objection;
}

/** A listener that has taken the route, and those of the route's hostnames that it serves. */
export interface Attachment extends Pick<GatewayListener, "id" | "protocol" | "port" | "policies"> {
  hostnames: string[];
  /** Set if the listener takes only clients with a valid certificate. */
  demandsCertificate: boolean;
  /** The listener's Gateway, as `namespace/name`, if that presents a certificate to backends. */
  clientCertificateOf?: string;
}

export function attach(route: HTTPRoute, findGateway: FindGateway, scope: Scope, reporter: Reporter): Parent[] {
  const { parentRefs = [] } = route.spec;
  // Where only some Gateways are ours, a route that names none of them is somebody else's business.
  const servesAll = !scope.options.matchGatewayClass && scope.options.gateways.length === 0;
  if (parentRefs.length === 0 && servesAll && !scope.isPartial) {
    reporter.warn(Code.RouteNotAttached, "spec.parentRefs", "no Gateway serves this route; name one here");
  }
  return parentRefs.flatMap((ref, index) => {
    if (!isKind(ref, Kinds.Gateway)) return [];
    const field = `spec.parentRefs[${index}]`;
    const id = { namespace: ref.namespace ?? route.metadata.namespace, name: ref.name };
    const gateway = findGateway(qualifiedName(id));
    if (!gateway) {
      if (servesAll && !scope.has(Kinds.Gateway, id.namespace, id.name)) {
        reporter.error(Code.ReferenceNotFound, field, `Gateway ${qualifiedName(id)} does not exist; create it`);
      }
      return [];
    }
    const result = attachTo(gateway, ref, route, scope);
    if (Array.isArray(result)) return { ref, gateway: id, attachments: result };
    const object = scope.doubts && scope.get(Kinds.Gateway, id.namespace, id.name);
    if (object && scope.doubts?.mayAttach(route, object, field, result.reason)) return [];
    const message = `Gateway ${qualifiedName(id)} ${result.fault}`;
    reporter.error(Code.RouteNotAttached, field, message);
    return { ref, gateway: id, attachments: [], refusal: { reason: result.reason, problems: [{ field, message }] } };
  });
}

function attachTo(
  gateway: GatewayModel,
  { sectionName, port }: ParentRef,
  { metadata: { namespace }, spec }: HTTPRoute,
  scope: Scope,
): Attachment[] | { reason: string; fault: string } {
  const named = gateway.listeners.filter(
    (listener) => listener.name === (sectionName ?? listener.name) && listener.port === (port ?? listener.port),
  );
  if (named.length === 0) {
    const choices = gateway.listeners.map(({ name, port }) => `${name} (port ${port})`).join(", ");
    return { reason: "NoMatchingParent", fault: `has no listener of this sectionName and port; it has ${choices}` };
  }
  const allowing = named.filter((listener) => listener.takesHttpRoutes && allows(listener, gateway, namespace, scope));
  if (allowing.length === 0) {
    const fault = `takes no HTTPRoute from the namespace "${namespace}" there; widen the listener's allowedRoutes`;
    return { reason: "NotAllowedByListeners", fault };
  }
  const clientCertificateOf = gateway.backendTls?.isUsable ? qualifiedName(gateway) : undefined;
  const attachments = allowing.flatMap(({ id, protocol, port, policies, hostname, clientValidation }) => {
    const demandsCertificate = clientValidation?.mode === "AllowValidOnly";
    const hostnames = matchingHostnames(hostname, spec.hostnames ?? []);
    return hostnames.length > 0
      ? { id, protocol, port, policies, hostnames, demandsCertificate, clientCertificateOf }
      : [];
  });
  if (attachments.length > 0) return attachments;
  const served = [...new Set(allowing.map(({ hostname }) => hostname))].join(", ");
  return { reason: "NoMatchingListenerHostname", fault: `serves only ${served} there; use a hostname within that` };
}

function allows({ namespaces }: GatewayListener, gateway: GatewayModel, namespace: string, scope: Scope): boolean {
  switch (namespaces.from) {
    case "All":
      return true;
    case "Same":
      return namespace === gateway.namespace;
    case "Selector": {
      const object = scope.get(Kinds.Namespace, "", namespace);
      if (!object && scope.isPartial) return true;
      // The API server puts this label on every namespace, so it holds for manifests too.
      const labels = { ...object?.metadata.labels, "kubernetes.io/metadata.name": namespace };
      return namespaces.selector !== undefined && matchesSelector(namespaces.selector, labels);
    }
  }
}
