// Structured output and strict tools. Bedrock enforces the same part of JSON Schema as Anthropic, and refuses the rest.
import { FormatError } from "../neutral/fields.js";
import { printJson } from "../neutral/json-text.js";
import type { OutputFormat, Tool } from "../neutral/request.js";
import { strictSchema } from "../neutral/strict-schema.js";
import type { Model } from "./models.js";

const JSON_ONLY = "Reply with one JSON object, with no text or code fence around it.";
/** Claude's limits on all the strict schemas of one request together. */
const LIMITS = { schemas: 20, optional: 24, unions: 16 };

type Schema = Record<string, unknown>;

/** Gives a schema as Bedrock enforces it, if it can and the request's limits leave room. */
export type Enforcer = (schema: Schema) => Schema | undefined;

export function schemaEnforcer(): Enforcer {
  let { schemas, optional, unions } = LIMITS;
  return (schema) => {
    const strict = schemas > 0 ? strictSchema(schema) : undefined;
    if (!strict || strict.optional > optional || strict.unions > unions) return undefined;
    [schemas, optional, unions] = [schemas - 1, optional - strict.optional, unions - strict.unions];
    return strict.schema;
  };
}

/** What cannot be enforced is asked for in words, unless the client wanted a guarantee. */
export function writeOutput(
  output: OutputFormat | undefined,
  model: Model,
  enforce: Enforcer,
): { textFormat?: object; instruction?: string } {
  if (!output) return {};
  if (output.type === "json") return { instruction: JSON_ONLY };
  const { name, description, strict } = output;
  const schema = strict || model.takesStrictSchemas ? enforce(output.schema) : undefined;
  if (schema) {
    const jsonSchema = { schema: printJson(schema), name: name || "reply", description: description || undefined };
    return { textFormat: { type: "json_schema", structure: { jsonSchema } } };
  }
  const described = { description, ...output.schema };
  if (!strict) return { instruction: `${JSON_ONLY} It must match this JSON Schema: ${printJson(described)}` };
  throw new FormatError(
    "the output's schema",
    "is too open, recursive or large for Bedrock to enforce: simplify it, or set strict to false",
  );
}

export function toolSpec({ name, description, parameters, strict }: Tool, model: Model, enforce: Enforcer): object {
  // Bedrock refuses a schema without the type, and an empty description.
  const schema = { type: "object", ...(parameters ?? { properties: {} }) };
  const enforced = strict && model.takesStrictSchemas ? enforce(schema) : undefined;
  return {
    name,
    description: description?.trim() ? description : undefined,
    inputSchema: { json: enforced ?? schema },
    strict: enforced && true,
  };
}
