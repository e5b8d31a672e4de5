import { FormatError } from "./fields.js";
import { printJson } from "./json-text.js";
import type { OutputFormat } from "./request.js";

const JSON_ONLY = "Reply with one valid JSON object and nothing else: no code fence, and no text before or after it.";

/**
 * A system prompt that asks for an output which the server cannot enforce. A client that wanted a guarantee is refused
 * instead, with `obstacle` as what is wrong with its schema.
 */
export function askInWords(output: OutputFormat, obstacle: string): string {
  if (output.type === "json") return JSON_ONLY;
  if (output.strict) {
    throw new FormatError(
      "the output's schema",
      `${obstacle}, so this server cannot enforce it: change that, or set strict to false`,
    );
  }
  return `${JSON_ONLY} It must match this JSON Schema: ${printJson({ description: output.description, ...output.schema })}`;
}
