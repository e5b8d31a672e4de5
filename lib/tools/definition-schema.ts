const string = { type: "string" };
const boolean = { type: "boolean" };
const number = { type: "number" };
const count = { type: "integer", minimum: 0 };
const node = { $ref: "#/definitions/node" };
const listOf = (items: object) => ({ type: "array", items });
const record = (required: string[], properties: object) => ({ type: "object", required, properties });

const rule = record(["rule"], {
  rule: string,
  message: string,
  messageExpression: string,
  reason: string,
  fieldPath: string,
  optionalOldSelf: boolean,
});

const nodeFields = {
  type: { enum: ["object", "array", "string", "integer", "number", "boolean"] },
  nullable: boolean,
  enum: { type: "array" },
  format: string,
  pattern: string,
  minLength: count,
  maxLength: count,
  minimum: number,
  maximum: number,
  exclusiveMinimum: boolean,
  exclusiveMaximum: boolean,
  multipleOf: { type: "number", exclusiveMinimum: 0 },
  items: node,
  minItems: count,
  maxItems: count,
  properties: { type: "object", additionalProperties: node },
  additionalProperties: { if: boolean, else: node },
  required: listOf(string),
  minProperties: count,
  maxProperties: count,
  allOf: listOf(node),
  anyOf: listOf(node),
  oneOf: listOf(node),
  not: node,
  "x-kubernetes-list-type": { enum: ["atomic", "set", "map"] },
  "x-kubernetes-list-map-keys": listOf(string),
  "x-kubernetes-validations": listOf(rule),
};

const version = record(["name", "served", "schema"], {
  name: string,
  served: boolean,
  subresources: { type: "object" },
  schema: record(["openAPIV3Schema"], { openAPIV3Schema: node }),
});

/** A JSON Schema for the `Definition` type, which a user's CRD must fit before admission relies on it. */
export const DEFINITION_SCHEMA = {
  ...record(["group", "scope", "names", "versions"], {
    group: { type: "string", minLength: 1 },
    scope: { enum: ["Namespaced", "Cluster"] },
    names: record(["kind"], { kind: string }),
    versions: { ...listOf(version), minItems: 1 },
  }),
  definitions: { node: record([], nodeFields) },
};
