import { createHash } from "node:crypto";
import type { JsonObject } from "../../../../schemas/admission/json.js";
import { type ClaudeTraits, claudeTraits, claudeVersion } from "../claude/models.js";
import { SchemaFitter } from "../claude/schemas.js";
import { claudeSettings } from "../claude/settings.js";
import type { Target } from "../format.js";
import { defined } from "../neutral/fields.js";
import type { ChatRequest, Tool } from "../neutral/request.js";
import { isThinking } from "./wire.js";
import { type Cacheable, cacheControl, writeMessages } from "./write-messages.js";

/** From this version on, the API refuses every sampling parameter, even at its default. */
const VERSION_WITHOUT_SAMPLING = "2026-10-21";
const MAX_CACHE_MARKS = 4;
const MAX_USER_LENGTH = 256;

/** Another vendor's model. Its context may be small, and vLLM refuses a `max_tokens` that does not fit in it. */
const NOT_CLAUDE: ClaudeTraits = {
  outputLimit: Infinity,
  defaultMaxTokens: 8192,
  thinking: "manual",
  leastThinking: { thinking: { type: "disabled" } },
  isAfter46: false,
  sampling: "both",
  strictTools: true,
  bindsThinking: false,
};

export function writeRequest(request: ChatRequest, { selfHosted, apiVersion = "" }: Target): object {
  const model = selfHosted && claudeVersion(request.model) === Infinity ? NOT_CLAUDE : claudeTraits(request.model);
  const { system, messages, turns } = writeMessages(request, model);
  const schemas = new SchemaFitter();
  const { schema, instruction } = schemas.output(request.output);
  if (instruction) system.push({ type: "text", text: instruction });
  const description = request.output?.type === "schema" && request.output.description;
  const format = schema && { type: "json_schema", schema: { ...(description && { description }), ...schema } };
  const { tools, tool_choice } = writeTools(request, (tool) => writeTool(tool, model, schemas));
  const { maxTokens, thinking, effort, thinks, sampling } = claudeSettings(request, turns, model);
  const { temperature, topP, topK } = apiVersion < VERSION_WITHOUT_SAMPLING ? sampling : {};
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
    ...defined({ temperature, top_p: topP, top_k: topK }),
    ...(stop?.length && { stop_sequences: stop }),
    ...(request.user && { metadata: { user_id: opaque(request.user) } }),
    ...(!blocks.at(-1)?.cache_control && cacheControl(request.cache)),
    ...(request.stream && { stream: true }),
  };
  fitCacheMarks([...tools, ...system, ...blocks, body]);
  return body;
}

function writeTools(
  { tools, toolChoice, parallelToolCalls, turns }: ChatRequest,
  write: (tool: Tool) => Cacheable,
): { tools: Cacheable[]; tool_choice?: object } {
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

function writeTool(tool: Tool, model: ClaudeTraits, schemas: SchemaFitter): JsonObject & Cacheable {
  const { schema, strict } = schemas.tool(tool, model.strictTools);
  return {
    name: tool.name,
    ...(tool.description && { description: tool.description }),
    input_schema: schema,
    ...(strict && { strict }),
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
