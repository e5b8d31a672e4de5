import { Code } from "../../sdk/codes.js";
import { sortedUnique } from "../../sdk/collections.js";
import { type Condition, condition, faultCondition, objectionOf } from "../../sdk/conditions.js";
import type { GatewayModel } from "./resolve-gateways.js";

/** The conditions that a Gateway has only under `spec.tls`. */
export function tlsConditions({ backendTls, listeners }: GatewayModel, generation: number | undefined): Condition[] {
  const { problems = [] } = backendTls ?? {};
  const unresolved =
    objectionOf(
      "RefNotPermitted",
      problems.filter(({ code }) => code === Code.ReferenceNotPermitted),
    ) ??
    objectionOf("InvalidClientCertificateRef", problems) ??
    objectionOf(
      "ListenersNotResolved",
      listeners.flatMap((listener) => listener.unresolved?.problems ?? []),
    );
  const fallbacks = listeners.flatMap(({ clientValidation: validation }) =>
    validation?.mode === "AllowInsecureFallback"
      ? { field: `${validation.field}.mode`, message: "clients without a valid certificate are let in" }
      : [],
  );
  const insecure = objectionOf(
    "ConfigurationChanged",
    sortedUnique(fallbacks, ({ field }) => field),
  );
  return [
    ...(backendTls ? [condition("ResolvedRefs", generation, unresolved)] : []),
    ...(insecure ? [faultCondition("InsecureFrontendValidationMode", generation, insecure)] : []),
  ];
}
