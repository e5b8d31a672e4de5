import {
  type Admission,
  admissionOfUnrendered,
  createAdmission,
  idIn,
  type UnrenderedObjects,
} from "../../schemas/admission/admit.js";
import { isCrd } from "../../schemas/admission/crd.js";
import { fingerprint, isObject, textAt } from "../../schemas/admission/json.js";
import { editsBetween } from "../../schemas/admission/suggest.js";
import { Kinds } from "../../schemas/kinds.js";
import type { GroupKind } from "../../schemas/resource.js";
import { isIgnorable } from "../plugins/built-in-resolvers.js";
import { targetEntries } from "../resolve/policy-targets.js";
import { sortedUnique } from "../sdk/collections.js";
import { isKind, kindOf } from "../sdk/objects.js";
import type { ResolvedOptions } from "../sdk/options.js";

export function isBackendCrd(object: unknown): boolean {
  const kind = isCrd(object) && {
    group: textAt(object, "spec", "group"),
    kind: textAt(object, "spec", "names", "kind"),
  };
  return kind && isKind(kind, Kinds.Backend);
}

/** The admission of a translation whose input holds these Backend CRDs. They count for less than those of the options. */
export function inputAdmission(
  inputCrds: readonly unknown[],
  crds: readonly object[],
  options: ResolvedOptions,
): Admission {
  const { namespace } = options;
  const { admit } = admissionUnder([...sortedUnique(inputCrds, fingerprint), ...crds], options);
  const readable =
    inputCrds.length > 0 && !crds.some(isBackendCrd) ? createAdmission({ kgateway: "any", namespace }) : undefined;
  return {
    admit(input) {
      const verdict = admit(input);
      // A CRD of a release that we do not know may admit fields that we would not read.
      const isBackend = verdict.outcome === "admitted" && isKind(kindOf(idIn(verdict)), Kinds.Backend);
      return readable && isBackend ? readable.admit(verdict.object) : verdict;
    },
  };
}

/**
 * Files a refused policy under the kind that its author meant, so that it closes its targets as any other refused policy
 * does. A slip in `apiVersion`, `kind` or the name would otherwise leave them open.
 */
export function keepingPolicies({ admit }: Admission, policyKinds: readonly GroupKind[]): Admission {
  return {
    admit(input) {
      const verdict = admit(input);
      if (verdict.outcome !== "refused" || targetEntries(input).length === 0) return verdict;
      const { id } = verdict;
      const meant =
        policyKinds.find((kind) => isKind(kind, kindOf(id))) ??
        policyKinds.find(({ kind }) => editsBetween(kind.toLowerCase(), id.kind.toLowerCase()) <= 1);
      if (!meant) return verdict;
      const apiVersion = `${meant.group}/${id.apiVersion.split("/").at(-1)}`;
      return { ...verdict, id: { ...id, apiVersion, kind: meant.kind, name: id.name || "(no name)" } };
    },
  };
}

/** The API server's verdict, except that a policy which the options leave to the host passes unchecked. */
export function admissionUnder(
  crds: readonly unknown[],
  { kgateway, namespace, ignorePolicies }: Partial<ResolvedOptions>,
  unrendered?: UnrenderedObjects,
): Admission {
  const { admit } = admissionOfUnrendered({ crds, kgateway, namespace }, unrendered);
  return {
    admit(input) {
      const verdict = admit(input);
      if (!ignorePolicies || !isObject(input) || !isIgnorable(kindOf(idIn(verdict)))) return verdict;
      const { apiVersion, kind, ...metadata } = idIn(verdict);
      return { outcome: "unknown", object: { ...input, apiVersion, kind, metadata }, problems: [] };
    },
  };
}
