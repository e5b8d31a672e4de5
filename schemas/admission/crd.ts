import type { Problem } from "../diagnostic.js";
import { definitionValidator } from "../generated/validators.js";
import { AdmissionCode } from "./codes.js";
import { type Definition, type Schema, valuesOf } from "./definition.js";
import engines from "./engines.cjs";
import { fieldOf, textAt } from "./json.js";
import { AJV_OPTIONS, toJsonSchema } from "./json-schema.js";
import { errorAt, type Path } from "./path.js";
import { linearPattern } from "./pattern.js";
import { checkStructure, type Validator } from "./structure.js";

export function isCrd(object: unknown): boolean {
  return (
    textAt(object, "kind") === "CustomResourceDefinition" &&
    textAt(object, "apiVersion").startsWith("apiextensions.k8s.io/")
  );
}

interface Reading {
  definition?: Definition;
  problems: Problem[];
}

/** The definition in a CRD, or why admission cannot use it. This is not the API server's whole check of a CRD. */
export function readCrd(crd: unknown): Reading {
  if (!isCrd(crd) || textAt(crd, "apiVersion") !== "apiextensions.k8s.io/v1") {
    const message = "must be a CustomResourceDefinition of apiextensions.k8s.io/v1";
    return { problems: [errorAt(["apiVersion"], AdmissionCode.InvalidDefinition, message)] };
  }
  // Go reads a null as absent, and generators write `subresources: null` and the like.
  const spec = JSON.parse(JSON.stringify(fieldOf(crd, "spec") ?? {}), function (_, value) {
    return value === null && !Array.isArray(this) ? undefined : value;
  });
  const flaws = checkStructure(definitionValidator, spec, ["spec"]).map(({ problem }) => problem);
  if (flaws.length > 0) return { problems: flaws.map((flaw) => ({ ...flaw, code: AdmissionCode.InvalidDefinition })) };
  const definition: Definition = spec;
  const problems = definition.versions.flatMap(({ schema }, index) =>
    checkPatterns(schema.openAPIV3Schema, ["spec", "versions", index, "schema", "openAPIV3Schema"]),
  );
  return problems.length > 0 ? { problems } : { definition, problems };
}

/** Compiles the schema of a CRD that `readCrd` has accepted. The first call loads ajv. */
export function compileValidator(schema: Schema): Validator {
  // ajv tells patterns apart by `toString`, which RE2's objects have, and reads `code` only for standalone output.
  const regExp = Object.assign((source: string) => linearPattern(source), { code: "linearPattern" });
  return new (engines.ajv().Ajv)({ ...AJV_OPTIONS, code: { regExp, optimize: false } }).compile(toJsonSchema(schema));
}

function checkPatterns(schema: Schema | undefined, path: Path): Problem[] {
  if (!schema) return [];
  const message = "must be a regular expression in RE2's syntax, which has no lookaround or backreference";
  return [
    ...(isPattern(schema.pattern) ? [] : [errorAt([...path, "pattern"], AdmissionCode.InvalidDefinition, message)]),
    ...Object.entries(schema.properties ?? {}).flatMap(([key, child]) =>
      checkPatterns(child, [...path, "properties", key]),
    ),
    ...(["allOf", "anyOf", "oneOf"] as const).flatMap((keyword) =>
      (schema[keyword] ?? []).flatMap((branch, index) => checkPatterns(branch, [...path, keyword, index])),
    ),
    ...checkPatterns(schema.items, [...path, "items"]),
    ...checkPatterns(schema.not, [...path, "not"]),
    ...checkPatterns(valuesOf(schema), [...path, "additionalProperties"]),
  ];
}

function isPattern(source: string | undefined): boolean {
  try {
    if (source !== undefined) linearPattern(source);
    return true;
  } catch {
    return false;
  }
}
