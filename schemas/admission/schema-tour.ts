import { type Schema, valuesOf } from "./definition.js";
import { fieldOf, isObject } from "./json.js";
import { oldItemOf } from "./lists.js";
import type { Path } from "./path.js";

/** Called with a value, its old version if there is one, and a path that is only good until the call returns. */
export type Visitor = (value: unknown, old: unknown, schema: Schema, path: Path) => void;

/** Visits the values of an object that have a schema of interest, parents first. */
export type Tour = (value: unknown, old: unknown, visit: Visitor, path: (string | number)[]) => void;

/** Plans a tour that goes only where the schema has wanted nodes. It is `undefined` if there are none. */
export function planTour(schema: Schema, isWanted: (schema: Schema) => boolean): Tour | undefined {
  const legs = [fieldsLeg(schema, isWanted), itemsLeg(schema, isWanted), valuesLeg(schema, isWanted)];
  const tours = legs.filter((leg) => leg !== undefined);
  if (isWanted(schema)) tours.unshift((value, old, visit, path) => visit(value, old, schema, path));
  if (tours.length <= 1) return tours[0];
  return (value, old, visit, path) => {
    for (const tour of tours) tour(value, old, visit, path);
  };
}

function descend(
  tour: Tour,
  step: Path[number],
  value: unknown,
  old: unknown,
  visit: Visitor,
  path: Path[number][],
): void {
  if (value === undefined || value === null) return;
  path.push(step);
  tour(value, old ?? undefined, visit, path);
  path.pop();
}

function fieldsLeg({ properties = {} }: Schema, isWanted: (schema: Schema) => boolean): Tour | undefined {
  const fields = Object.entries(properties).flatMap(([key, child]) => {
    const tour = planTour(child, isWanted);
    return tour ? [{ key, tour }] : [];
  });
  if (fields.length === 0) return undefined;
  return (value, old, visit, path) => {
    for (const { key, tour } of fields) descend(tour, key, fieldOf(value, key), fieldOf(old, key), visit, path);
  };
}

function itemsLeg(schema: Schema, isWanted: (schema: Schema) => boolean): Tour | undefined {
  const tour = schema.items && planTour(schema.items, isWanted);
  if (!tour) return undefined;
  return (value, old, visit, path) => {
    if (!Array.isArray(value)) return;
    for (const [index, item] of value.entries()) descend(tour, index, item, oldItemOf(item, old, schema), visit, path);
  };
}

function valuesLeg(schema: Schema, isWanted: (schema: Schema) => boolean): Tour | undefined {
  const values = valuesOf(schema);
  const tour = values && planTour(values, isWanted);
  if (!tour) return undefined;
  return (value, old, visit, path) => {
    if (!isObject(value)) return;
    for (const key of Object.keys(value)) descend(tour, key, value[key], fieldOf(old, key), visit, path);
  };
}
