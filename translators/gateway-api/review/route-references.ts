import { textAt, valueAt } from "../../../schemas/admission/json.js";
import { type HTTPRoute, Kinds } from "../../../schemas/kinds.js";
import type { GroupKind } from "../../../schemas/resource.js";
import { isForeignKind } from "../../resolve/foreign-kinds.js";
import { policyKey } from "../../resolve/policy-targets.js";
import type { BackendId, Scope } from "../../resolve/scope.js";
import { indexBy } from "../../sdk/list-index.js";
import { byKind, isKind } from "../../sdk/objects.js";
import type { ParentRef } from "../route/attach.js";
import type { FilterSpec } from "../route/model.js";

/** An object that a rule names. */
export interface RouteReference {
  to: BackendId;
  field: string;
  /** Set for an `ExtensionRef`. All others are to backends. */
  isExtension: boolean;
}

export type GatewayRef = ParentRef & { namespace: string };

/** kgateway hands a rule to the routes that have this label, with the backendRef's name for its value. */
export const DELEGATION_LABEL = "delegation.kgateway.dev/label";
export const BY_LABEL: GroupKind = { group: "delegation.kgateway.dev", kind: "label" };

/** Whether a backendRef hands its rule's requests to other routes, as kgateway allows. */
export function isDelegation(ref: GroupKind): boolean {
  return isKind(ref, Kinds.HTTPRoute) || isKind(ref, BY_LABEL);
}

/** The backends, mirrors and extensions of all rules. */
export function referencesOf({ metadata, spec }: HTTPRoute): RouteReference[] {
  const found: RouteReference[] = [];
  function add(ref: (Omit<BackendId, "namespace"> & { namespace?: string }) | undefined, field: string) {
    if (!ref) return;
    const { group, kind, name, namespace = metadata.namespace, port } = ref;
    found.push({ to: { group, kind, namespace, name, port }, field, isExtension: field.endsWith(".extensionRef") });
  }
  function addFilters(filters: readonly FilterSpec[] = [], field: string) {
    for (const [index, { extensionRef, requestMirror }] of filters.entries()) {
      add(extensionRef, `${field}.filters[${index}].extensionRef`);
      add(requestMirror?.backendRef, `${field}.filters[${index}].requestMirror.backendRef`);
    }
  }
  for (const [index, { filters, backendRefs = [] }] of spec.rules.entries()) {
    addFilters(filters, `spec.rules[${index}]`);
    for (const [at, ref] of backendRefs.entries()) {
      add(ref, `spec.rules[${index}].backendRefs[${at}]`);
      addFilters(ref.filters, `spec.rules[${index}].backendRefs[${at}]`);
    }
  }
  return found;
}

const naming = indexBy<HTTPRoute>((route) => new Set(referencesOf(route).map(({ to }) => policyKey(to))));

/** The routes whose rules name an object. */
export function routesNaming(id: BackendId, scope: Scope): readonly HTTPRoute[] {
  return naming(scope.list(Kinds.HTTPRoute), policyKey(id));
}

/** The Gateways that a route names as its parents. */
export function gatewayRefsOf({ metadata, spec: { parentRefs = [] } }: HTTPRoute): GatewayRef[] {
  return parentRefs
    .filter((ref) => isKind(ref, Kinds.Gateway))
    .map((ref) => ({ ...ref, namespace: ref.namespace ?? metadata.namespace }));
}

/** The kinds of other projects that routes name. The objects have met no schema, so no shape is assumed. */
export function foreignKindsIn(objects: readonly unknown[]): GroupKind[] {
  const below = (parents: readonly unknown[], key: string) => parents.flatMap((parent) => valueAt(parent, key) ?? []);
  const routes = objects.filter((object) => textAt(object, "kind") === Kinds.HTTPRoute.kind);
  const rules = below(below(routes, "spec"), "rules");
  const backends = below(rules, "backendRefs");
  const filters = below([...rules, ...backends], "filters");
  const refs = [
    ...backends,
    ...below(filters, "extensionRef"),
    ...below(below(filters, "requestMirror"), "backendRef"),
  ];
  const kinds = byKind(refs.map((ref) => ({ group: textAt(ref, "group"), kind: textAt(ref, "kind") })));
  return [...kinds.values()].filter((kind) => isForeignKind(kind));
}
