import { asDialogue } from "../neutral/dialogue.js";
import { askInWords } from "../neutral/output.js";
import type { ChatRequest } from "../neutral/request.js";
import { type Model, modelNamed, thinkingConfig } from "./models.js";
import { writeContents } from "./write-contents.js";

const MODES = { auto: "AUTO", none: "NONE", required: "ANY" };

/** The model and the choice to stream go in the path. */
export function writeRequest(request: ChatRequest): object {
  const model = modelNamed(request.model);
  const { system, turns } = asDialogue(request);
  const { output, tools } = request;
  const inWords = output && tools.length > 0 && model.version < 3;
  if (inWords) system.push({ type: "text", text: askInWords(output, "comes with tools, for a model before Gemini 3") });
  const config = generationConfig(inWords ? { ...request, output: undefined } : request, model);
  return {
    systemInstruction: system.length > 0 ? { parts: system.map(({ text }) => ({ text })) } : undefined,
    contents: writeContents(turns, model),
    ...toolFields(request),
    generationConfig: Object.values(config).some((value) => value !== undefined) ? config : undefined,
  };
}

function toolFields({ tools, toolChoice }: ChatRequest): object {
  if (tools.length === 0) return {};
  const functionDeclarations = tools.map(({ name, description, parameters }) => ({
    name,
    description: description || undefined,
    // The older `parameters` refuses much of JSON Schema, such as `additionalProperties`.
    parametersJsonSchema: parameters && { type: "object", ...parameters },
  }));
  const functionCallingConfig =
    typeof toolChoice === "object"
      ? { mode: "ANY", allowedFunctionNames: [toolChoice.name] }
      : toolChoice && { mode: MODES[toolChoice] };
  return { tools: [{ functionDeclarations }], toolConfig: functionCallingConfig && { functionCallingConfig } };
}

function generationConfig(request: ChatRequest, model: Model): object {
  const { maxTokens, topK = 0, stop, seed, output } = request;
  return {
    maxOutputTokens: maxTokens && Math.min(maxTokens, model.maxOutput),
    temperature: request.temperature,
    topP: request.topP,
    // Other servers take 0 or -1 for no limit.
    topK: topK > 0 ? topK : undefined,
    stopSequences: stop?.some(Boolean) ? stop.filter(Boolean) : undefined,
    // Gemini's seed has 32 bits.
    seed: seed && seed | 0,
    // Many models refuse a penalty, and many clients send a zero.
    presencePenalty: request.presencePenalty || undefined,
    frequencyPenalty: request.frequencyPenalty || undefined,
    responseMimeType: output && "application/json",
    responseJsonSchema: output?.type === "schema" ? output.schema : undefined,
    thinkingConfig: thinkingConfig(request.reasoning, model),
  };
}
