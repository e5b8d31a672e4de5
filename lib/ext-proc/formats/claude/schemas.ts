// Structured output and strict tools. Anthropic and Bedrock enforce the same part of JSON Schema, within the same limits.
import type { JsonObject } from "../../../../schemas/admission/json.js";
import { askInWords } from "../neutral/output.js";
import type { OutputFormat, Tool } from "../neutral/request.js";
import { strictSchema, withDescribed } from "./strict-schema.js";

/** Of all the strict schemas of one request together. */
const LIMITS = { tools: 20, optional: 24, unions: 16 };
const TOO_COMPLEX = `is recursive, takes arbitrary keys or values, or has over ${LIMITS.optional} optional properties or ${LIMITS.unions} unions`;
/** Claude refuses these at the top of a tool's schema. */
const COMBINATORS = ["anyOf", "oneOf", "allOf"];

/** Fits the schemas of one request. The earlier ones are enforced, until the limits leave no room. */
export class SchemaFitter {
  readonly #room = { ...LIMITS };

  /** Gives the schema to enforce, or else an instruction for the system prompt. */
  output(output: OutputFormat | undefined, mayEnforce = true): { schema?: JsonObject; instruction?: string } {
    if (!output) return {};
    const schema = output.type === "schema" && mayEnforce ? this.#enforced(output.schema) : undefined;
    return schema ? { schema } : { instruction: askInWords(output, TOO_COMPLEX) };
  }

  tool({ parameters = { properties: {} }, strict }: Tool, mayEnforce: boolean): { schema: JsonObject; strict?: true } {
    const keywords = Object.entries(parameters);
    const combinators = keywords.filter(([key]) => COMBINATORS.includes(key));
    const rest = Object.fromEntries(keywords.filter(([key]) => !COMBINATORS.includes(key)));
    // A schema without the type is refused.
    const schema = withDescribed({ ...rest, type: "object" }, combinators);
    const canBeStrict = strict && mayEnforce && this.#room.tools > 0 && combinators.length === 0;
    const enforced = canBeStrict ? this.#enforced(schema) : undefined;
    if (!enforced) return { schema };
    this.#room.tools--;
    return { schema: enforced, strict: true };
  }

  #enforced(schema: JsonObject): JsonObject | undefined {
    const strict = strictSchema(schema);
    if (!strict || strict.optional > this.#room.optional || strict.unions > this.#room.unions) return undefined;
    this.#room.optional -= strict.optional;
    this.#room.unions -= strict.unions;
    return strict.schema;
  }
}
