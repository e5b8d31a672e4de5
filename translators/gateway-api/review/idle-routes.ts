// Routes and rules that are sound, and yet send no request anywhere.
import type { Problem } from "../../../schemas/diagnostic.js";
import { type HTTPRoute, Kinds } from "../../../schemas/kinds.js";
import type { Scope } from "../../resolve/scope.js";
import { Code } from "../../sdk/codes.js";
import { isKind } from "../../sdk/objects.js";
import { createProblemLog, type Reporter } from "../../sdk/reporter.js";
import type { RuleSpec } from "../route/model.js";
import { isOtherParent } from "./owners.js";
import { hasVariable } from "./variables.js";

export function idleRouteWarnings({ spec }: HTTPRoute, scope: Scope): Problem[] {
  const log = createProblemLog();
  const { parentRefs = [], useDefaultGateways, rules } = spec;
  if (parentRefs.length === 0 && useDefaultGateways !== "All") {
    log.warn(Code.RouteWithoutParent, "spec.parentRefs", "no Gateway serves this route; name one here");
  }
  for (const [index, ref] of parentRefs.entries()) {
    if (isKind(ref, Kinds.Gateway) || isOtherParent(ref, scope) || [ref.group, ref.kind].some(hasVariable)) continue;
    const message = `a ${ref.kind} of the group "${ref.group}" takes no routes; for a Gateway, leave out group and kind`;
    log.warn(Code.RouteWithoutParent, `spec.parentRefs[${index}]`, message);
  }
  for (const [index, rule] of rules.entries()) checkWeights(rule, `spec.rules[${index}]`, log);
  return log.problems;
}

function checkWeights({ backendRefs = [], filters = [] }: RuleSpec, field: string, log: Reporter): void {
  if (backendRefs.length === 0 || backendRefs.some(({ weight }) => weight !== 0)) return;
  // Such an extension may answer every request itself, as a DirectResponse does.
  if (filters.some(({ extensionRef }) => extensionRef && !isKind(extensionRef, Kinds.TrafficPolicy))) return;
  const message = "every backend has the weight 0, so the rule's requests reach none and fail; give one a weight";
  log.warn(Code.ZeroWeights, `${field}.backendRefs`, message);
}
