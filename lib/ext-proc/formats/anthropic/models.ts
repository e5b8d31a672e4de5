// What each Claude model takes. Its name is all that the gateway knows of it.
import type { Target } from "../format.js";

export interface ModelTraits {
  /** The most that `max_tokens` may be. */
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

/** Another vendor's model. Its context may be small, and vLLM refuses a `max_tokens` that does not fit in it. */
const NOT_CLAUDE: ModelTraits = {
  outputLimit: Infinity,
  defaultMaxTokens: 8192,
  thinking: "manual",
  leastThinking: { thinking: { type: "disabled" } },
  isAfter46: false,
  sampling: "both",
  strictTools: true,
  bindsThinking: false,
};

/** Every model since Claude 3.7 takes this many. */
const DEFAULT_MAX_TOKENS = 32_000;
/** Matches `claude-3-5-haiku-latest`, `claude-opus-4-20250514` and `anthropic.claude-sonnet-4.5`. */
const CLAUDE = /claude-(?:([a-z]+)-)?(\d{1,2})(?:[-.](\d))?(?!\d)/i;

/** At Anthropic, a name with no version is taken for a model newer than any known here. */
export function traitsOf(model: string, { selfHosted }: Target): ModelTraits {
  const [, family = "", major, minor = "0"] = CLAUDE.exec(model.toLowerCase()) ?? [];
  if (!major && selfHosted) return NOT_CLAUDE;
  const version = major ? Number(`${major}.${minor}`) : Infinity;
  const outputLimit = outputLimitOf(family, version);
  return {
    outputLimit,
    defaultMaxTokens: Math.min(outputLimit, DEFAULT_MAX_TOKENS),
    thinking: version < 3.7 ? "none" : version < 4.6 ? "manual" : "adaptive",
    leastThinking: leastThinkingOf(family, version),
    isAfter46: version > 4.6,
    sampling: version < 4.1 ? "both" : version <= 4.6 ? "either" : "neither",
    strictTools: version >= 4.5,
    bindsThinking: major !== undefined && version > 5,
  };
}

function outputLimitOf(family: string, version: number): number {
  if (version < 3.5) return 4096;
  if (version < 3.7) return 8192;
  if (version < 4.5 && family === "opus") return 32_000;
  return version < 4.6 ? 64_000 : Infinity;
}

function leastThinkingOf(family: string, version: number): ModelTraits["leastThinking"] {
  if (version < 5) return {};
  const name = `${family} ${version}`;
  if (["opus 5", "sonnet 5", "haiku 5.5"].includes(name)) return { thinking: { type: "disabled" } };
  return name === "sonnet 5.5" ? { thinking: { type: "between_tools" } } : { effort: "low" };
}
