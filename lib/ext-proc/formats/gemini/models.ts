// What differs between Gemini's models, as far as a model's name shows it.
import { budgetOf, type Effort, effortOf, type Reasoning } from "../neutral/request.js";

/** The format's name, and so the issuer of its signatures. */
export const GEMINI = "Gemini";

export interface Model {
  /** Infinite for an alias such as `gemini-flash-latest`. Not a number if the name shows none, so no comparison holds. */
  version: number;
  tier?: string;
  /** Newer models may answer with nothing unless a result has its call's id. Older ones can refuse the field. */
  takesCallIds: boolean;
  takesMediaInResults: boolean;
  /** Vertex AI refuses a `maxOutputTokens` above this. */
  maxOutput: number;
}

export function modelNamed(name: string): Model {
  const version = /gemini-[a-z-]+-latest/.test(name) ? Infinity : Number(/gemini-(\d+(?:\.\d+)?)/.exec(name)?.[1]);
  return {
    version,
    tier: /-(pro|flash-lite|flash)\b/.exec(name)?.[1],
    takesCallIds: version >= 3,
    takesMediaInResults: version >= 3,
    maxOutput: version < 2.5 ? 8192 : version < 4 ? 65_536 : Infinity,
  };
}

/** Gemini 3 takes a level and 2.5 a budget. A model of unknown version gets a budget, which Gemini 3 accepts too. */
export function thinkingConfig(reasoning: Reasoning | undefined, model: Model): object | undefined {
  if (!reasoning || model.version < 2.5) return undefined;
  const isOff = reasoning.effort === "none" || reasoning.budgetTokens === 0;
  const shown = isOff ? {} : { includeThoughts: true };
  if (model.version >= 3) return { ...shown, thinkingLevel: levelFor(isOff ? "none" : effortOf(reasoning), model) };
  return { ...shown, thinkingBudget: budgetFor(isOff ? 0 : budgetOf(reasoning), model) };
}

/** The nearest level that the model has. None of them switches thinking off. */
function levelFor(effort: Effort | undefined, { version, tier }: Model): string | undefined {
  switch (effort) {
    case undefined:
      return undefined;
    case "none":
    case "minimal":
      return tier === "flash-lite" || (tier === "flash" && version < 3.7) ? "MINIMAL" : "LOW";
    case "low":
      return "LOW";
    case "medium":
      return tier === "pro" && version === 3 ? "HIGH" : "MEDIUM";
    case "high":
    case "xhigh":
    case "max":
      return "HIGH";
  }
}

/** The nearest budget that the model takes. With -1 the model chooses, and Pro cannot stop thinking. */
function budgetFor(wanted: number | undefined, { tier }: Model): number {
  if (wanted === undefined) return -1;
  if (tier === "pro") return Math.min(Math.max(wanted, 128), 32_768);
  return Math.min(tier === "flash-lite" && wanted > 0 ? Math.max(wanted, 512) : wanted, 24_576);
}
