import type { ErrorObject } from "ajv";
import type { Problem } from "../diagnostic.js";
import { AdmissionCode } from "./codes.js";
import { FORMATS } from "./formats.js";
import { fieldOf } from "./json.js";
import { errorAt, type Path } from "./path.js";
import { alternatives, nearest } from "./suggest.js";

/** A validator that ajv has compiled. */
export interface Validator {
  (value: unknown): boolean;
  errors?: ErrorObject[] | null;
}

/** A problem, and the path of the value that has it. For a missing field, that value is its parent. */
export interface Finding {
  path: Path;
  problem: Problem;
  /** Set where the schema offers several forms, so that the fields beside the value bear on the problem. */
  isOfBranch: boolean;
}

const BRANCH = /\/(?:anyOf|oneOf|not)\b/;
const VARIABLE = /\$\{\w/;

/** Checks types, bounds and required fields, and reports them under the API server's reasons. */
export function checkStructure(validator: Validator, root: unknown, base: Path = []): Finding[] {
  if (validator(root)) return [];
  const errors = withoutUnlikelyBranches(validator.errors ?? []);
  const mistyped = new Set(errors.filter(({ keyword }) => keyword === "type").map((error) => error.instancePath));
  const misfits = new Set(errors.filter(({ keyword }) => /Length$/.test(keyword)).map((error) => error.instancePath));
  return errors
    .filter(({ keyword, instancePath }) => keyword === "type" || (keyword !== "if" && !mistyped.has(instancePath)))
    .filter(({ keyword, instancePath }) => keyword !== "pattern" || !misfits.has(instancePath))
    .map((error) => {
      const { path, value } = follow(root, error.instancePath, base);
      const field = error.keyword === "required" ? [...path, error.params.missingProperty] : path;
      const [code, message] = describe(error, value);
      const cure =
        typeof value === "string" && VARIABLE.test(value)
          ? "; if it holds a variable, give that a value with --var"
          : "";
      return { path, problem: errorAt(field, code, message + cure), isOfBranch: BRANCH.test(error.schemaPath) };
    });
}

/** Of the branches of a failed `anyOf` or `oneOf`, keeps the errors of the one that the author seems to have meant. */
function withoutUnlikelyBranches(errors: readonly ErrorObject[]): ErrorObject[] {
  const kept: ErrorObject[] = [];
  for (const error of errors) {
    if (error.keyword === "anyOf" || error.keyword === "oneOf") {
      const prefix = `${error.schemaPath}/`;
      const branchOf = ({ schemaPath }: ErrorObject) => Number.parseInt(schemaPath.slice(prefix.length), 10);
      const inner = kept.splice(kept.findLastIndex(({ schemaPath }) => !schemaPath.startsWith(prefix)) + 1);
      const ruledOut = inner.filter(({ keyword }) => keyword === "enum" || keyword === "not").map(branchOf);
      const meant = inner.find((one) => !ruledOut.includes(branchOf(one))) ?? inner[0];
      if (meant && !error.params.passingSchemas) kept.push(...inner.filter((one) => branchOf(one) === branchOf(meant)));
    }
    kept.push(error);
  }
  return kept;
}

function follow(root: unknown, pointer: string, base: Path): { path: Path; value: unknown } {
  const path = [...base];
  let value = root;
  for (const token of pointer.split("/").slice(1)) {
    const key = token.replaceAll("~1", "/").replaceAll("~0", "~");
    path.push(Array.isArray(value) ? Number(key) : key);
    value = Array.isArray(value) ? value[Number(key)] : fieldOf(value, key);
  }
  return { path, value };
}

/** No message repeats a value, as any string may be a secret in the wrong place. */
function describe({ keyword, params }: ErrorObject, value: unknown): [code: string, message: string] {
  const { Invalid, NotSupported, Required, TooLong, TooMany, TypeInvalid } = AdmissionCode;
  const count = (one: string, many: string) => `${params.limit} ${params.limit === 1 ? one : many}`;
  switch (keyword) {
    case "required":
      return [Required, "is required; add it"];
    case "type":
      return [TypeInvalid, describeType([params.type].flat(), value)];
    case "format":
      return [TypeInvalid, `must be ${FORMATS[params.format]?.description ?? "an integer of at most 64 bits"}`];
    case "enum":
      return [NotSupported, describeEnum(params.allowedValues, value)];
    case "pattern":
      return [Invalid, `must match ${params.pattern}`];
    case "minLength":
      return [Invalid, params.limit === 1 ? "must not be empty" : `must have at least ${params.limit} characters`];
    case "maxLength":
      return [TooLong, `must have at most ${count("character", "characters")}`];
    case "minItems":
      return [Invalid, `must have at least ${count("item", "items")}`];
    case "maxItems":
      return [TooMany, `must have at most ${count("item", "items")}`];
    case "minProperties":
      return [Invalid, `must have at least ${count("field", "fields")}`];
    case "maxProperties":
      return [TooMany, `must have at most ${count("field", "fields")}`];
    case "minimum":
      return [Invalid, `must be at least ${params.limit}`];
    case "maximum":
      return [Invalid, `must be at most ${params.limit}`];
    case "exclusiveMinimum":
      return [Invalid, `must be more than ${params.limit}`];
    case "exclusiveMaximum":
      return [Invalid, `must be less than ${params.limit}`];
    case "multipleOf":
      return [Invalid, `must be a multiple of ${params.multipleOf}`];
    case "oneOf":
      return [Invalid, "must have exactly one of the forms that the schema lists under oneOf"];
    case "anyOf":
      return [Invalid, "must have one of the forms that the schema lists under anyOf"];
    default:
      return [Invalid, `has a form that the schema rules out with "${keyword}"`];
  }
}

const TYPE_NAMES: Readonly<Record<string, string>> = {
  array: "a list",
  boolean: "true or false",
  integer: "an integer",
  null: "null",
  number: "a number",
  object: "a mapping",
  string: "a string",
};

function describeType(expected: string[], value: unknown): string {
  const actual = value === null ? "null" : Array.isArray(value) ? "array" : typeof value;
  const found = actual === "boolean" ? "a boolean" : (TYPE_NAMES[actual] ?? actual);
  const wanted = alternatives(expected.map((type) => TYPE_NAMES[type] ?? type));
  if (actual === "number" && expected.join() === "integer") return "must be a whole number";
  return `must be ${wanted}, not ${found}${cureForType(expected, value)}`;
}

function cureForType(expected: string[], value: unknown): string {
  if (expected.includes("string") && typeof value === "number") return "; quote it";
  if (expected.includes("string") && typeof value === "boolean") {
    return "; quote it, as YAML reads y, n, yes, no, on and off as booleans";
  }
  if (expected.includes("array")) return '; start each item with "- "';
  if (expected.includes("object") && Array.isArray(value)) return '; remove the "- "';
  const literal = expected.includes("boolean") ? /^(?:true|false)$/i : /^-?\d+(?:\.\d+)?$/;
  const isQuoted = typeof value === "string" && !expected.includes("object") && literal.test(value);
  return isQuoted ? "; remove the quotes" : "";
}

function describeEnum(allowed: unknown[], value: unknown): string {
  const names = allowed.map((one) => (typeof one === "string" ? one : JSON.stringify(one)));
  const close = typeof value === "string" ? nearest(value, names) : undefined;
  return `must be ${alternatives(names)}${close === undefined ? "" : `; did you mean "${close}"?`}`;
}
