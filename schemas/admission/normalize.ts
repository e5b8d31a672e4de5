import { childOf, type Schema } from "./definition.js";
import { isObject, type JsonObject, setField } from "./json.js";
import { RESOURCE_FIELDS } from "./metadata-schema.js";
import type { Path } from "./path.js";

/** A field that its parent's schema does not have. */
export interface UnknownField {
  parent: Path;
  key: string;
  schema: Schema;
}

interface Walk {
  path: (string | number)[];
  unknown: UnknownField[];
}

/**
 * Does what the API server does before it validates: drops unknown fields and nulls, and fills in defaults. The result
 * is a copy, though it shares with the input those parts that the schema says nothing about.
 */
export function normalize(object: JsonObject, schema: Schema): { object: JsonObject; unknown: UnknownField[] } {
  const walk: Walk = { path: [], unknown: [] };
  return { object: copyObject(object, schema, walk, true), unknown: walk.unknown };
}

function copy(given: unknown, schema: Schema, step: string | number, walk: Walk): unknown {
  const isAbsent = given === undefined || (given === null && !schema.nullable);
  const value = isAbsent ? (schema.default ?? given) : given;
  if (typeof value !== "object" || value === null) return value;
  walk.path.push(step);
  const result = isObject(value)
    ? copyObject(value, schema, walk, schema["x-kubernetes-embedded-resource"] === true)
    : copyList(value, schema, walk);
  walk.path.pop();
  return result;
}

function copyList(list: object, { items }: Schema, walk: Walk): unknown {
  return items && Array.isArray(list) ? list.map((item, index) => copy(item, items, index, walk) ?? null) : list;
}

function copyObject(object: JsonObject, schema: Schema, walk: Walk, isResource: boolean): JsonObject {
  const result: JsonObject = {};
  for (const key of Object.keys(object)) {
    const given = object[key];
    if (given === undefined) continue;
    const child = (isResource ? RESOURCE_FIELDS.get(key) : undefined) ?? childOf(schema, key);
    if (child) {
      const value = copy(given, child, key, walk);
      if (value !== null || child.nullable) setField(result, key, value);
    } else if (schema["x-kubernetes-preserve-unknown-fields"] || schema.additionalProperties === true) {
      setField(result, key, given);
    } else {
      walk.unknown.push({ parent: [...walk.path], key, schema });
    }
  }
  for (const [key, child] of defaultedFields(schema)) {
    if (!Object.hasOwn(result, key)) setField(result, key, copy(undefined, child, key, walk));
  }
  return result;
}

const defaulted = new WeakMap<Schema, [string, Schema][]>();

function defaultedFields(schema: Schema): [string, Schema][] {
  let fields = defaulted.get(schema);
  if (!fields) {
    fields = Object.entries(schema.properties ?? {}).filter(([, child]) => (child.default ?? null) !== null);
    defaulted.set(schema, fields);
  }
  return fields;
}
