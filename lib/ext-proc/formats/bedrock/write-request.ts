import { printJson } from "../neutral/json-text.js";
import { asOpenedDialogue } from "../neutral/opened-dialogue.js";
import type { ChatRequest, OutputFormat, TextPart, Tool } from "../neutral/request.js";
import { type Block, cachePoint, limitCachePoints } from "./blocks.js";
import { fitHistory } from "./fit-history.js";
import { inferenceSettings } from "./inference-settings.js";
import { type Model, modelNamed } from "./models.js";
import { writeMessages } from "./write-messages.js";

/** Converse has no mode for JSON without a schema. */
const JSON_PROMPT: TextPart = {
  type: "text",
  text: "Reply with one JSON object, with no text or code fence around it.",
};

/** The model and the choice to stream go in the path. */
export function writeRequest(original: ChatRequest): object {
  const model = modelNamed(original.model);
  const request = fitHistory(original, model);
  const { system, turns } = asOpenedDialogue(request);
  if (request.output?.type === "json") system.push(JSON_PROMPT);
  const prompt = system.flatMap(({ text, cache }): Block[] => [{ text }, ...cachePoint(cache, model)]);
  const tools = request.tools.flatMap((tool) => toolBlocks(tool, model));
  const messages = writeMessages(turns, request.cache, model);
  limitCachePoints([tools, prompt, ...messages.map(({ content }) => content)]);
  const { toolChoice, nativeToolChoice } = tools.length > 0 ? choiceOf(request, model) : {};
  const { inferenceConfig, modelFields, effort } = inferenceSettings(request, turns, model);
  const textFormat = textFormatOf(request.output);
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

function toolBlocks({ name, description, parameters, strict, cache }: Tool, model: Model): Block[] {
  const toolSpec = {
    name,
    // Bedrock refuses an empty description, and a schema without the type.
    description: description?.trim() ? description : undefined,
    inputSchema: { json: { type: "object", ...(parameters ?? { properties: {} }) } },
    // Other models refuse the field, later versions of Claude among them.
    strict: (strict && model.claude >= 4.5 && model.claude <= 4.6) || undefined,
  };
  return [{ toolSpec }, ...cachePoint(model.claude ? cache : undefined, model)];
}

/** Bedrock refuses both choices at once. `auto` is its default, and is left out as some models refuse the field. */
function choiceOf(request: ChatRequest, model: Model): { toolChoice?: object; nativeToolChoice?: object } {
  const { toolChoice, parallelToolCalls } = request;
  if (typeof toolChoice === "object") return { toolChoice: { tool: { name: toolChoice.name } } };
  if (toolChoice === "none") return { nativeToolChoice: { type: "none" } };
  if (parallelToolCalls === false && model.takesNativeToolChoice) {
    return { nativeToolChoice: { type: toolChoice === "required" ? "any" : "auto", disable_parallel_tool_use: true } };
  }
  return toolChoice === "required" ? { toolChoice: { any: {} } } : {};
}

function textFormatOf(output: OutputFormat | undefined): object | undefined {
  if (output?.type !== "schema") return undefined;
  const { schema, name, description } = output;
  const jsonSchema = { schema: printJson(schema), name: name || "reply", description: description || undefined };
  return { type: "json_schema", structure: { jsonSchema } };
}

function unlessEmpty(fields: object): object | undefined {
  return Object.values(fields).some((value) => value !== undefined) ? fields : undefined;
}
