import type { Problem } from "../../../schemas/diagnostic.js";
import { type HTTPRoute, Kinds } from "../../../schemas/kinds.js";
import { qualifiedName } from "../../../schemas/resource.js";
import { isForeignKind, isKnownKind } from "../../resolve/foreign-kinds.js";
import { checkGrant } from "../../resolve/reference-grant.js";
import type { BackendId, CheckScope, Scope } from "../../resolve/scope.js";
import { Code } from "../../sdk/codes.js";
import { isKind, kindName } from "../../sdk/objects.js";
import { createProblemLog, type Reporter } from "../../sdk/reporter.js";
import { attach } from "../route/attach.js";
import { resolveBackendRef } from "../route/resolve-backend-ref.js";
import { gatewayFinder, isMeshParent } from "./owners.js";
import { BY_LABEL, isDelegation, type RouteReference, referencesOf } from "./route-references.js";

/** References that name no object: kgateway's label, and a host that Istio knows. */
const NOT_OBJECTS = [BY_LABEL, { group: "networking.istio.io", kind: "Hostname" }];

/** Checks a route of another implementation for its references alone, by the rules that Gateway API sets for all. */
export function otherRouteProblems(route: HTTPRoute, scope: CheckScope): Problem[] {
  const log = createProblemLog();
  attach(route, gatewayFinder(scope), scope, log);
  const { parentRefs = [] } = route.spec;
  const isMesh = parentRefs.length > 0 && parentRefs.every(isMeshParent);
  for (const { to: given, field, isExtension } of referencesOf(route)) {
    // Linkerd calls the core group by name.
    const to = isMesh && given.group === "core" ? { ...given, group: "" } : given;
    if (!isKnownKind(to, scope.resolvers) && !isForeignKind(to, scope.resolvers)) {
      // It names no group to use, as the one that is meant may be that implementation's own.
      log.error(
        Code.InvalidReference,
        field,
        `no ${to.kind} is known in the group "${to.group}"; check group and kind`,
      );
    } else if (isExtension || isDelegation(to)) {
      checkExists({ to, field }, scope, log);
    } else {
      // A mesh route needs no ReferenceGrant.
      checkBackend({ to, field }, isMesh ? to.namespace : route.metadata.namespace, scope, log);
    }
  }
  return log.problems;
}

type Reference = Pick<RouteReference, "to" | "field">;

function checkBackend({ to, field }: Reference, routeNamespace: string, scope: Scope, log: Reporter): void {
  if (isKnownKind(to, scope.resolvers)) {
    const portProblems = (id: BackendId) => missingPort(id, scope);
    resolveBackendRef({ ref: to, routeNamespace, field }, { scope, portProblems }, log);
  } else if (checkGrant({ from: { ...Kinds.HTTPRoute, namespace: routeNamespace }, to, field }, scope, log)) {
    checkExists({ to, field }, scope, log);
  }
}

function checkExists({ to, field }: Reference, scope: Scope, log: Reporter): void {
  // kgateway's `*` is every route of a namespace, and Traefik's `api@internal` is built in.
  const isObject = !/[*@]/.test(to.name) && !NOT_OBJECTS.some((kind) => isKind(to, kind));
  if (!isObject || scope.has(to, to.namespace, to.name)) return;
  const kind = isKnownKind(to, scope.resolvers) ? to.kind : kindName(to);
  log.error(Code.ReferenceNotFound, field, `${kind} ${qualifiedName(to)} does not exist; create it`);
}

/** A Service of type ExternalName need list no ports. */
function missingPort(id: BackendId, scope: Scope): Problem[] {
  const spec = isKind(id, Kinds.Service) ? scope.get(Kinds.Service, id.namespace, id.name)?.spec : undefined;
  const ports = spec?.ports?.map(({ port }) => port) ?? [];
  if (spec?.type === "ExternalName" || ports.length === 0 || id.port === undefined || ports.includes(id.port))
    return [];
  const message = `Service "${id.name}" has no port ${id.port}; use ${ports.join(" or ")}`;
  return [{ severity: "error", code: Code.InvalidReference, field: "", message }];
}
