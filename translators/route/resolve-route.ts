import { isError, type Problem } from "../../schemas/diagnostic.js";
import type { HTTPRoute } from "../../schemas/kinds.js";
import { Code } from "../codes.js";
import { type Objection, objectTo } from "../conditions.js";
import { millisecondsOf } from "../duration.js";
import { createProblemLog, type ProblemLog } from "../reporter.js";
import { attach, type FindGateway, type Parent } from "./attach.js";
import type { BackendShare, Rule, RuleSpec, Unresolved } from "./model.js";
import { type RouteScope, resolveBackendRef } from "./resolve-backend-ref.js";
import { resolveFilters } from "./resolve-filters.js";
import { resolveMatch } from "./resolve-match.js";

export interface RouteModel {
  /** Enough of the object to order it among others. */
  identity: { metadata: { namespace: string; name: string; creationTimestamp?: string } };
  parents: Parent[];
  rules: Rule[];
  /** All problems, those of the two lists below included. */
  problems: Problem[];
  unresolved: Unresolved[];
  /** The errors in matches and filters. */
  invalid: Problem[];
  /** Set if those leave no rule to serve. No parent has then accepted the route. */
  refusal?: Objection;
}

/** The work in hand for one route. */
interface Pass extends RouteScope {
  namespace: string;
  rulesLog: ProblemLog;
  unresolved: Unresolved[];
  referenceProblems: Problem[];
}

export function resolveRoute(route: HTTPRoute, findGateway: FindGateway, routeScope: RouteScope): RouteModel {
  const { namespace, name, creationTimestamp } = route.metadata;
  const parentsLog = createProblemLog();
  const parents = attach(route, findGateway, routeScope.scope, parentsLog);
  if (route.spec.useDefaultGateways === "All") {
    parentsLog.warn(Code.IgnoredField, "spec.useDefaultGateways", "this is not supported; list parentRefs");
  }
  const pass: Pass = { namespace, rulesLog: createProblemLog(), unresolved: [], referenceProblems: [], ...routeScope };
  // The rules of a route for another controller's Gateway are not ours to judge.
  const isOurs = parents.length > 0 || parentsLog.problems.length > 0 || routeScope.scope.isPartial;
  const rules = isOurs ? route.spec.rules.map((rule, index) => resolveRule(rule, `spec.rules[${index}]`, pass)) : [];

  const invalid = pass.rulesLog.problems.filter(isError);
  const extensions = invalid.filter(({ field }) => field.endsWith(".extensionRef"));
  const hasSoundRule = rules.some(({ matches, filters }) => matches.length > 0 && filters !== undefined);
  return {
    identity: { metadata: { namespace, name, creationTimestamp } },
    parents,
    rules,
    problems: [...parentsLog.problems, ...pass.rulesLog.problems, ...pass.referenceProblems],
    unresolved: [...pass.unresolved, ...extensions.map((problem) => ({ reason: "InvalidKind", problem }))],
    invalid,
    refusal: hasSoundRule ? undefined : objectTo("UnsupportedValue", invalid),
  };
}

function resolveRule(spec: RuleSpec, field: string, pass: Pass): Rule {
  const log = pass.rulesLog;
  for (const key of ["retry", "sessionPersistence"] as const) {
    if (spec[key]) log.warn(Code.IgnoredField, `${field}.${key}`, "this is not supported, and has no effect");
  }
  const specs = spec.matches.length > 0 ? spec.matches : [{ path: { type: "PathPrefix", value: "/" } } as const];
  return {
    matches: specs.flatMap((candidate, index) => {
      const match = resolveMatch(candidate, `${field}.matches[${index}]`, log);
      return match ? { index, match } : [];
    }),
    filters: resolveFilters(spec.filters ?? [], { field, isBackendRef: false }, log),
    backends: (spec.backendRefs ?? []).map((ref, index) => resolveShare(ref, `${field}.backendRefs[${index}]`, pass)),
    timeoutMs: timeoutOf(spec.timeouts),
  };
}

function resolveShare(ref: NonNullable<RuleSpec["backendRefs"]>[number], field: string, pass: Pass): BackendShare {
  const log = createProblemLog();
  const { backend, reason } = resolveBackendRef({ ref, routeNamespace: pass.namespace, field }, pass, log);
  const filters = resolveFilters(ref.filters ?? [], { field, isBackendRef: true }, pass.rulesLog);
  pass.referenceProblems.push(...log.problems);
  if (reason) pass.unresolved.push(...log.problems.filter(isError).map((problem) => ({ reason, problem })));
  return { backend: filters && backend, weight: ref.weight, filters: filters ?? {} };
}

/** Routes are not retried, so a request is one backend request, and the tighter of the two limits holds. */
function timeoutOf({ request, backendRequest }: RuleSpec["timeouts"] = {}): number | undefined {
  const given = [request, backendRequest].flatMap((text) => (text === undefined ? [] : millisecondsOf(text)));
  const limits = given.filter((ms) => ms > 0);
  return limits.length > 0 ? Math.min(...limits) : given[0];
}
