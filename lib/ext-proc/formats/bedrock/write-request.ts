import { SchemaFitter } from "../claude/schemas.js";
import { asDialogue, withUniqueCallIds } from "../neutral/dialogue.js";
import { printJson } from "../neutral/json-text.js";
import type { ChatRequest, OutputFormat, Tool } from "../neutral/request.js";
import { type Block, cachePoint, fitCachePoints } from "./blocks.js";
import { fitHistory } from "./fit-history.js";
import { inferenceSettings } from "./inference-settings.js";
import { type Model, modelNamed } from "./models.js";
import { writeMessages } from "./write-messages.js";

/** The model and the choice to stream go in the path. */
export function writeRequest(original: ChatRequest): object {
  const model = modelNamed(original.model);
  const request = fitHistory(original, model);
  const { system, turns } = asDialogue(request);
  const schemas = new SchemaFitter();
  const { textFormat, instruction } = writeOutput(request.output, model, schemas);
  if (instruction) system.push({ type: "text", text: instruction });
  const prompt = system.flatMap(({ text, cache }): Block[] => [{ text }, ...cachePoint(cache, model)]);
  const tools = request.tools.flatMap((tool) => [
    { toolSpec: toolSpec(tool, model, schemas) },
    // Nova caches no tools.
    ...cachePoint(model.claude ? tool.cache : undefined, model),
  ]);
  const messages = writeMessages(withUniqueCallIds(turns), request.cache, model);
  fitCachePoints([tools, prompt, ...messages.map(({ content }) => content)]);
  const { toolChoice, nativeToolChoice } = tools.length > 0 ? choiceOf(request, model) : {};
  const { inferenceConfig, modelFields, effort } = inferenceSettings(request, turns, model);
  return {
    system: prompt.length > 0 ? prompt : undefined,
    messages,
    toolConfig: tools.length > 0 ? { tools, toolChoice } : undefined,
    inferenceConfig: unlessEmpty(inferenceConfig),
    // Bedrock makes Claude's `output_config` from `outputConfig`, so a request has only one of the two.
    outputConfig: textFormat && { textFormat, effort },
    additionalModelRequestFields: unlessEmpty({
      ...modelFields,
      output_config: effort && !textFormat ? { effort } : undefined,
      tool_choice: nativeToolChoice,
    }),
    additionalModelResponseFieldPaths: model.claude && request.stop?.length ? ["/stop_sequence"] : undefined,
  };
}

/** A strict schema is sent to any model, so that one which cannot enforce it says so. */
function writeOutput(
  output: OutputFormat | undefined,
  model: Model,
  schemas: SchemaFitter,
): { textFormat?: object; instruction?: string } {
  if (output?.type !== "schema") return schemas.output(output);
  const { schema, instruction } = schemas.output(output, output.strict || model.takesStrictSchemas);
  if (!schema) return { instruction };
  const { name, description } = output;
  const jsonSchema = { schema: printJson(schema), name: name || "reply", description: description || undefined };
  return { textFormat: { type: "json_schema", structure: { jsonSchema } } };
}

function toolSpec(tool: Tool, model: Model, schemas: SchemaFitter): object {
  const { schema, strict } = schemas.tool(tool, model.takesStrictSchemas);
  // Bedrock refuses an empty description.
  const description = tool.description?.trim() ? tool.description : undefined;
  return { name: tool.name, description, inputSchema: { json: schema }, strict };
}

/** Bedrock refuses both choices at once. `auto` is its default, and is left out as some models refuse the field. */
function choiceOf(request: ChatRequest, model: Model): { toolChoice?: object; nativeToolChoice?: object } {
  const { toolChoice, parallelToolCalls } = request;
  if (typeof toolChoice === "object") return { toolChoice: { tool: { name: toolChoice.name } } };
  if (parallelToolCalls === false && model.takesNativeToolChoice) {
    return { nativeToolChoice: { type: toolChoice === "required" ? "any" : "auto", disable_parallel_tool_use: true } };
  }
  return toolChoice === "required" ? { toolChoice: { any: {} } } : {};
}

function unlessEmpty(fields: object): object | undefined {
  return Object.values(fields).some((value) => value !== undefined) ? fields : undefined;
}
