import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { SchemaObject } from "ajv";
import type { Schema } from "../../schemas/admission/definition.js";
import { toJsonSchema } from "../../schemas/admission/json-schema.js";
import { METADATA } from "../../schemas/admission/metadata-schema.js";
import { Kinds } from "../../schemas/kinds.js";
import { readDefinitions, type Shape, shapesOf } from "./bundled-definitions.js";

const DRAFT = "http://json-schema.org/draft-07/schema#";

/**
 * Writes JSON Schemas for editors: `<group>/<kind>_<version>.json` for each bundled CRD, and `all.json`, which picks one
 * by `apiVersion` and `kind`. Kubernetes' own kinds are left to the editor, which knows them in full.
 */
export function writeEditorSchemas(folder: string): void {
  const shapes = shapesOf(readDefinitions().filter(({ group }) => group !== "" && group !== Kinds.EndpointSlice.group));
  const write = (path: string, schema: object) =>
    writeFileSync(join(folder, path), JSON.stringify({ $schema: DRAFT, ...schema }));
  for (const shape of shapes) {
    for (const apiVersion of shape.apiVersions) {
      const [group = "", version] = apiVersion.split("/");
      mkdirSync(join(folder, group), { recursive: true });
      write(`${group}/${shape.kind.toLowerCase()}_${version}.json`, editorSchemaOf(shape));
    }
  }
  // biome-ignore lint/suspicious/noThenProperty: it is JSON Schema's keyword.
  const allOf = shapes.map((shape) => ({ if: identityOf(shape), then: editorSchemaOf(shape) }));
  write("all.json", { title: "Kinds that envoy-backends reads", allOf });
}

function identityOf({ apiVersions, kind }: Shape): SchemaObject {
  const properties = { apiVersion: { enum: apiVersions }, kind: { enum: [kind] } };
  return { type: "object", required: ["apiVersion", "kind"], properties };
}

function editorSchemaOf(shape: Shape): SchemaObject {
  const root = toJsonSchema(
    { ...shape.schema, properties: { ...shape.schema.properties, metadata: METADATA } },
    forEditor,
  );
  const { required, properties } = identityOf(shape);
  return {
    ...root,
    title: shape.kind,
    required: [...required, "metadata", ...(root.required ?? [])],
    properties: { ...root.properties, ...properties },
  };
}

/** An editor sees the text before defaults are filled in and unknown fields are found. */
function forEditor({ format, required, ...node }: SchemaObject, source: Schema): SchemaObject {
  const isClosed = source.properties && !source["x-kubernetes-preserve-unknown-fields"];
  return {
    ...node,
    description: source.description,
    default: source.default,
    required: source.required?.filter((field) => source.properties?.[field]?.default === undefined),
    ...(isClosed && { additionalProperties: false }),
    // `kubectl create --dry-run` writes `creationTimestamp: null`.
    ...(source.format === "date-time" && { type: ["string", "null"] }),
  };
}
