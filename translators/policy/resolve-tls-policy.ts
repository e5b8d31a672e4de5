import { type BackendTLSPolicy, Kinds } from "../../schemas/kinds.js";
import { Code } from "../codes.js";
import { type Condition, condition, objectTo } from "../conditions.js";
import type { Outcome, ResolveContext, Resolver } from "../plugin.js";
import { isKind } from "../scope.js";
import { type PolicyTarget, resolveValidation, winningPolicy } from "./tls-policy.js";

const MAX_ANCESTORS = 16;

/** Checks the policy itself. Its targets look it up when they are resolved. */
export const tlsPolicyResolver: Resolver<BackendTLSPolicy, true> = {
  ...Kinds.BackendTLSPolicy,
  backendRef: "nothing",

  resolve(policy, context) {
    const { targetRefs, validation, options = {} } = policy.spec;
    resolveValidation(validation, context, context);
    for (const [index, target] of targetRefs.entries()) {
      const field = `spec.targetRefs[${index}]`;
      checkTarget(target, field, context);
      const winner = winningPolicy(target, context)?.metadata.name ?? policy.metadata.name;
      if (winner === policy.metadata.name) continue;
      context.error(Code.PolicyNotApplied, field, `the older policy "${winner}" has this target; keep one of the two`);
    }
    if (Object.keys(options).length > 0) context.warn(Code.IgnoredField, "spec.options", "no option is supported");
    return true;
  },

  targets: (policy) => policy.spec.targetRefs,

  status: (outcome) => ({
    ancestors: outcome.gateways.slice(0, MAX_ANCESTORS).map((gateway) => ({
      ancestorRef: { ...Kinds.Gateway, ...gateway },
      controllerName: outcome.controllerName,
      conditions: policyConditions(outcome),
    })),
  }),
};

function checkTarget(target: PolicyTarget, field: string, context: ResolveContext): void {
  const { kind, name, sectionName } = target;
  const notApplied = (reason: string) => context.warn(Code.PolicyNotApplied, field, reason);
  if (isKind(target, Kinds.Service)) {
    const ports = context.get(Kinds.Service, name)?.spec?.ports;
    if (ports && sectionName !== undefined && !ports.some((port) => port.name === sectionName)) {
      notApplied(`Service "${name}" has no port named "${sectionName}"; correct sectionName`);
    }
  } else if (isKind(target, Kinds.Backend)) {
    const type = context.get(Kinds.Backend, name)?.spec?.type;
    if (type === "AWS" || type === "DynamicForwardProxy") notApplied(`it does not apply to a Backend of type ${type}`);
    if (sectionName !== undefined) notApplied("a Backend has no sections; remove sectionName");
  } else {
    notApplied(`it does not apply to a ${kind}; name a Service or a Backend`);
  }
}

function policyConditions({ errors, warnings, generation }: Outcome): Condition[] {
  const conflicts = errors.filter(({ code }) => code === Code.PolicyNotApplied);
  const badRefs = errors.filter(({ field }) => field.startsWith("spec.validation.caCertificateRefs"));
  const badKinds = badRefs.filter(({ code }) => code === Code.InvalidReference);
  const refusal =
    objectTo("Conflicted", conflicts) ?? objectTo("NoValidCACertificate", badRefs) ?? objectTo("Invalid", errors);
  const unresolved = objectTo("InvalidKind", badKinds) ?? objectTo("InvalidCACertificateRef", badRefs);
  return [condition("Accepted", generation, refusal, warnings), condition("ResolvedRefs", generation, unresolved)];
}
