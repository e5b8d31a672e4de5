import { isError, type Problem } from "../../../schemas/diagnostic.js";
import { Kinds } from "../../../schemas/kinds.js";
import { isForeignKind } from "../../resolve/foreign-kinds.js";
import { checkGrant } from "../../resolve/reference-grant.js";
import type { BackendId, Scope } from "../../resolve/scope.js";
import { Code } from "../../sdk/codes.js";
import { kindName } from "../../sdk/objects.js";
import { backendRefOf } from "../../sdk/policy-plugin.js";
import type { Reporter } from "../../sdk/reporter.js";
import { isStubService } from "../../sdk/stub-service.js";
import type { RuleSpec } from "./model.js";

type BackendRef = Omit<NonNullable<RuleSpec["backendRefs"]>[number], "weight">;

/** What a route is resolved against. */
export interface RouteScope {
  scope: Scope;
  /** What is wrong with one port of an object. Such a kind has no status, so its routes report for it. */
  portProblems(backend: BackendId): readonly Problem[];
}

interface ResolvedBackendRef {
  /** Set even for a port that is at fault, so that the policy which is to blame has a Gateway to report under. */
  backend?: BackendId;
  /** What makes `ResolvedRefs` false. */
  reason?: "InvalidKind" | "RefNotPermitted" | "BackendNotFound";
}

export function resolveBackendRef(
  { ref, routeNamespace, field }: { ref: BackendRef; routeNamespace: string; field: string },
  { scope, portProblems }: RouteScope,
  reporter: Reporter,
): ResolvedBackendRef {
  const { group, kind, name, namespace = routeNamespace, port } = ref;
  const resolver = scope.resolvers.get(kindName(ref));
  if (!resolver || backendRefOf(resolver) === "nothing") {
    reporter.error(Code.InvalidReference, field, kindAdvice(ref, scope));
    return { reason: "InvalidKind" };
  }
  const to = { group, kind, namespace, name };
  const from = { namespace: routeNamespace, ...Kinds.HTTPRoute };
  if (!checkGrant({ from, to, field }, scope, reporter)) return { reason: "RefNotPermitted" };
  if (!scope.has(to, namespace, name)) {
    reporter.error(
      Code.ReferenceNotFound,
      field,
      `${kind} ${namespace}/${name} does not exist; ${absenceAdvice(to, scope)}`,
    );
    return { reason: "BackendNotFound" };
  }
  if (resolver.backendRef !== "port") return { backend: to };
  if (isStubService(scope.get(to, namespace, name)) && scope.has(Kinds.Backend, namespace, name)) {
    const message = `Service ${namespace}/${name} is only a stub; ${absenceAdvice(to, scope)}`;
    reporter.warn(Code.ReferenceNotFound, field, message);
  }
  const backend = { ...to, port };
  const problems = portProblems(backend);
  for (const { severity, code, message } of problems)
    reporter[severity === "error" ? "error" : "warn"](code, field, message);
  return { backend, reason: problems.some(isError) ? "BackendNotFound" : undefined };
}

function kindAdvice(ref: BackendRef, { resolvers }: Scope): string {
  const routable = [...resolvers.values()].filter((resolver) => backendRefOf(resolver) !== "nothing");
  const groups = routable.filter(({ kind }) => kind === ref.kind).map(({ group }) => `"${group}"`);
  if (groups.length > 0 && isForeignKind(ref, resolvers)) {
    return `${kindName(ref)} is another project's kind, so these requests get 500; attach the route to that project's Gateway, or name a Service`;
  }
  if (groups.length > 0) return `${ref.kind} is not in the group "${ref.group}"; set group to ${groups.join(" or ")}`;
  const kinds = [...new Set(routable.map(({ kind }) => kind))].sort();
  return `a route cannot send requests to a ${ref.kind}; use one of ${kinds.join(", ")}`;
}

/** A backendRef without `group` and `kind` means a Service, which is easily forgotten. */
function absenceAdvice({ kind, namespace, name }: BackendId, scope: Scope): string {
  const meansBackend = kind === Kinds.Service.kind && scope.has(Kinds.Backend, namespace, name);
  return meansBackend
    ? `for the Backend of that name, add group: ${Kinds.Backend.group} and kind: Backend`
    : "create it";
}
