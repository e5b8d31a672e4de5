import { isError, type Problem } from "../../../schemas/diagnostic.js";
import { type Condition, condition, faultCondition, objectionOf } from "../../sdk/conditions.js";
import type { Parent, ParentRef } from "./attach.js";
import type { RouteModel } from "./resolve-route.js";

interface Author {
  controllerName: string;
  generation: number | undefined;
}

/** Our entries of `status.parents`. With none, the writer still has to take out those that it wrote before. */
export function routeStatus(route: RouteModel, { controllerName, generation }: Author): object {
  return {
    parents: route.parents.map((parent) => ({
      parentRef: parent.ref,
      controllerName,
      conditions: conditionsOf(route, parent, generation),
    })),
  };
}

export function refusedRouteStatus(refs: ParentRef[], problems: readonly Problem[], author: Author): object {
  const conditions = [
    condition("Accepted", author.generation, objectionOf("UnsupportedValue", problems.filter(isError))),
  ];
  return { parents: refs.map((parentRef) => ({ parentRef, controllerName: author.controllerName, conditions })) };
}

function conditionsOf(route: RouteModel, { refusal }: Parent, generation: number | undefined): Condition[] {
  const { invalid, unresolved, problems } = route;
  const objection = refusal ?? route.refusal;
  const warnings = problems.filter((problem) => !isError(problem));
  const references = unresolved.map(({ problem }) => problem);
  const conditions = [
    condition("Accepted", generation, objection, warnings),
    condition("ResolvedRefs", generation, objectionOf(unresolved[0]?.reason ?? "", references)),
  ];
  if (objection || invalid.length === 0) return conditions;
  // Gateway API prescribes how this message starts.
  const dropped = invalid.map(({ field, message }) => ({ field: `Dropped Rule ${field}`, message }));
  return [
    ...conditions,
    faultCondition("PartiallyInvalid", generation, { reason: "UnsupportedValue", problems: dropped }),
  ];
}
