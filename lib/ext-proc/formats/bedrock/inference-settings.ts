// Sampling and reasoning. Converse has no field for reasoning, so each family of models is asked in its own words.
import { budgetOf, type ChatRequest, type Effort, effortOf } from "../neutral/request.js";
import type { DialogueTurn } from "../neutral/turns.js";
import type { Model } from "./models.js";

interface Settings {
  inferenceConfig: object;
  /** For `additionalModelRequestFields`. */
  modelFields?: object;
  /** Claude's effort. */
  effort?: string;
}

interface Thinking {
  thinking?: object;
  effort?: string;
  /** Replaces the client's. */
  maxTokens?: number;
}

const MIN_BUDGET = 1024;
const DEFAULT_BUDGET = 8192;
/** What is left for the answer beside a budget, if the client sets no limit. */
const ANSWER_TOKENS = 8192;
/** Every Claude model that thinks can write this many. */
const SAFE_MAX_TOKENS = 32_000;
const THREE_LEVELS: Record<Effort, string> = {
  none: "low",
  minimal: "low",
  low: "low",
  medium: "medium",
  high: "high",
  xhigh: "high",
  max: "high",
};

export function inferenceSettings(request: ChatRequest, turns: DialogueTurn[], model: Model): Settings {
  if (model.claude) return claudeSettings(request, turns, model.claude);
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

/** Other servers take 0 or -1 for no limit. */
function topKOf({ topK = 0 }: ChatRequest): number | undefined {
  return topK > 0 ? topK : undefined;
}

function novaSettings(request: ChatRequest, version: number): Settings {
  const { reasoning, maxTokens } = request;
  const effort = reasoning && version >= 2 ? (effortOf(reasoning) ?? "medium") : "none";
  // At its highest effort Nova refuses sampling settings and a limit. The limit guards the client's costs, so it wins.
  const level = THREE_LEVELS[effort] === "high" && maxTokens !== undefined ? "medium" : THREE_LEVELS[effort];
  const samples = level !== "high";
  return {
    inferenceConfig: { ...limitsOf(request), ...(samples && samplingOf(request)) },
    modelFields: {
      reasoningConfig: effort === "none" ? undefined : { type: "enabled", maxReasoningEffort: level },
      inferenceConfig: samples && topKOf(request) ? { topK: request.topK } : undefined,
    },
  };
}

function claudeSettings(request: ChatRequest, turns: DialogueTurn[], version: number): Settings {
  const { thinking, effort, maxTokens = request.maxTokens } = claudeThinking(request, turns, version);
  // Claude refuses sampling settings while it thinks, and after 4.6 always. From 4.1 it takes only one of these two.
  const samples = !thinking && version <= 4.6;
  const topP = version >= 4.1 && request.temperature !== undefined ? undefined : request.topP;
  return {
    inferenceConfig: { ...limitsOf(request), maxTokens, ...(samples && samplingOf({ ...request, topP })) },
    modelFields: { thinking, top_k: samples ? topKOf(request) : undefined },
    effort,
  };
}

function claudeThinking(request: ChatRequest, turns: DialogueTurn[], version: number): Thinking {
  const { reasoning, toolChoice, maxTokens } = request;
  // Claude refuses to think when it is forced to call a tool.
  if (!reasoning || version < 3.7 || toolChoice === "required" || typeof toolChoice === "object") return {};
  // From version 5 it thinks unasked, and several models refuse to stop.
  if (budgetOf(reasoning) === 0) return version >= 5 ? { effort: "low" } : {};
  if (version > 4.6 || (version === 4.6 && reasoning.budgetTokens === undefined)) {
    const effort = effortOf(reasoning);
    const isKnown = effort === "max" || (effort === "xhigh" && version > 4.6);
    // After 4.6 it shows no reasoning unless it is asked to.
    const thinking = { type: "adaptive", display: version > 4.6 ? "summarized" : undefined };
    return { thinking, effort: isKnown ? effort : effort && THREE_LEVELS[effort] };
  }
  return mayThinkOnBudget(turns) ? budgeted(budgetOf(reasoning) ?? DEFAULT_BUDGET, maxTokens) : {};
}

/** The budget must be below the limit, which it counts towards. */
function budgeted(wanted: number, limit: number | undefined): Thinking {
  const maxTokens = limit ?? Math.min(wanted + ANSWER_TOKENS, SAFE_MAX_TOKENS);
  const budget = Math.max(wanted < maxTokens ? wanted : Math.floor(maxTokens * 0.8), MIN_BUDGET);
  return budget < maxTokens ? { thinking: { type: "enabled", budget_tokens: budget }, maxTokens } : {};
}

/** With a budget, Claude refuses a prefill, and a run of tool calls that did not begin with its own reasoning. */
function mayThinkOnBudget(turns: DialogueTurn[]): boolean {
  let index = turns.length - 1;
  if (turns[index]?.role === "assistant") return false;
  while (turns[index]?.parts[0]?.type === "toolResult") index -= 2;
  const firstStep = turns[index + 1];
  return !firstStep || firstStep.parts[0]?.type === "reasoning";
}
