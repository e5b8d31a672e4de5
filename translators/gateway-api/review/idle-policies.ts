// Policies that are sound, and yet apply to nothing.
import type { Problem } from "../../../schemas/diagnostic.js";
import { type Gateway, type HTTPRoute, Kinds } from "../../../schemas/kinds.js";
import type { GroupKind, Resource } from "../../../schemas/resource.js";
import { isKnownKind } from "../../resolve/foreign-kinds.js";
import { policyKey, type TargetEntry, targetEntries, targetKind } from "../../resolve/policy-targets.js";
import type { CheckScope, PolicyId } from "../../resolve/scope.js";
import { Code } from "../../sdk/codes.js";
import { groupBy } from "../../sdk/collections.js";
import { labelTexts, withLabels } from "../../sdk/label-selector.js";
import { isKind, kindName, kindOf } from "../../sdk/objects.js";
import { isPolicy } from "../../sdk/policy-plugin.js";
import { createProblemLog } from "../../sdk/reporter.js";
import { gatewayOwner, routeOwner } from "./owners.js";
import { hasVariable } from "./variables.js";

/** Another team's repository or a Helm chart often holds all objects of these kinds, and a host those of its own. */
const OFTEN_ELSEWHERE: readonly GroupKind[] = [Kinds.Gateway, Kinds.Service];

/**
 * Makes the check that warns of a policy's targets that are not there. `objects` has every definition of a repeated
 * name, as any of them may be the one that is meant. `named` is all that routes name, which is taken to exist.
 */
export function idlePolicyChecker(
  objects: readonly Resource[],
  named: readonly PolicyId[],
  scope: CheckScope,
): (object: Resource) => Problem[] {
  const once = <T>(key: string, compute: () => T) => scope.remember(`idle ${key}`, compute);
  const indexOf = (kind: GroupKind) =>
    once(`objects ${kindName(kind)}`, () => indexNames(objects.filter((object) => isKind(kindOf(object), kind))));
  const namedOf = (kind: GroupKind) =>
    once(`named ${kindName(kind)}`, () =>
      indexNames(named.flatMap((id) => (isKind(id, kind) ? { metadata: id } : []))),
    );

  /** Whether an entry reaches an object, or might once variables are replaced and refused objects mended. */
  function mayReach({ name, matchLabels }: TargetEntry, kind: GroupKind, namespace: string): boolean {
    if (name !== undefined && scope.has(kind, namespace, name)) return true;
    const index = indexOf(kind);
    const mayBeElsewhere = OFTEN_ELSEWHERE.some((one) => isKind(kind, one)) || !isKnownKind(kind, scope.resolvers);
    if (index.isEmpty && mayBeElsewhere) return true;
    if ([namespace, name, ...labelTexts(matchLabels)].some(hasVariable)) return true;
    if (name !== undefined) return index.mayHave(namespace, name) || namedOf(kind).mayHave(namespace, name);
    return once(`selector ${JSON.stringify([kindName(kind), namespace, matchLabels])}`, () => {
      const hasUnknownLabels = once(`labels ${policyKey({ ...kind, namespace, name: "" })}`, () =>
        [...index.within(namespace), ...namedOf(kind).within(namespace)].some(
          ({ metadata }) =>
            !scope.get(kind, metadata.namespace, metadata.name) || labelTexts(metadata.labels).some(hasVariable),
        ),
      );
      if (hasUnknownLabels || scope.refused(kind, namespace).length > 0) return true;
      const selectsIn = (key: string) => withLabels(index.within(key) as Resource[], matchLabels).length > 0;
      return selectsIn(namespace) || selectsIn(ANY) || selectsOthers(kind, matchLabels);
    });
  }

  /** kgateway can let the selectors of one namespace reach into all. */
  function selectsOthers(kind: GroupKind, matchLabels: TargetEntry["matchLabels"]): boolean {
    const ownerOf = (object: Resource) =>
      isKind(kind, Kinds.Gateway)
        ? gatewayOwner(object as Gateway, scope)
        : isKind(kind, Kinds.HTTPRoute) && routeOwner(object as HTTPRoute, scope);
    const mayBeOthers = (object: Resource) => ["other", "doubtful"].some((owner) => owner === ownerOf(object));
    const others = once(`others ${kindName(kind)}`, () => scope.list(kind).filter(mayBeOthers));
    return withLabels(others, matchLabels).length > 0;
  }

  function absenceOf({ name }: TargetEntry, kind: GroupKind, namespace: string): string {
    if (name === undefined) {
      return `this selects nothing, as the input has no ${kind.kind} with these labels in the namespace "${namespace}"; check the labels`;
    }
    const other = indexOf(kind).namespaceOf(name);
    const cure = other ? `a policy applies only in its own namespace, so create it in "${other}"` : "check the name";
    return `this targets nothing, as the input has no ${kind.kind} ${namespace}/${name}; ${cure}`;
  }

  return (object) => {
    const resolver = scope.resolvers.get(kindName(kindOf(object)));
    if (!resolver || !isPolicy(resolver)) return [];
    const { namespace, name } = object.metadata;
    const log = createProblemLog();
    const entries = targetEntries(object);
    for (const entry of entries) {
      const kind = targetKind(entry, resolver);
      if (!kind || (entry.namespace ?? namespace) !== namespace || mayReach(entry, kind, namespace)) continue;
      log.warn(Code.PolicyWithoutTarget, entry.field, absenceOf(entry, kind, namespace));
    }
    if (entries.length > 0 || [namespace, name].some(hasVariable)) return log.problems;
    // A route that admission refused may name any policy.
    if (!namedOf(resolver).mayHave(namespace, name) && scope.refused(Kinds.HTTPRoute, namespace).length === 0) {
      const message = isKind(resolver, Kinds.DirectResponse)
        ? "no route in the input names this; add an ExtensionRef to a rule"
        : "this policy has no target, and no route in the input names it; add targetRefs";
      log.warn(Code.PolicyWithoutTarget, "spec", message);
    }
    return log.problems;
  };
}

/** Stands for a name or a namespace that holds a variable. */
const ANY = "*";

type Named = { metadata: Pick<Resource["metadata"], "namespace" | "name" | "labels"> };

/** Some objects of one kind, by their namespaces and names. */
function indexNames(objects: readonly Named[]) {
  const keyOf = (text: string) => (hasVariable(text) ? ANY : text);
  const keys = new Set(objects.map(({ metadata }) => `${keyOf(metadata.namespace)}/${keyOf(metadata.name)}`));
  const byNamespace = groupBy(objects, ({ metadata }) => [keyOf(metadata.namespace)]);
  const namespaces = new Map(objects.map(({ metadata }) => [metadata.name, metadata.namespace]));
  return {
    isEmpty: objects.length === 0,
    mayHave: (namespace: string, name: string) =>
      [namespace, ANY].some((key) => keys.has(`${key}/${name}`) || keys.has(`${key}/${ANY}`)),
    within: (namespace: string): readonly Named[] => byNamespace.get(namespace) ?? [],
    namespaceOf: (name: string) => namespaces.get(name),
  };
}
