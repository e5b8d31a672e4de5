// Sampling and reasoning. Converse has no field for reasoning, so each family of models is asked in its own words.
import { type ClaudeTraits, claudeTraits } from "../claude/models.js";
import { claudeSettings } from "../claude/settings.js";
import type { DialogueTurn } from "../neutral/dialogue.js";
import { type ChatRequest, type Effort, effortOf } from "../neutral/request.js";
import type { Model } from "./models.js";

interface Settings {
  inferenceConfig: object;
  /** For `additionalModelRequestFields`. */
  modelFields?: object;
  /** Claude's effort. */
  effort?: string;
}

const THREE_LEVELS: Record<Effort, string> = {
  none: "low",
  minimal: "low",
  low: "low",
  medium: "medium",
  high: "high",
  xhigh: "high",
  max: "high",
};

export function inferenceSettings(asked: ChatRequest, turns: DialogueTurn[], model: Model): Settings {
  const request = { ...asked, maxTokens: asked.maxTokens && Math.min(asked.maxTokens, model.outputLimit) };
  if (model.claude) return settingsForClaude(request, turns, model.claude);
  if (model.nova) return novaSettings(request, model.nova);
  const inferenceConfig = { ...limitsOf(request), ...samplingOf(request) };
  const effort = request.reasoning && effortOf(request.reasoning);
  if (!effort) return { inferenceConfig };
  if (model.family === "gpt-oss") return { inferenceConfig, modelFields: { reasoning_effort: THREE_LEVELS[effort] } };
  if (model.family !== "gpt") return { inferenceConfig };
  return { inferenceConfig, modelFields: { reasoning: { effort: effort === "minimal" ? "low" : effort } } };
}

function limitsOf({ maxTokens, stop }: ChatRequest): object {
  // Bedrock refuses a stop sequence that is only white space.
  const sequences = stop?.filter((sequence) => /\S/.test(sequence));
  return { maxTokens, stopSequences: sequences?.length ? sequences : undefined };
}

function samplingOf({ temperature, topP }: ChatRequest): object {
  return { temperature: temperature && Math.min(temperature, 1), topP };
}

function novaSettings(request: ChatRequest, version: number): Settings {
  const { reasoning, maxTokens, topK = 0 } = request;
  const effort = reasoning && version >= 2 ? (effortOf(reasoning) ?? "medium") : "none";
  // At its highest effort Nova refuses sampling settings and a limit. The limit guards the client's costs, so it wins.
  const level = THREE_LEVELS[effort] === "high" && maxTokens !== undefined ? "medium" : THREE_LEVELS[effort];
  const samples = level !== "high";
  return {
    inferenceConfig: { ...limitsOf(request), ...(samples && samplingOf(request)) },
    modelFields: {
      reasoningConfig: effort === "none" ? undefined : { type: "enabled", maxReasoningEffort: level },
      // Other servers take 0 or -1 for no limit.
      inferenceConfig: samples && topK > 0 ? { topK } : undefined,
    },
  };
}

function settingsForClaude(request: ChatRequest, turns: DialogueTurn[], version: number): Settings {
  // From version 5 Claude thinks unasked. A low effort is the one way to curb that which is known to work on Bedrock.
  const traits: ClaudeTraits = { ...claudeTraits(request.model), leastThinking: version >= 5 ? { effort: "low" } : {} };
  const { maxTokens, thinking, effort, thinks, sampling } = claudeSettings(request, turns, traits);
  const { topK, ...common } = sampling;
  return {
    // Bedrock reserves quota for the whole limit, so one is supplied only where thinking needs room.
    inferenceConfig: { ...limitsOf(request), ...(thinks && { maxTokens }), ...common },
    modelFields: { thinking, top_k: topK },
    effort,
  };
}
