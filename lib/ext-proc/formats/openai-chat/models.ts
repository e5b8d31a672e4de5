// What each of OpenAI's models takes, as far as its name shows. Clients of other formats send settings that suit other
// models by default: Claude Code asks for reasoning and for 128,000 tokens in every request.
import { type ChatRequest, type Effort, effortOf } from "../neutral/request.js";

/** OpenAI refuses a token limit above these. */
const OUTPUT_LIMITS = [
  [/^gpt-(?:3\.?5|4-turbo)/, 4096],
  [/^(?:chat)?gpt-4o|^gpt-5[\d.]*-chat/, 16_384],
  [/^gpt-4\.1/, 32_768],
  [/^o\d/, 100_000],
] as const;
const WITHOUT_EFFORT = /^(?:gpt-[34]|chatgpt-|gpt-5-chat)/;
const THREE_LEVELS: Partial<Record<Effort, Effort>> = { minimal: "low", xhigh: "high", max: "high" };

/** These refuse `max_tokens`, behind a proxy too. */
export function isReasoningModel(model: string): boolean {
  return /^(?:o\d|gpt-[5-9])/.test(model);
}

export function maxTokensFor({ model, maxTokens }: ChatRequest): number | undefined {
  return maxTokens && Math.min(maxTokens, OUTPUT_LIMITS.find(([name]) => name.test(model))?.[1] ?? Infinity);
}

/** The nearest effort that the model takes. */
export function effortFor({ model, reasoning, tools }: ChatRequest, isOpenAi: boolean): Effort | undefined {
  const version = gptVersion(model);
  // In chat, these refuse tools with any other effort, their own default included.
  if (version >= 5.4 && tools.length > 0) return "none";
  const effort = reasoning && effortOf(reasoning);
  if (!effort || WITHOUT_EFFORT.test(model)) return undefined;
  const level = THREE_LEVELS[effort] ?? effort;
  if (/^o\d/.test(model)) return effort === "none" ? "low" : level;
  if (version === 5) return effort === "none" || effort === "minimal" ? "minimal" : level;
  if (!isOpenAi || version === 5.1 || effort === "minimal") return level;
  return effort === "max" && version < 5.6 ? "xhigh" : effort;
}

/** OpenAI's models refuse a temperature, `top_p` and penalties while they reason. GPT-5.1 to 5.4 reason only if asked. */
export function takesSampling(model: string, effort: Effort | undefined): boolean {
  if (!isReasoningModel(model) || WITHOUT_EFFORT.test(model)) return true;
  const version = gptVersion(model);
  return effort ? effort === "none" : version >= 5.1 && version <= 5.4;
}

/** Not a number for any model but GPT-5 and later, so no comparison holds. */
function gptVersion(model: string): number {
  return Number(/^gpt-([5-9](?:\.\d)?)/.exec(model)?.[1]);
}
