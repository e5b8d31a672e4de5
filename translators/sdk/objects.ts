import { textAt } from "../../schemas/admission/json.js";
import { type GroupKind, groupOf, type Resource } from "../../schemas/resource.js";
import { indexBy } from "./list-index.js";
import type { ResolveContext } from "./plugin.js";

/** `Kind.group` as kubectl writes it, or the kind alone in the core group. */
export function kindName({ group, kind }: { group: string; kind: string }): string {
  return group === "" ? kind : `${kind}.${group}`;
}

/** An object's group and kind. */
export function kindOf({ apiVersion, kind }: { apiVersion: string; kind: string }): GroupKind {
  return { group: groupOf(apiVersion), kind };
}

/** Whether a reference names this group and kind. */
export function isKind(reference: { group: string; kind: string }, { group, kind }: GroupKind): boolean {
  return reference.group === group && reference.kind === kind;
}

/** By `kindName`. Of two for one kind, the later wins. */
export function byKind<T extends GroupKind>(items: readonly T[]): Map<string, T> {
  return new Map(items.map((item) => [kindName(item), item]));
}

/**
 * `PREFIX_NAMESPACE_NAME_PORT`, as in kgateway. Kubernetes names hold no underscore, so two objects never share one.
 */
export function clusterName(prefix: string, { metadata }: Resource, port = 0): string {
  return `${prefix}_${metadata.namespace}_${metadata.name}_${port}`;
}

/** Finds objects by name, even those that admission refused. */
export const withName = indexBy<unknown>((input) => [textAt(input, "metadata", "name")]);

/**
 * The end of a message about an object that `context.get` did not find. It tells one that does not exist from one that
 * admission refused, and says what to do.
 */
export function whyAbsent(kind: GroupKind, name: string, context: Pick<ResolveContext, "refused">): string {
  const isRefused = withName(context.refused(kind), name).length > 0;
  return isRefused ? "has errors of its own; mend those first" : "does not exist; create it";
}
