// What each Claude model takes, whether Anthropic or Bedrock serves it. Its name is all that the gateway knows of it.

export interface ClaudeTraits {
  /** The most that the token limit may be. */
  outputLimit: number;
  defaultMaxTokens: number;
  thinking: "none" | "manual" | "adaptive";
  /** The `thinking` and `effort` that bring reasoning to its least, where leaving both out does not. */
  leastThinking: { thinking?: { type: string }; effort?: "low" };
  /** Whether it hides the text of its thinking unless asked, and knows the effort `xhigh`. */
  isAfter46: boolean;
  /** Which of `temperature` and `top_p` it takes. */
  sampling: "both" | "either" | "neither";
  strictTools: boolean;
  /** Whether a change to `system` makes it refuse the thinking blocks of earlier turns. */
  bindsThinking: boolean;
}

/** Every model since Claude 3.7 takes this many. */
const DEFAULT_MAX_TOKENS = 32_000;
/** Matches `claude-v2`, `claude-3-5-haiku-latest`, `claude-opus-4-20250514` and `anthropic.claude-sonnet-4.5`. */
const NAME = /claude-(?:([a-z]+)-)?v?(\d{1,2})(?:[-.](\d))?(?!\d)/;

/** A name with no version is taken for a model newer than any known here, so its version is infinite. */
export function claudeVersion(model: string): number {
  const [, , major, minor = "0"] = NAME.exec(model.toLowerCase()) ?? [];
  return major ? Number(`${major}.${minor}`) : Infinity;
}

export function claudeTraits(model: string): ClaudeTraits {
  const [family, version] = [NAME.exec(model.toLowerCase())?.[1] ?? "", claudeVersion(model)];
  const outputLimit = outputLimitOf(family, version);
  return {
    outputLimit,
    defaultMaxTokens: Math.min(outputLimit, DEFAULT_MAX_TOKENS),
    thinking: version < 3.7 ? "none" : version < 4.6 ? "manual" : "adaptive",
    leastThinking: leastThinkingOf(family, version),
    isAfter46: version > 4.6,
    sampling: version < 4.1 ? "both" : version <= 4.6 ? "either" : "neither",
    strictTools: version >= 4.5,
    bindsThinking: version > 5 && version < Infinity,
  };
}

function outputLimitOf(family: string, version: number): number {
  if (version < 3.5) return 4096;
  if (version < 3.7) return 8192;
  if (version < 4.5 && family === "opus") return 32_000;
  return version < 4.6 ? 64_000 : Infinity;
}

function leastThinkingOf(family: string, version: number): ClaudeTraits["leastThinking"] {
  if (version < 5) return {};
  const name = `${family} ${version}`;
  if (["opus 5", "sonnet 5", "haiku 5.5"].includes(name)) return { thinking: { type: "disabled" } };
  return name === "sonnet 5.5" ? { thinking: { type: "between_tools" } } : { effort: "low" };
}
