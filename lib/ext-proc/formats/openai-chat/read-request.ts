import { defined, Fields } from "../neutral/fields.js";
import {
  fieldsAtDefault,
  HARMLESS_HINTS,
  readCacheMark,
  readFunction,
  readOutputFormat,
  readSharedSettings,
  splitSystem,
} from "../neutral/openai-fields.js";
import { type ChatRequest, EFFORTS, type Reasoning, type Tool } from "../neutral/request.js";
import { readMessages } from "./read-messages.js";

export interface ChatWishes {
  includeUsage: boolean;
  /** The client declared `functions`, and so reads a call from `function_call`. */
  legacyFunctions: boolean;
}

const HARMLESS = [...HARMLESS_HINTS, "prediction", "verbosity", "include_reasoning", "usage"];
const DEFAULTS = { n: 1, logprobs: false, top_logprobs: 0, logit_bias: {}, modalities: ["text"] };

export function readRequest(value: unknown): { request: ChatRequest; wishes: ChatWishes } {
  const body = new Fields(value);
  fieldsAtDefault(body, DEFAULTS);
  const [tools, functions] = [body.objects("tools").map(readTool), body.objects("functions").map(readDefinition)];
  const [maxTokens, legacyMaxTokens] = [body.number("max_completion_tokens"), body.number("max_tokens")];
  const request: ChatRequest = {
    ...readSharedSettings(body),
    ...splitSystem(readMessages(body)),
    ...readToolChoice(body, [...tools, ...functions]),
    output: readOutputFormat(body.object("response_format"), "json_schema"),
    reasoning: readReasoning(body),
    maxTokens: maxTokens ?? legacyMaxTokens,
    stop: readStop(body),
    seed: body.number("seed"),
  };
  const legacyFunctions = functions.length > 0 && tools.length === 0;
  if (legacyFunctions) request.parallelToolCalls = false;
  const options = body.object("stream_options");
  const includeUsage = options?.flag("include_usage") ?? false;
  options?.finish(["include_obfuscation", "continuous_usage_stats"]);
  body.finish(HARMLESS);
  return { request: defined(request), wishes: { includeUsage, legacyFunctions } };
}

function readTool(tool: Fields): Tool {
  tool.oneOf("type", ["function"]);
  const definition = readDefinition(tool.object("function") ?? tool.missing("function"));
  const cache = readCacheMark(tool) ?? definition.cache;
  tool.finish();
  return defined({ ...definition, cache });
}

function readDefinition(fields: Fields): Tool {
  const tool = defined({ ...readFunction(fields), cache: readCacheMark(fields) });
  fields.finish();
  return tool;
}

function readToolChoice(body: Fields, tools: Tool[]): Pick<ChatRequest, "tools" | "toolChoice"> {
  const key = body.any("tool_choice") === undefined ? "function_call" : "tool_choice";
  body.any("function_call");
  if (typeof body.any(key) === "string") return { tools, toolChoice: body.oneOf(key, ["auto", "none", "required"]) };
  const choice = body.object(key);
  if (!choice) return { tools };
  if (choice.oneOf("type", ["function", "allowed_tools"]) !== "allowed_tools") {
    return { tools, toolChoice: { name: chosenName(choice) } };
  }
  const allowed = choice.object("allowed_tools") ?? choice.missing("allowed_tools");
  const names = new Set(allowed.objects("tools").map(chosenName));
  const toolChoice = allowed.oneOf("mode", ["auto", "required"]);
  allowed.finish();
  choice.finish();
  return { tools: tools.filter(({ name }) => names.has(name)), toolChoice };
}

function chosenName(choice: Fields): string {
  const named = choice.object("function") ?? choice;
  const name = named.text("name") ?? named.missing("name");
  named.finish(["type", "description", "parameters", "strict"]);
  choice.finish(["type"]);
  return name;
}

/** Beside OpenAI's `reasoning_effort`, clients write OpenRouter's `reasoning` and LiteLLM's `thinking`. */
function readReasoning(body: Fields): Reasoning | undefined {
  const [reasoning, thinking] = [body.object("reasoning"), body.object("thinking")];
  const efforts = [body.oneOf("reasoning_effort", EFFORTS), reasoning?.oneOf("effort", EFFORTS)];
  const budgets = [reasoning?.number("max_tokens"), thinking?.number("budget_tokens")];
  const [enabled, type] = [reasoning?.flag("enabled"), thinking?.oneOf("type", ["enabled", "adaptive", "disabled"])];
  reasoning?.finish(["exclude", "summary"]);
  thinking?.finish(["display"]);
  if (enabled === false || type === "disabled") return { effort: "none" };
  const [effort, budgetTokens] = [efforts[0] ?? efforts[1], budgets[0] ?? budgets[1]];
  return effort || budgetTokens || enabled || type ? defined({ effort, budgetTokens }) : undefined;
}

function readStop(body: Fields): string[] | undefined {
  const value = body.any("stop");
  const stop = (typeof value === "string" ? [value] : body.texts("stop"))?.filter(Boolean);
  return stop?.length ? stop : undefined;
}
