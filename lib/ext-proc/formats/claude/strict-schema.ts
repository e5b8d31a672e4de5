// The part of JSON Schema that Anthropic enforces, for structured output and strict tools. It refuses any other keyword.
import { isObject, type JsonObject } from "../../../../schemas/admission/json.js";
import { printJson } from "../neutral/json-text.js";
import { MAX_NESTING } from "../neutral/limits.js";

const FORMATS = ["date-time", "time", "date", "duration", "email", "hostname", "uri", "ipv4", "ipv6", "uuid"];
const KEPT = ["type", "title", "description", "default", "required"];
/** These constrain nothing. */
const DROPPED = ["$schema", "$id", "$comment"];
/** All that may stand beside `anyOf`. */
const BESIDE_UNION = ["title", "description", "default", "$defs", "definitions", "anyOf", "oneOf"];
/** Back references, word boundaries and look-arounds. */
const UNSUPPORTED_PATTERN = /\\[1-9bBk]|\(\?<?[=!]/;
const DEFINITION = /^#\/(?:\$defs|definitions)\/[^/]+$/;

export interface StrictSchema {
  schema: JsonObject;
  /** How many properties are optional, and how many have several types. Anthropic limits both in a request. */
  optional: number;
  unions: number;
}

/**
 * Closes every object, and moves each keyword that Anthropic lacks into the description, where the model still reads it.
 * There is no result for a schema that is recursive or takes arbitrary keys or values, as closing would change its meaning.
 */
export function strictSchema(root: JsonObject): StrictSchema | undefined {
  const references = new Map<string, string[]>();
  const counts = { optional: 0, unions: 0 };
  let isExpressible = true;

  function fit(node: unknown, owner: string): unknown {
    if (!isObject(node) || isOpenEnded(node)) {
      isExpressible = false;
      return node;
    }
    if (typeof node.$ref === "string") {
      isExpressible &&= DEFINITION.test(node.$ref);
      if (!references.has(owner)) references.set(owner, []);
      references.get(owner)?.push(node.$ref);
    }
    const isUnion = Array.isArray(node.anyOf ?? node.oneOf);
    if (isUnion || Array.isArray(node.type)) counts.unions++;
    const [fitted, described]: [JsonObject, [string, unknown][]] = [{}, []];
    for (const [key, value] of Object.entries(node)) {
      if (DROPPED.includes(key) || (isUnion && key === "type")) continue;
      const name = key === "oneOf" && !node.anyOf ? "anyOf" : key;
      const kept = isUnion && !BESIDE_UNION.includes(key) ? undefined : fitKeyword(name, value, owner);
      if (kept !== undefined) fitted[name] = kept;
      else if (key !== "additionalProperties") described.push([key, value]);
    }
    if (!isUnion && describesObject(node)) {
      fitted.additionalProperties = false;
      const required = Array.isArray(node.required) ? node.required.length : 0;
      counts.optional += Math.max(0, Object.keys(node.properties ?? {}).length - required);
    }
    return withDescribed(fitted, described);
  }

  /** The keyword's value as Anthropic takes it, if it does. */
  function fitKeyword(key: string, value: unknown, owner: string): unknown {
    if (key === "items") return isObject(value) ? fit(value, owner) : undefined;
    if (key === "anyOf" || key === "allOf") return Array.isArray(value) ? value.map((v) => fit(v, owner)) : undefined;
    if (key !== "properties" && key !== "$defs" && key !== "definitions") return isKept(key, value) ? value : undefined;
    if (!isObject(value)) return undefined;
    const ownerOf = (name: string) => (key === "properties" ? owner : `#/${key}/${name}`);
    return Object.fromEntries(Object.entries(value).map(([name, inner]) => [name, fit(inner, ownerOf(name))]));
  }

  const schema = fit(root, "#");
  return isExpressible && isObject(schema) && !hasCycle(references) ? { schema, ...counts } : undefined;
}

/** Adds keywords to a schema's description. */
export function withDescribed(schema: JsonObject, keywords: [string, unknown][]): JsonObject {
  if (keywords.length === 0) return schema;
  const note = `Must also satisfy: ${printJson(Object.fromEntries(keywords))}`;
  return { ...schema, description: typeof schema.description === "string" ? `${schema.description}\n\n${note}` : note };
}

function isKept(key: string, value: unknown): boolean {
  const isPrimitive = (item: unknown) => item === null || typeof item !== "object";
  if (key === "enum") return Array.isArray(value) && value.every(isPrimitive);
  if (key === "const") return isPrimitive(value);
  if (key === "minItems") return value === 0 || value === 1;
  if (key === "format") return FORMATS.some((format) => format === value);
  if (key === "pattern") return typeof value === "string" && !UNSUPPORTED_PATTERN.test(value);
  return key === "$ref" || KEPT.includes(key);
}

function describesObject({ type, properties }: JsonObject): boolean {
  return isObject(properties) || [type].flat().includes("object");
}

function isOpenEnded(node: JsonObject): boolean {
  if (node.anyOf || node.oneOf) return isObject(node.properties);
  // The closed objects of an `allOf` would each refuse the keys of the others.
  if (Array.isArray(node.allOf)) return node.allOf.length > 1 || describesObject(node);
  if (!describesObject(node)) return !["type", "$ref", "enum", "const"].some((key) => key in node);
  if (node.patternProperties || isObject(node.additionalProperties)) return true;
  return node.additionalProperties !== false && Object.keys(node.properties ?? {}).length === 0;
}

/** A chain too long to follow counts as a cycle. */
function hasCycle(references: Map<string, string[]>): boolean {
  const finite = new Set<string>();
  function ends(name: string, depth: number): boolean {
    if (finite.has(name)) return true;
    if (depth > MAX_NESTING || references.get(name)?.some((next) => !ends(next, depth + 1))) return false;
    finite.add(name);
    return true;
  }
  return ![...references.keys()].every((name) => ends(name, 0));
}
