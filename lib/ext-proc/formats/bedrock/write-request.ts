import { asOpenedDialogue } from "../neutral/opened-dialogue.js";
import type { ChatRequest } from "../neutral/request.js";
import { type Block, cachePoint, limitCachePoints } from "./blocks.js";
import { fitHistory } from "./fit-history.js";
import { inferenceSettings } from "./inference-settings.js";
import { type Model, modelNamed } from "./models.js";
import { schemaEnforcer, toolSpec, writeOutput } from "./schemas.js";
import { writeMessages } from "./write-messages.js";

/** The model and the choice to stream go in the path. */
export function writeRequest(original: ChatRequest): object {
  const model = modelNamed(original.model);
  const request = fitHistory(original, model);
  const { system, turns } = asOpenedDialogue(request);
  const enforce = schemaEnforcer();
  const { textFormat, instruction } = writeOutput(request.output, model, enforce);
  if (instruction) system.push({ type: "text", text: instruction });
  const prompt = system.flatMap(({ text, cache }): Block[] => [{ text }, ...cachePoint(cache, model)]);
  const tools = request.tools.flatMap((tool) => [
    { toolSpec: toolSpec(tool, model, enforce) },
    // Nova caches no tools.
    ...cachePoint(model.claude ? tool.cache : undefined, model),
  ]);
  const messages = writeMessages(turns, request.cache, model);
  limitCachePoints([tools, prompt, ...messages.map(({ content }) => content)]);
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

function unlessEmpty(fields: object): object | undefined {
  return Object.values(fields).some((value) => value !== undefined) ? fields : undefined;
}
