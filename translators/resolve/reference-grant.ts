import { Kinds, type ReferenceGrant } from "../../schemas/kinds.js";
import type { GroupKind } from "../../schemas/resource.js";
import { Code } from "../sdk/codes.js";
import { indexBy } from "../sdk/list-index.js";
import type { Reporter } from "../sdk/reporter.js";
import type { Scope } from "./scope.js";

export interface Reference {
  from: GroupKind & { namespace: string };
  to: GroupKind & { namespace: string; name: string };
  field: string;
}

const granting = indexBy<ReferenceGrant>(({ spec }) =>
  spec.from.flatMap((from) => spec.to.map((to) => grantKey(from, to))),
);

function grantKey(from: Reference["from"], to: GroupKind & { name?: string }): string {
  return JSON.stringify([from.group, from.kind, from.namespace, to.group, to.kind, to.name]);
}

/** Whether a reference stays in its namespace or has a ReferenceGrant. A refusal never tells if the target exists. */
export function checkGrant({ from, to, field }: Reference, scope: Scope, reporter: Reporter): boolean {
  if (from.namespace === to.namespace) return true;
  // The grant is likely to be wherever the target is.
  if (scope.isPartial && !scope.has(to, to.namespace, to.name)) return true;
  const grants = scope.list(Kinds.ReferenceGrant, to.namespace);
  const isGranted = [to.name, undefined].some((name) => granting(grants, grantKey(from, { ...to, name })).length > 0);
  if (!isGranted) {
    const message = `${to.kind} ${to.namespace}/${to.name} is in another namespace; add a ReferenceGrant there, from the ${from.kind}s of "${from.namespace}"`;
    reporter.error(Code.ReferenceNotPermitted, field, message);
  }
  return isGranted;
}
