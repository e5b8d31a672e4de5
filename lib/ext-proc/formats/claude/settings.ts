// Claude's token limit, thinking and sampling, each of which restricts the next.
import type { DialogueTurn } from "../neutral/dialogue.js";
import { budgetOf, type ChatRequest, effortOf } from "../neutral/request.js";
import type { ClaudeTraits } from "./models.js";

export interface ClaudeSettings extends Thinking {
  maxTokens: number;
  /** Whether the request switches thinking on. */
  thinks: boolean;
  sampling: Pick<ChatRequest, "temperature" | "topP" | "topK">;
}

interface Thinking {
  thinking?: { type: string; budget_tokens?: number; display?: string };
  effort?: string;
}

const MIN_BUDGET = 1024;
const DEFAULT_BUDGET = 8192;
/** What a default limit leaves for the answer beside a budget. */
const ANSWER_TOKENS = 8192;

/** `turns` are the history as the model gets it, with only the reasoning that it signed. */
export function claudeSettings(request: ChatRequest, turns: DialogueTurn[], model: ClaudeTraits): ClaudeSettings {
  const maxTokens = Math.min(request.maxTokens ?? defaultMaxTokens(request, model), model.outputLimit);
  const { thinking, effort } = thinkingFor(request, turns, model, maxTokens);
  const thinks = thinking?.type === "enabled" || thinking?.type === "adaptive";
  return { maxTokens, thinking, effort, thinks, sampling: thinks ? {} : samplingFor(request, model) };
}

function defaultMaxTokens({ reasoning }: ChatRequest, model: ClaudeTraits): number {
  const budget = reasoning && model.thinking === "manual" ? (budgetOf(reasoning) ?? DEFAULT_BUDGET) : 0;
  return Math.max(model.defaultMaxTokens, budget + ANSWER_TOKENS);
}

function thinkingFor(request: ChatRequest, turns: DialogueTurn[], model: ClaudeTraits, maxTokens: number): Thinking {
  const { reasoning, toolChoice, tools } = request;
  if (!reasoning || model.thinking === "none") return {};
  if (reasoning.effort === "none" || reasoning.budgetTokens === 0) return model.leastThinking;
  // A forced call and a prefill both leave the model no place to think, and Claude refuses the combination.
  const isForced = tools.length > 0 && (toolChoice === "required" || typeof toolChoice === "object");
  const canThink = !isForced && turns.at(-1)?.role !== "assistant";
  if (model.thinking === "adaptive") {
    const wanted = effortOf(reasoning);
    const effort = wanted === "minimal" ? "low" : wanted === "xhigh" && !model.isAfter46 ? "max" : wanted;
    return {
      effort,
      ...(canThink && { thinking: { type: "adaptive", ...(model.isAfter46 && { display: "summarized" }) } }),
    };
  }
  if (!canThink || maxTokens <= MIN_BUDGET || !openedWithReasoning(turns)) return {};
  const wanted = budgetOf(reasoning) ?? DEFAULT_BUDGET;
  const budget = wanted < maxTokens ? wanted : Math.floor(maxTokens * 0.75);
  return { thinking: { type: "enabled", budget_tokens: Math.max(MIN_BUDGET, budget) } };
}

/** With a budget, Claude refuses to go on with a run of tool calls that did not begin with its own reasoning. */
function openedWithReasoning(turns: DialogueTurn[]): boolean {
  let index = turns.length - 1;
  while (turns[index]?.parts[0]?.type === "toolResult") index -= 2;
  const firstStep = turns[index + 1];
  return !firstStep || firstStep.parts[0]?.type === "reasoning";
}

function samplingFor({ temperature, topP, topK = 0 }: ChatRequest, model: ClaudeTraits): ClaudeSettings["sampling"] {
  if (model.sampling === "neither") return {};
  // Where a model takes only one of the two, the temperature stays unless it is the default.
  const mustChoose = model.sampling === "either" && temperature !== undefined && topP !== undefined;
  const prefersTopP = temperature === 1 && topP !== 1;
  return {
    temperature: mustChoose && prefersTopP ? undefined : temperature && Math.min(temperature, 1),
    topP: mustChoose && !prefersTopP ? undefined : topP,
    // Other servers take 0 or -1 for no limit.
    topK: topK > 0 ? topK : undefined,
  };
}
