import { createHash } from "node:crypto";
import type { JsonObject } from "../../../../schemas/admission/json.js";
import type { Target } from "../format.js";
import { FormatError } from "../neutral/fields.js";
import { printJson } from "../neutral/json-text.js";
import { budgetOf, type ChatRequest, effortOf, type OutputFormat, type Tool } from "../neutral/request.js";
import { strictSchema, withDescribed } from "../neutral/strict-schema.js";
import { type ModelTraits, traitsOf } from "./models.js";
import { allowsManualThinking, isThinking } from "./wire.js";
import { type Cacheable, cacheControl, type Message, writeMessages } from "./write-messages.js";

/** From this version on, the API refuses every sampling parameter, even at its default. */
const VERSION_WITHOUT_SAMPLING = "2026-10-21";
const MIN_BUDGET = 1024;
const DEFAULT_BUDGET = 8192;
const MAX_CACHE_MARKS = 4;
const MAX_USER_LENGTH = 256;
/** Of all the strict schemas of one request together. */
const STRICT_LIMITS = { tools: 20, optional: 24, unions: 16 };
const JSON_ONLY = "Reply with one valid JSON object and nothing else: no code fence, and no text before or after it.";

/** What is left of those limits. */
type StrictRoom = typeof STRICT_LIMITS;

interface Thinking {
  thinking?: { type: string; budget_tokens?: number; display?: string };
  effort?: string;
}

export function writeRequest(request: ChatRequest, target: Target): object {
  const model = traitsOf(request.model, target);
  const { system, messages } = writeMessages(request, model);
  const room = { ...STRICT_LIMITS };
  const { format, instruction } = writeOutput(request.output, room);
  if (instruction) system.push({ type: "text", text: instruction });
  const { tools, tool_choice } = writeTools(request, model, room);
  const maxTokens = Math.min(request.maxTokens ?? defaultMaxTokens(request, model), model.outputLimit);
  const { thinking, effort } = writeThinking(request, model, maxTokens, messages);
  const thinks = thinking?.type === "enabled" || thinking?.type === "adaptive";
  const last = messages.at(-1);
  // With thinking off, Anthropic refuses a thinking block in a prefill.
  if (last && !thinks) last.content = last.content.filter((block) => !isThinking(block));
  // Anthropic refuses a stop sequence that is only white space.
  const stop = request.stop?.filter((sequence) => /\S/.test(sequence));
  const blocks = messages.flatMap(({ content }) => content);
  const body = {
    model: request.model,
    max_tokens: maxTokens,
    ...(system.length > 0 && { system }),
    messages,
    ...(tools.length > 0 && { tools, ...(tool_choice && { tool_choice }) }),
    ...(thinking && { thinking }),
    ...((effort || format) && { output_config: { ...(effort && { effort }), ...(format && { format }) } }),
    ...(!thinks && writeSampling(request, model, target)),
    ...(stop?.length && { stop_sequences: stop }),
    ...(request.user && { metadata: { user_id: opaque(request.user) } }),
    ...(!blocks.at(-1)?.cache_control && cacheControl(request.cache)),
    ...(request.stream && { stream: true }),
  };
  fitCacheMarks([...tools, ...system, ...blocks, body]);
  return body;
}

/** A small default grows by the budget, so that thinking leaves room for the answer. */
function defaultMaxTokens({ reasoning }: ChatRequest, model: ModelTraits): number {
  const budget = reasoning && model.thinking === "manual" ? (budgetOf(reasoning) ?? DEFAULT_BUDGET) : 0;
  return Math.max(model.defaultMaxTokens, budget + DEFAULT_BUDGET);
}

function writeThinking(request: ChatRequest, model: ModelTraits, maxTokens: number, messages: Message[]): Thinking {
  const { reasoning, toolChoice, tools } = request;
  if (!reasoning || model.thinking === "none") return {};
  if (reasoning.effort === "none" || reasoning.budgetTokens === 0) return model.leastThinking;
  // A forced call and a prefill both leave the model no place to think, and Anthropic refuses the combination.
  const isForced = tools.length > 0 && (toolChoice === "required" || typeof toolChoice === "object");
  const canThink = !isForced && messages.at(-1)?.role !== "assistant";
  if (model.thinking === "adaptive") {
    const wanted = effortOf(reasoning);
    const effort = wanted === "minimal" ? "low" : wanted === "xhigh" && !model.isAfter46 ? "max" : wanted;
    return {
      effort,
      ...(canThink && { thinking: { type: "adaptive", ...(model.isAfter46 && { display: "summarized" }) } }),
    };
  }
  if (!canThink || maxTokens <= MIN_BUDGET || !allowsManualThinking(messages)) return {};
  const wanted = budgetOf(reasoning) ?? DEFAULT_BUDGET;
  const budget = wanted < maxTokens ? wanted : Math.floor(maxTokens * 0.75);
  return { thinking: { type: "enabled", budget_tokens: Math.max(MIN_BUDGET, budget) } };
}

function writeSampling({ temperature, topP, topK }: ChatRequest, { sampling }: ModelTraits, target: Target): object {
  if (sampling === "neither" || (target.apiVersion ?? "") >= VERSION_WITHOUT_SAMPLING) return {};
  // Where a model takes only one of the two, the temperature stays unless it is the default.
  const mustChoose = sampling === "either" && temperature !== undefined && topP !== undefined;
  const prefersTopP = temperature === 1 && topP !== 1;
  return {
    ...(temperature !== undefined && !(mustChoose && prefersTopP) && { temperature: Math.min(temperature, 1) }),
    ...(topP !== undefined && !(mustChoose && !prefersTopP) && { top_p: topP }),
    // Other servers take 0 or -1 for no limit.
    ...(topK !== undefined && topK > 0 && { top_k: topK }),
  };
}

/** The schema as Anthropic enforces it, if it can and the request's limits leave room. */
function enforced(schema: JsonObject, room: StrictRoom): JsonObject | undefined {
  const strict = strictSchema(schema);
  if (!strict || strict.optional > room.optional || strict.unions > room.unions) return undefined;
  room.optional -= strict.optional;
  room.unions -= strict.unions;
  return strict.schema;
}

/** What Anthropic cannot enforce is asked for in words, unless the client wanted a guarantee. */
function writeOutput(output: OutputFormat | undefined, room: StrictRoom): { format?: object; instruction?: string } {
  if (!output) return {};
  if (output.type === "json") return { instruction: JSON_ONLY };
  const described = { ...(output.description && { description: output.description }), ...output.schema };
  const schema = enforced(described, room);
  if (schema) return { format: { type: "json_schema", schema } };
  if (!output.strict) return { instruction: `${JSON_ONLY} It must match this JSON Schema: ${printJson(described)}` };
  throw new FormatError(
    "the output's schema",
    `is recursive, takes arbitrary keys or values, or has over ${STRICT_LIMITS.optional} optional properties or ${STRICT_LIMITS.unions} unions, so Anthropic's API cannot enforce it: simplify it, or set strict to false`,
  );
}

function writeTools(
  request: ChatRequest,
  model: ModelTraits,
  room: StrictRoom,
): { tools: Cacheable[]; tool_choice?: object } {
  const { tools, toolChoice, parallelToolCalls, turns } = request;
  const write = (tool: Tool) => writeTool(tool, model, room);
  if (tools.length === 0) {
    // Calls in the history need their tools declared. The model is not to call them again.
    const names = turns.flatMap(({ parts }) => parts.flatMap((part) => (part.type === "toolCall" ? [part.name] : [])));
    return { tools: [...new Set(names)].map((name) => write({ name })), tool_choice: { type: "none" } };
  }
  const isSerial = parallelToolCalls === false && toolChoice !== "none";
  const choice =
    typeof toolChoice === "object"
      ? { type: "tool", name: toolChoice.name }
      : { type: toolChoice === "required" ? "any" : (toolChoice ?? "auto") };
  const tool_choice = isSerial ? { ...choice, disable_parallel_tool_use: true } : toolChoice && choice;
  return { tools: tools.map(write), tool_choice };
}

function writeTool(tool: Tool, model: ModelTraits, room: StrictRoom): JsonObject & Cacheable {
  const keywords = Object.entries(tool.parameters ?? { properties: {} });
  // Anthropic requires the type, and refuses these three at the top.
  const isCombinator = ([key]: [string, unknown]) => key === "anyOf" || key === "oneOf" || key === "allOf";
  const rest = Object.fromEntries(keywords.filter((keyword) => !isCombinator(keyword)));
  const schema = withDescribed({ ...rest, type: "object" }, keywords.filter(isCombinator));
  const canBeStrict = tool.strict && model.strictTools && room.tools > 0 && !keywords.some(isCombinator);
  const strict = canBeStrict ? enforced(schema, room) : undefined;
  if (strict) room.tools--;
  return {
    name: tool.name,
    ...(tool.description && { description: tool.description }),
    input_schema: strict ?? schema,
    ...(strict && { strict: true }),
    ...cacheControl(tool.cache),
  };
}

/** Keeps the last marks, which cover the most. Anthropic also refuses a mark of five minutes before one of an hour. */
function fitCacheMarks(inPromptOrder: Cacheable[]): void {
  const marked = inPromptOrder.filter(({ cache_control }) => cache_control);
  for (const extra of marked.slice(0, -MAX_CACHE_MARKS)) delete extra.cache_control;
  const lastLong = marked.findLastIndex(({ cache_control }) => cache_control?.ttl === "1h");
  for (const { cache_control } of marked.slice(0, lastLong + 1)) if (cache_control) cache_control.ttl = "1h";
}

/** Anthropic refuses a user's id that is long or looks like an email address. */
function opaque(user: string): string {
  return user.length > MAX_USER_LENGTH || user.includes("@") ? createHash("sha256").update(user).digest("hex") : user;
}
