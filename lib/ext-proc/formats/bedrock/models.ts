// Converse has one shape for all models, but each refuses the parts that it lacks. Its id shows which those are.
import { claudeTraits, claudeVersion } from "../claude/models.js";

/** The format's name, and so the issuer of its signatures. */
export const BEDROCK = "BedrockConverse";

const FAMILIES = [
  ["claude", /claude/],
  ["nova", /amazon\.nova/],
  ["gpt-oss", /openai\.gpt-oss/],
  ["gpt", /openai\./],
  ["llama", /meta\.llama/],
  ["mistral", /mistral\./],
  // The ARN of an application's inference profile, or of provisioned throughput, does not name its model.
  ["hidden", /^arn:[^/]*\/[^.]*$/],
] as const;

export interface Model {
  family: (typeof FAMILIES)[number][0] | "other";
  /** The version of a Claude model. It is 0 for any other model. */
  claude: number;
  /** The version of a Nova model. It is 0 for any other model. */
  nova: number;
  /** The most that `maxTokens` may be, where that is known. */
  outputLimit: number;
  takesCachePoints: boolean;
  /** Whether a tool's result may have a status, and hold images and documents. */
  takesRichResults: boolean;
  /** Whether it is known to take `strict` and `textFormat`. Bedrock has refused both for Claude after 4.6. */
  takesStrictSchemas: boolean;
  /** Whether Anthropic's own `tool_choice` can be passed to the model, which can forbid parallel calls. */
  takesNativeToolChoice: boolean;
}

export function modelNamed(id: string): Model {
  const family = FAMILIES.find(([, pattern]) => pattern.test(id))?.[0] ?? "other";
  const claude = family === "claude" ? claudeVersion(id) : 0;
  const nova = family === "nova" ? Number(/nova-(\d+)/.exec(id)?.[1] ?? 1) : 0;
  return {
    family,
    claude,
    nova,
    outputLimit: claude ? claudeTraits(id).outputLimit : outputLimitOf(id),
    takesCachePoints: claude >= 3.7 || id.includes("claude-3-5-haiku") || nova > 0,
    takesRichResults: claude > 0 || nova > 0,
    takesStrictSchemas: claude >= 4.5 && claude <= 4.6,
    takesNativeToolChoice: claude >= 4,
  };
}

function outputLimitOf(id: string): number {
  if (/amazon\.nova-(?:micro|lite|pro)/.test(id)) return 10_000;
  return /meta\.llama(?:3-[123]|4)-/.test(id) ? 8192 : Infinity;
}
