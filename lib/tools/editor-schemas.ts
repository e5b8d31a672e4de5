import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { SchemaObject } from "ajv";
import type { Schema } from "../../schemas/admission/definition.js";
import { toJsonSchema } from "../../schemas/admission/json-schema.js";
import { METADATA } from "../../schemas/admission/metadata-schema.js";
import { Kinds } from "../../schemas/kinds.js";
import { readDefinitions, type Shape, shapesOf } from "./bundled-definitions.js";
import { backendShapes, policyShapes } from "./kgateway-definitions.js";

const DRAFT = "http://json-schema.org/draft-07/schema#";

/**
 * Writes JSON Schemas for editors: `<group>/<kind>_<version>.json` for each bundled CRD, and `all.json`, which picks one
 * by `apiVersion` and `kind`. Kubernetes' own kinds are left to the editor, which knows them in full. Each folder
 * `kgateway-<release>` has that release's Backend, and an `all.json` that uses it.
 */
export function writeEditorSchemas(folder: string): void {
  const crds = readDefinitions().filter(({ group }) => group !== "" && group !== Kinds.EndpointSlice.group);
  const shapes = [...shapesOf(crds), ...policyShapes()];
  function write(path: string, schema: object): void {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), JSON.stringify({ $schema: DRAFT, ...schema }));
  }
  for (const shape of shapes) for (const path of pathsOf(shape)) write(path, editorSchemaOf(shape));
  write("all.json", choiceAmong(shapes, editorSchemaOf));

  const others = shapes.filter(({ kind }) => kind !== Kinds.Backend.kind);
  for (const backend of backendShapes()) {
    const refTo = (shape: Shape) => ({ $ref: `${shape === backend ? "" : "../"}${pathsOf(shape)[0]}` });
    for (const path of pathsOf(backend)) write(`kgateway-${backend.name}/${path}`, editorSchemaOf(backend));
    write(`kgateway-${backend.name}/all.json`, choiceAmong([backend, ...others], refTo));
  }
}

function pathsOf({ apiVersions, kind }: Shape): string[] {
  return apiVersions.map((apiVersion) => `${apiVersion.replace("/", `/${kind.toLowerCase()}_`)}.json`);
}

function choiceAmong(shapes: readonly Shape[], schemaOf: (shape: Shape) => SchemaObject): SchemaObject {
  // biome-ignore lint/suspicious/noThenProperty: it is JSON Schema's keyword.
  const allOf = shapes.map((shape) => ({ if: identityOf(shape), then: schemaOf(shape) }));
  return { title: "Kinds that envoy-backends reads", allOf };
}

function identityOf({ apiVersions, kind }: Shape): SchemaObject {
  const properties = { apiVersion: { enum: apiVersions }, kind: { enum: [kind] } };
  return { type: "object", required: ["apiVersion", "kind"], properties };
}

function editorSchemaOf(shape: Shape): SchemaObject {
  // The API server ignores what a manifest says of a status that is a subresource.
  const status = shape.hasStatusSubresource && { status: {} };
  const fields = { ...shape.schema.properties, ...status, metadata: METADATA };
  const root = toJsonSchema({ ...shape.schema, properties: fields }, forEditor);
  const { required, properties } = identityOf(shape);
  return {
    ...root,
    title: shape.kind,
    required: [...required, "metadata", ...(root.required ?? [])],
    properties: { ...root.properties, ...properties, metadata: toJsonSchema(METADATA, forEditor) },
  };
}

/** An editor sees the text before the API server drops its nulls, fills in its defaults and finds its unknown fields. */
function forEditor(node: SchemaObject, source: Schema): SchemaObject {
  // What these keywords say holds only once the nulls are gone and the defaults are there.
  const { format, allOf, anyOf, oneOf, not, if: _, else: __, minProperties, maxProperties, ...kept } = node;
  const { properties, items } = source;
  const required = source.required?.filter((field) => properties?.[field]?.default === undefined);
  const fields = Object.entries<SchemaObject>(node.properties ?? {}).map(([name, field]) => [
    name,
    required?.includes(name) ? field : orNull(field),
  ]);
  return {
    ...kept,
    description: source.description,
    default: source.default,
    required,
    ...(properties && { properties: Object.fromEntries(fields) }),
    ...(properties && !source["x-kubernetes-preserve-unknown-fields"] && { additionalProperties: false }),
    ...(node.additionalProperties && { additionalProperties: orNull(node.additionalProperties) }),
    ...(items?.default !== undefined && { items: orNull(node.items) }),
  };
}

function orNull(node: SchemaObject): SchemaObject {
  const withNull = (values: unknown, empty: unknown) => values && [...new Set([values, empty].flat())];
  return { ...node, type: withNull(node.type, "null"), enum: withNull(node.enum, null) };
}
