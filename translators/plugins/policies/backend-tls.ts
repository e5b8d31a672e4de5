import { type BackendTLSPolicy, Kinds } from "../../../schemas/kinds.js";
import {
  Code,
  type Condition,
  condition,
  isKind,
  type Outcome,
  objectionOf,
  type PolicyResolver,
  type ResolveContext,
  readCertificates,
  type UpstreamTls,
  whyAbsent,
} from "../../sdk/index.js";

type Validation = BackendTLSPolicy["spec"]["validation"];
type CaReference = NonNullable<Validation["caCertificateRefs"]>[number];

/** Over four times all the public roots. Every cluster that uses a bundle carries its own copy. */
export const MAX_CA_BYTES = 1024 * 1024;

/** It needs no hook for a cluster: TLS bears on a backend's own model, so the backend reads it with `context.policy`. */
export const backendTlsPolicy: PolicyResolver<BackendTLSPolicy, UpstreamTls> = {
  ...Kinds.BackendTLSPolicy,
  attachesTo: [Kinds.Service, Kinds.Backend],
  reads: [Kinds.ConfigMap, Kinds.Backend],

  resolve({ spec: { targetRefs, validation, options = {} } }, context) {
    const tls = resolveValidation(validation, context);
    for (const [index, target] of targetRefs.entries()) {
      const spec = isKind(target, Kinds.Backend) ? context.get(Kinds.AnyBackend, target.name)?.spec : undefined;
      const type = spec?.type ?? (spec?.aws ? "AWS" : spec?.dynamicForwardProxy && "DynamicForwardProxy");
      if (type !== "AWS" && type !== "DynamicForwardProxy") continue;
      context.warn(
        Code.PolicyNotApplied,
        `spec.targetRefs[${index}]`,
        `it does not apply to a Backend of type ${type}`,
      );
    }
    if (Object.keys(options).length > 0) context.warn(Code.IgnoredField, "spec.options", "no option is supported");
    return tls;
  },

  conditions({ errors, warnings, generation }: Outcome): Condition[] {
    const conflicts = errors.filter(({ code }) => code === Code.PolicyNotApplied);
    const badRefs = errors.filter(({ field }) => field.startsWith("spec.validation.caCertificateRefs"));
    const badKinds = badRefs.filter(({ code }) => code === Code.InvalidReference);
    const refusal =
      objectionOf("Conflicted", conflicts) ??
      objectionOf("NoValidCACertificate", badRefs) ??
      objectionOf("Invalid", errors);
    const unresolved = objectionOf("InvalidKind", badKinds) ?? objectionOf("InvalidCACertificateRef", badRefs);
    return [condition("Accepted", generation, refusal, warnings), condition("ResolvedRefs", generation, unresolved)];
  },
};

function resolveValidation(validation: Validation, context: ResolveContext): UpstreamTls {
  const { hostname, caCertificateRefs = [], wellKnownCACertificates = "System", subjectAltNames = [] } = validation;
  if (wellKnownCACertificates !== "System") {
    const field = "spec.validation.wellKnownCACertificates";
    context.error(Code.Unsupported, field, 'only "System" is supported; use it, or list caCertificateRefs');
  }
  const ca = readCas(caCertificateRefs, context);
  const names = subjectAltNames.map(({ type, hostname = "", uri = "" }) =>
    type === "URI" ? ({ type, value: uri } as const) : ({ type: "DNS", value: hostname } as const),
  );
  return {
    sni: hostname,
    verify: { ca: ca || undefined, names: names.length > 0 ? names : [{ type: "DNS", value: hostname }] },
  };
}

/** The size is checked first, because parsing a large bundle takes seconds. */
function readCas(references: readonly CaReference[], context: ResolveContext): string | undefined {
  const field = "spec.validation.caCertificateRefs";
  const sizeOf = ({ name }: CaReference) => context.get(Kinds.ConfigMap, name)?.data?.["ca.crt"]?.length ?? 0;
  if (references.reduce((sum, reference) => sum + sizeOf(reference), 0) > MAX_CA_BYTES) {
    const message = "the CA certificates are more than the limit of 1 MiB; keep only those that sign for the targets";
    return context.error(Code.TooLarge, field, message);
  }
  return references.map((reference, index) => readCa(reference, `${field}[${index}]`, context)).join("");
}

function readCa(reference: CaReference, field: string, context: ResolveContext): string | undefined {
  const { name } = reference;
  if (!isKind(reference, Kinds.ConfigMap)) {
    return context.error(Code.InvalidReference, field, 'name a ConfigMap, with the certificates under "ca.crt"');
  }
  const configMap = context.get(Kinds.ConfigMap, name);
  if (!configMap) {
    return context.error(
      Code.ReferenceNotFound,
      field,
      `ConfigMap "${name}" ${whyAbsent(Kinds.ConfigMap, name, context)}`,
    );
  }
  const certificates = readCertificates(configMap.data?.["ca.crt"] ?? "");
  if (certificates) return certificates.join("");
  return context.error(Code.InvalidValue, field, `ConfigMap "${name}" needs PEM certificates under "ca.crt"`);
}
