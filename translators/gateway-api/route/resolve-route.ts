import { isError, type Problem } from "../../../schemas/diagnostic.js";
import { type HTTPRoute, Kinds } from "../../../schemas/kinds.js";
import type { AttachedPolicy } from "../../resolve/scope.js";
import { unappliedPolicies } from "../../resolve/unapplied-policies.js";
import { Code } from "../../sdk/codes.js";
import { type Objection, objectionOf } from "../../sdk/conditions.js";
import { kindName } from "../../sdk/objects.js";
import { createProblemLog, type ProblemLog } from "../../sdk/reporter.js";
import { millisecondsOf } from "../../sdk/units.js";
import { attach, type FindGateway, type Parent } from "./attach.js";
import type { BackendShare, Rule, RuleSpec, Unresolved } from "./model.js";
import { type RouteScope, resolveBackendRef } from "./resolve-backend-ref.js";
import { checkOwnHeaders, resolveFilters } from "./resolve-filters.js";
import { matchesOf, resolveMatch } from "./resolve-match.js";
import { resolveMirrors } from "./resolve-mirrors.js";
import { resolveRulePolicies } from "./resolve-policies.js";
import { resolveRetry } from "./resolve-retry.js";
import { matchSize, sizeFault } from "./route-size.js";

export interface RouteModel {
  /** Enough of the object to order it among others. */
  identity: { metadata: { namespace: string; name: string; creationTimestamp?: string } };
  parents: Parent[];
  rules: Rule[];
  /** All problems, those of the two lists below included. */
  problems: Problem[];
  unresolved: Unresolved[];
  /** The errors in matches, filters and policies. */
  invalid: Problem[];
  /** Set if those leave no rule to serve. No parent has then accepted the route. */
  refusal?: Objection;
}

/** The work in hand for one route. */
interface Pass extends RouteScope {
  namespace: string;
  attached: readonly AttachedPolicy[];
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
  const target = { metadata: route.metadata, ...Kinds.HTTPRoute };
  const attached = routeScope.scope.policies.attachedTo(target);
  const pass: Pass = {
    namespace,
    attached,
    rulesLog: createProblemLog(),
    unresolved: [],
    referenceProblems: [],
    ...routeScope,
  };
  // The rules of a route for another controller's Gateway are not ours to judge.
  const isOurs = parents.length > 0 || parentsLog.problems.length > 0 || routeScope.scope.isPartial;
  const rules = isOurs ? resolveRules(route, parents, pass) : [];
  if (isOurs && attached.length > 0) {
    const sections = route.spec.rules.map((rule) => rule.name);
    pass.rulesLog.problems.push(...unappliedPolicies(target, sections, routeScope.scope));
  }

  const invalid = pass.rulesLog.problems.filter(isError);
  const extensions = invalid.filter(({ field }) => field.endsWith(".extensionRef"));
  const hasSoundRule = rules.some(({ matches, filters }) => matches.length > 0 && filters !== undefined);
  return {
    identity: { metadata: { namespace, name, creationTimestamp } },
    parents,
    rules,
    problems: [...parentsLog.problems, ...pass.rulesLog.problems, ...pass.referenceProblems],
    unresolved: [
      ...pass.unresolved,
      ...extensions.map((problem) => ({
        reason: problem.code === Code.Unsupported ? "InvalidKind" : "InvalidPolicy",
        problem,
      })),
    ],
    invalid,
    refusal: hasSoundRule ? undefined : objectionOf("UnsupportedValue", invalid),
  };
}

/** The size is checked first, since compiling the expressions of an oversized route would take long. */
function resolveRules({ spec }: HTTPRoute, parents: readonly Parent[], pass: Pass): Rule[] {
  const rules = spec.rules.map((rule) => ({
    rule,
    matches: matchesOf(rule).map((match, index) => ({ index, match, size: matchSize(match, rule) })),
  }));
  const sizes = rules.flatMap(({ matches }) => matches.map(({ size }) => size));
  const fault = sizeFault(sizes, parents, spec.hostnames?.length ?? 0);
  if (fault) return pass.rulesLog.error(Code.TooLarge, "spec.rules", fault) ?? [];
  return rules.map(({ rule, matches }, index) => resolveRule(rule, matches, `spec.rules[${index}]`, pass));
}

function resolveRule(spec: RuleSpec, matches: Rule["matches"], field: string, pass: Pass): Rule {
  const log = pass.rulesLog;
  if (spec.sessionPersistence) {
    log.warn(Code.IgnoredField, `${field}.sessionPersistence`, "this is not supported, and has no effect");
  }
  const { namespace, attached, scope } = pass;
  const filters = resolveFilters(spec.filters ?? [], { field, isBackendRef: false }, log);
  const { policies, isSound } = resolveRulePolicies(spec, { namespace, attached, field }, scope, log);
  const mirrors = resolveMirrors(spec.filters ?? [], { routeNamespace: namespace, field }, pass);
  for (const { reason, problems } of mirrors) noteReference(reason, problems, pass);
  return {
    name: spec.name,
    matches: matches.flatMap(({ index, match: candidate, size }) => {
      const match = resolveMatch(candidate, `${field}.matches[${index}]`, log);
      return match ? { index, match, size } : [];
    }),
    filters: isSound ? filters : undefined,
    policies,
    backends: (spec.backendRefs ?? []).map((ref, index) => resolveShare(ref, index, { spec, field }, pass)),
    mirrors: mirrors.flatMap(({ mirror }) => mirror ?? []),
    timeouts: { requestMs: limitOf(spec.timeouts?.request), attemptTimeoutMs: limitOf(spec.timeouts?.backendRequest) },
    retry: spec.retry && resolveRetry(spec.retry, `${field}.retry`, log),
  };
}

function resolveShare(
  ref: NonNullable<RuleSpec["backendRefs"]>[number],
  index: number,
  rule: { spec: RuleSpec; field: string },
  pass: Pass,
): BackendShare {
  const field = `${rule.field}.backendRefs[${index}]`;
  const log = createProblemLog();
  const { backend, reason } = resolveBackendRef({ ref, routeNamespace: pass.namespace, field }, pass, log);
  const filters = resolveFilters(ref.filters ?? [], { field, isBackendRef: true }, pass.rulesLog);
  const object =
    backend && (rule.spec.filters || ref.filters) && pass.scope.get(backend, backend.namespace, backend.name);
  if (object) {
    const own = pass.scope.resolvers.get(kindName(ref))?.ownHeaders?.(object) ?? [];
    const target = { backend: `${ref.kind} "${ref.name}"`, own };
    checkOwnHeaders(rule.spec.filters ?? [], { field: rule.field, ...target }, pass.rulesLog);
    checkOwnHeaders(ref.filters ?? [], { field, ...target }, pass.rulesLog);
  }
  noteReference(reason, log.problems, pass);
  return { backend: filters && backend, weight: ref.weight, filters: filters ?? {} };
}

function noteReference(reason: string | undefined, problems: readonly Problem[], pass: Pass): void {
  pass.referenceProblems.push(...problems);
  if (reason) pass.unresolved.push(...problems.filter(isError).map((problem) => ({ reason, problem })));
}

function limitOf(duration: string | undefined): number | undefined {
  return duration === undefined ? undefined : millisecondsOf(duration);
}
