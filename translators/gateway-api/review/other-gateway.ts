import type { Problem } from "../../../schemas/diagnostic.js";
import type { Gateway } from "../../../schemas/kinds.js";
import { isForeignKind } from "../../resolve/foreign-kinds.js";
import type { Scope } from "../../resolve/scope.js";
import { Code } from "../../sdk/codes.js";
import { createProblemLog } from "../../sdk/reporter.js";
import { resolveCertificate } from "../gateway/resolve-certificate.js";

const OF_REFERENCES: readonly string[] = [Code.ReferenceNotFound, Code.SecretNotFound, Code.ReferenceNotPermitted];

/**
 * Checks a Gateway of another class for its references alone. `asOurs` are its problems if we were to serve it, which
 * miss the certificates of the listeners that we would refuse.
 */
export function otherGatewayProblems({ metadata, spec }: Gateway, asOurs: readonly Problem[], scope: Scope): Problem[] {
  const log = createProblemLog();
  const gatewayNamespace = metadata.namespace;
  for (const [index, { tls }] of spec.listeners.entries()) {
    for (const [at, ref] of (tls?.certificateRefs ?? []).entries()) {
      if (tls?.mode === "Passthrough" || isForeignKind(ref, scope.resolvers)) continue;
      const to = { ...ref, namespace: ref.namespace ?? gatewayNamespace };
      const field = `spec.listeners[${index}].tls.certificateRefs[${at}]`;
      resolveCertificate({ to, gatewayNamespace, field }, scope, log);
    }
  }
  return [
    ...log.problems.filter(({ code }) => code !== Code.InvalidSecret),
    ...asOurs.filter(({ code, field }) => OF_REFERENCES.includes(code) && !field.startsWith("spec.listeners")),
  ];
}
