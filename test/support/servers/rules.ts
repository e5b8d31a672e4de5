// The words in which a stand-in states what its API takes. A rule is a function of a value and the path to it.

/** What the real API would answer with an error. */
export class Refusal extends Error {
  constructor(message, status = 400) {
    super(message);
    this.status = status;
  }
}

export function refuseIf(condition, message, status?) {
  if (condition) throw new Refusal(message, status);
}

const rule = (holds, expected) => (value, path) => refuseIf(!holds(value), `${path}: should be ${expected}`);
const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value);
const below = (path, key) => (path ? `${path}.${key}` : key);

export const anything = () => {};
export const boolean = rule((value) => typeof value === "boolean", "a boolean");
export const string = rule((value) => typeof value === "string", "a string");
export const notBlank = rule((value) => typeof value === "string" && value.trim() !== "", "text that is not blank");
export const anyObject = rule(isObject, "an object");
export const matching = (pattern) => rule((value) => typeof value === "string" && pattern.test(value), `${pattern}`);
export const base64 = matching(/^[A-Za-z0-9+/]+={0,2}$/);
export const oneOf = (...values) => rule((value) => values.includes(value), `one of ${values.join(", ")}`);
export const nullable = (inner) => (value, path) => value === null || inner(value, path);
export const stringOr =
  (other, text = string) =>
  (value, path) =>
    (typeof value === "string" ? text : other)(value, path);

export function number(min, max) {
  return rule((value) => typeof value === "number" && value >= min && value <= max, `from ${min} to ${max}`);
}

export function integer(min = -Infinity, max = Infinity) {
  return rule((value) => Number.isInteger(value) && value >= min && value <= max, `an integer from ${min} to ${max}`);
}

export function list(item, min = 0, max = Infinity) {
  return (value, path) => {
    refuseIf(!Array.isArray(value), `${path}: should be a list`);
    refuseIf(value.length < min || value.length > max, `${path}: should have from ${min} to ${max} items`);
    for (const [index, each] of value.entries()) item(each, below(path, index));
  };
}

/** An object with all of `required`, any of `optional`, and nothing else. */
export function closed(required, optional = {}) {
  const rules = new Map(Object.entries({ ...required, ...optional }));
  return (value, path = "") => {
    anyObject(value, path);
    for (const key of Object.keys(required)) refuseIf(!(key in value), `${below(path, key)}: Field required`);
    for (const [key, each] of Object.entries(value)) {
      refuseIf(!rules.has(key), `${below(path, key)}: Extra inputs are not permitted`);
      rules.get(key)(each, below(path, key));
    }
  };
}

/** An object whose field `tag` says which rule the rest of it follows. */
export function tagged(tag, rules, usual?) {
  return (value, path) => {
    anyObject(value, path);
    const { [tag]: name = usual, ...rest } = value;
    oneOf(...Object.keys(rules))(name, below(path, tag));
    rules[name](rest, path);
  };
}

/** An object with exactly one of `choices`, and any of `beside`. */
export function union(choices, beside = {}) {
  const fields = closed({}, { ...choices, ...beside });
  return (value, path) => {
    fields(value, path);
    const names = Object.keys(choices);
    refuseIf(names.filter((name) => name in value).length !== 1, `${path}: should set one of ${names.join(", ")}`);
  };
}

export const hasDuplicates = (values) => new Set(values).size < values.length;

/** The schema and all that are nested in it. */
export function subschemas(schema) {
  if (!isObject(schema)) return [];
  const { properties = {}, $defs = {}, items, anyOf = [] } = schema;
  return [schema, ...[...Object.values(properties), ...Object.values($defs), items, ...anyOf].flatMap(subschemas)];
}

/** Constrained decoding, at OpenAI and Anthropic alike, takes no object that is open to further keys. */
export function checkClosedSchema(schema, path) {
  const isOpen = (each) => each.type === "object" && each.additionalProperties !== false;
  refuseIf(subschemas(schema).some(isOpen), `${path}: 'additionalProperties' must be explicitly set to false`);
}
