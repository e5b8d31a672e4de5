// Which implementation an object is meant for. A repository may hold the Gateways of several, or none at all.
import type { Problem } from "../../../schemas/diagnostic.js";
import { type Gateway, type HTTPRoute, Kinds } from "../../../schemas/kinds.js";
import { qualifiedName } from "../../../schemas/resource.js";
import { isForeignKind } from "../../resolve/foreign-kinds.js";
import type { CheckScope, Scope } from "../../resolve/scope.js";
import { Code } from "../../sdk/codes.js";
import { isKind } from "../../sdk/objects.js";
import { resolveGateways } from "../gateway/resolve-gateways.js";
import type { FindGateway, ParentRef } from "../route/attach.js";
import { DELEGATION_LABEL, isDelegation, referencesOf, routesNaming } from "./route-references.js";
import { hasVariable } from "./variables.js";

/**
 * A Gateway is `doubtful` if its class is not the one that we install, and nothing says whose it is. Of an `unknown`
 * one, nothing suggests that it is another's, so it is checked as ours. Either is `unlikely` to be ours in a GitOps
 * repository, where it is common for a chart to install another implementation with its class or its Gateway.
 */
export type Owner = "us" | "unknown" | "doubtful" | "unlikely" | "other";

/** The class that our manifests install. */
const SHIPPED_CLASS = "envoy-backends";

/** Other implementations install classes of these names themselves, so a repository has no GatewayClass for them. */
const OTHER_CLASSES =
  /^eg$|(?:^|-)(?:envoy-gateway|agentgateway|amazon|apisix|azure|cilium|cloudflare|contour|gke|gloo|haproxy|istio|kgateway|kong|nginx|openshift|traefik)(?:-|$)/;

/** `className` is absent if the Gateway is not in the input. */
function ownerOf(id: { namespace: string; name: string }, className: string | undefined, scope: Scope): Owner {
  const { gateways } = scope.options;
  if (gateways.includes(qualifiedName(id))) return "us";
  const isOpen = className === undefined || hasVariable(className);
  const owner = isOpen ? "unknown" : classOwner(className, scope);
  // Users of Envoy Gateway commonly name its class `envoy`.
  if ((isOpen || owner === "doubtful") && (scope.doubts || className === "envoy")) return "unlikely";
  // Leaving a Gateway out does not make it another's, or a slip in the option would turn the checks off in silence.
  return gateways.length > 0 && owner !== "other" ? "doubtful" : owner;
}

function classOwner(name: string, scope: Scope): Owner {
  const controller = scope.get(Kinds.GatewayClass, "", name)?.spec.controllerName;
  if (controller === scope.options.controllerName) return "us";
  if (name === SHIPPED_CLASS) return controller === undefined ? "us" : "unknown";
  if (hasVariable(controller)) return "doubtful";
  return controller !== undefined || OTHER_CLASSES.test(name) ? "other" : "doubtful";
}

export function gatewayOwner({ metadata, spec }: Gateway, scope: Scope): Owner {
  return ownerOf(metadata, spec.gatewayClassName, scope);
}

/** Whether a Gateway's class is known to be another implementation's, whatever the option `gateways` says. */
export function hasOtherClass({ namespace, name }: { namespace: string; name: string }, scope: Scope): boolean {
  const className = scope.get(Kinds.Gateway, namespace, name)?.spec.gatewayClassName;
  return className !== undefined && classOwner(className, scope) === "other";
}

/** The owner of a Gateway that need not be in the input. */
export function parentOwner(id: { namespace: string; name: string }, scope: Scope): Owner {
  return ownerOf(id, scope.get(Kinds.Gateway, id.namespace, id.name)?.spec.gatewayClassName, scope);
}

/** One Gateway of ours makes a route ours. Where its parents leave the question open, its references may settle it. */
export function routeOwner(route: HTTPRoute, scope: Scope): Owner {
  const { metadata, spec } = route;
  const owners = (spec.parentRefs ?? []).map((ref): Owner => {
    if (!isKind(ref, Kinds.Gateway)) return isOtherParent(ref, scope) ? "other" : "unknown";
    return parentOwner({ namespace: ref.namespace ?? metadata.namespace, name: ref.name }, scope);
  });
  if (owners.includes("us")) return "us";
  if (owners.length === 0 ? isDelegatedTo(route, scope) : owners.every((owner) => owner === "other")) return "other";
  if (referencesOf(route).some(({ to }) => isDelegation(to) || isForeignKind(to, scope.resolvers))) return "other";
  return (["unknown", "doubtful", "unlikely"] as const).find((owner) => owners.includes(owner)) ?? "unknown";
}

function isDelegatedTo({ metadata: { namespace, name, labels } }: HTTPRoute, scope: Scope): boolean {
  const isNamedAs = (name: string) => routesNaming({ ...Kinds.HTTPRoute, namespace, name }, scope).length > 0;
  return labels?.[DELEGATION_LABEL] !== undefined || isNamedAs(name) || isNamedAs("*");
}

/** Whether a parent is one that only other implementations take: a mesh's Service, a delegating route or a kind of theirs. */
export function isOtherParent(ref: ParentRef, scope: Scope): boolean {
  return isMeshParent(ref) || isKind(ref, Kinds.HTTPRoute) || isForeignKind(ref, scope.resolvers);
}

/** The group is empty, or `core` for Linkerd. Left out, it is Gateway API's, which some meshes overlook. */
export function isMeshParent({ kind }: ParentRef): boolean {
  return kind === Kinds.Service.kind;
}

/** The codes of what we do not serve, but another implementation may. */
export const OUR_LIMITS: readonly string[] = [Code.Unsupported, Code.IgnoredField, Code.TooLarge];

/** A problem that holds only if we serve its object, as advice that says so. */
function ifOurs(problem: Problem): Problem {
  const message = `if envoy-backends serves this, which the input does not show: ${problem.message}`;
  return { ...problem, severity: "warning", code: Code.UnsupportedIfOurs, message };
}

/** What we do not support is only a warning in an object that may well be another's. */
export function asFarAsKnown(problems: Problem[], owner: Owner): Problem[] {
  if (owner === "unlikely") return problems.map((one) => (OUR_LIMITS.includes(one.code) ? ifOurs(one) : one));
  if (owner !== "doubtful") return problems;
  return problems.map((problem) => (problem.code === Code.Unsupported ? { ...problem, severity: "warning" } : problem));
}

/** Gateway API lets these take no HTTPRoute. Whether an implementation's own protocol does, such as Istio's HBONE, is up to it. */
const PROTOCOLS = ["HTTP", "HTTPS", "TLS", "TCP", "UDP"];

/** Finds any Gateway of the input, each resolved alone. */
export function gatewayFinder(scope: CheckScope): FindGateway {
  return (qualified) =>
    scope.remember(`gateway ${qualified}`, () => {
      const [namespace = "", name = ""] = qualified.split("/");
      const gateway = scope.get(Kinds.Gateway, namespace, name);
      const [model] = gateway ? resolveGateways([gateway], scope).gateways : [];
      if (!gateway || !model || ["us", "unknown"].includes(gatewayOwner(gateway, scope))) return model;
      for (const listener of model.listeners) listener.takesHttpRoutes ||= !PROTOCOLS.includes(listener.protocol);
      return model;
    });
}
