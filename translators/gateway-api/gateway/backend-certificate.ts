import type { Problem } from "../../../schemas/diagnostic.js";
import { type Gateway, Kinds } from "../../../schemas/kinds.js";
import { qualifiedName } from "../../../schemas/resource.js";
import type { Scope } from "../../resolve/scope.js";
import { Code } from "../../sdk/codes.js";
import { isKind } from "../../sdk/objects.js";
import { createProblemLog } from "../../sdk/reporter.js";
import { STUB_SECRET } from "../../sdk/stub-secret.js";
import { type Certificate, resolveCertificate } from "./resolve-certificate.js";

/** How a Gateway's certificate for backends has fared. It holds no key, so that a renewal leaves the routes alone. */
export interface BackendTls {
  isUsable: boolean;
  problems: Problem[];
}

/** The certificate of `spec.tls.backend`. If it is at fault, backends are reached without one, and may refuse that. */
export function resolveBackendCertificate(
  { metadata: { namespace }, spec }: Gateway,
  scope: Scope,
): { backendTls?: BackendTls; certificate?: Certificate; usedSecrets: string[] } {
  const ref = spec.tls?.backend?.clientCertificateRef;
  if (!ref) return { usedSecrets: [] };
  const to = { ...ref, namespace: ref.namespace ?? namespace };
  const log = createProblemLog();
  const field = "spec.tls.backend.clientCertificateRef";
  const found = resolveCertificate({ to, gatewayNamespace: namespace, field }, scope, log);
  // A stub is no certificate that Envoy would accept.
  const certificate = found?.chain === STUB_SECRET ? undefined : found;
  const mayRead = isKind(to, Kinds.Secret) && !log.problems.some(({ code }) => code === Code.ReferenceNotPermitted);
  return {
    backendTls: { isUsable: certificate !== undefined, problems: log.problems },
    certificate,
    usedSecrets: mayRead ? [qualifiedName(to)] : [],
  };
}
