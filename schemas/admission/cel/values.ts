import type { CelInput, CelList, CelMap } from "@bufbuild/cel";
import { childOf, type Schema } from "../definition.js";
import engines from "../engines.cjs";
import { formatKey, parseDuration } from "../formats.js";
import { isObject, type JsonObject } from "../json.js";
import { evaluate } from "./evaluate.js";
import { emptySchemas } from "./library/opaque.js";

const RESERVED = new Set(
  "true false null in as break const continue else for function if import let loop package namespace return var void while".split(
    " ",
  ),
);
const ESCAPES: Readonly<Record<string, string>> = { __: "underscores", ".": "dot", "-": "dash", "/": "slash" };

/** Gives a value the CEL type that its schema implies. Objects become Maps, in which no key is special. */
export function toCel(value: unknown, schema: Schema = {}): CelInput {
  const { celList, celMap } = engines.cel();
  if (Array.isArray(value)) return withSchemaIfEmpty(celList(value.map((item) => toCel(item, schema.items))), schema);
  if (isObject(value)) return withSchemaIfEmpty(celMap(toMap(value, schema)), schema);
  if (typeof value === "number") return schema.type !== "number" && Number.isInteger(value) ? BigInt(value) : value;
  if (typeof value === "string") return fromString(value, schema);
  return typeof value === "boolean" ? value : null;
}

/** An empty collection has no item to show its type, so its schema is kept for it. */
function withSchemaIfEmpty(collection: CelList | CelMap, schema: Schema): CelInput {
  if (collection.size === 0) emptySchemas.set(collection, schema);
  return collection;
}

/** The names by which a rule may select a field. */
function celNamesOf(field: string): string[] {
  if (RESERVED.has(field)) return [`__${field}__`, field];
  return [field.replace(/__|[-./]/g, (found) => `__${ESCAPES[found]}__`)];
}

function toMap(object: JsonObject, schema: Schema): Map<string, CelInput> {
  const map = new Map<string, CelInput>();
  for (const [key, value] of Object.entries(object)) {
    // A field that is null counts as absent, though a map's value does not.
    if (schema.properties && value === null) continue;
    const converted = toCel(value, childOf(schema, key));
    for (const name of schema.properties ? celNamesOf(key) : [key]) map.set(name, converted);
  }
  return map;
}

function fromString(text: string, { format }: Schema): CelInput {
  const convert = (expression: string, self: string) => {
    const result = evaluate(expression, { self });
    return result.outcome === "value" ? result.value : text;
  };
  switch (formatKey(format)) {
    case "byte":
      return Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
    case "date":
      return convert("timestamp(self)", `${text}T00:00:00Z`);
    case "datetime":
      return convert("timestamp(self)", text.toUpperCase());
    case "duration":
      return convert("duration(self)", `${parseDuration(text)?.toFixed(9)}s`);
    default:
      return text;
  }
}
