import { writeFileSync } from "node:fs";
import { compile, type JSONSchema } from "json-schema-to-typescript";
import { type Schema, valuesOf } from "../../schemas/admission/definition.js";
import { GENERATED, type Shape } from "./bundled-definitions.js";

/** Writes the TypeScript types of the bundled kinds, as their objects are after admission. */
export async function generateTypes(shapes: readonly Shape[]): Promise<void> {
  const types = await Promise.all(shapes.map(declare));
  const imports = 'import type { Resource } from "../resource.js";\n';
  writeFileSync("schemas/generated/types.ts", [GENERATED, imports, ...types].join("\n"));
}

async function declare({ name, kind, apiVersions, schema, hasStatusSubresource }: Shape): Promise<string> {
  const dropped = ["apiVersion", "kind", "metadata", ...(hasStatusSubresource ? ["status"] : [])];
  const fields = Object.entries(schema.properties ?? {}).filter(([field]) => !dropped.includes(field));
  const root = afterDefaulting({
    type: "object",
    required: ["apiVersion", "kind", ...(schema.required ?? [])],
    properties: { apiVersion: { enum: apiVersions }, kind: { enum: [kind] }, ...Object.fromEntries(fields) },
  });
  const source = await compile(root, name, { bannerComment: "", additionalProperties: false });
  const comment = `/** The kind ${kind} of ${apiVersions.join(" and ")}, after admission. */`;
  return source.replace(/^export interface \w+/, `${comment}\nexport interface ${name} extends Resource`);
}

function afterDefaulting(schema: Schema): JSONSchema {
  const { type, description, items, properties, required = [] } = schema;
  if (schema["x-kubernetes-int-or-string"]) return { type: ["integer", "string"] };
  if (schema.enum) return { description, enum: schema.enum as JSONSchema["enum"] };
  if (items) return { description, type, items: afterDefaulting(items) };
  if (type !== "object") return { description, type };
  const values = valuesOf(schema);
  if (!properties) return { description, type, additionalProperties: values ? afterDefaulting(values) : true };
  const fields = Object.entries(properties);
  return {
    description,
    type,
    properties: Object.fromEntries(fields.map(([name, field]) => [name, afterDefaulting(field)])),
    required: [...required, ...fields.filter(([, field]) => field.default !== undefined).map(([name]) => name)],
  };
}
