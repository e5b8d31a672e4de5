import { Fields } from "../neutral/fields.js";
import { printJson } from "../neutral/json-text.js";
import { type ChatRequest, EFFORTS, type Effort, type TextPart, type Tool, type Turn } from "../neutral/request.js";
import type { Signature } from "../neutral/signature.js";
import {
  blocksIn,
  cacheOf,
  readAssistantBlocks,
  readText,
  readUserBlock,
  requiredText,
  typeOf,
} from "./read-content.js";
import type { Wishes } from "./shown-reasoning.js";

/** These tune Anthropic's own service, and a client does without their effect. */
const HARMLESS = [
  "betas",
  "billing_policy",
  "context_management",
  "diagnostics",
  "fallback_credit_token",
  "fallbacks",
  // Claude Code checks tool calls itself when a reply has no verdict on them.
  "safeguards",
  "server_timeout_minutes",
  "service_tier",
  "speed",
];

/** Claude Code's first system block is for Anthropic's billing. It varies, so it would defeat a server's prefix cache. */
const ATTRIBUTION = /^x-anthropic-billing-header:[^\n]*\n?$/;

/** What a system message in the conversation may change. */
interface Settings {
  tools: Map<string, Tool>;
  withdrawn: Set<string>;
  effort?: Effort;
}

export function readRequest(json: unknown): { request: ChatRequest; wishes: Wishes } {
  const body = new Fields(json);
  const config = body.object("output_config");
  const settings: Settings = { tools: readTools(body), withdrawn: new Set(), effort: config?.oneOf("effort", EFFORTS) };
  const turns = readTurns(body, settings);
  const { reasoning, thinking } = readThinking(body.object("thinking"), settings.effort);
  const request: ChatRequest = {
    model: body.text("model") ?? "",
    system: blocksIn(body, "system")
      .map(readText)
      .filter(({ text }) => !ATTRIBUTION.test(text)),
    turns,
    tools: [...settings.tools.values()].filter(({ name }) => !settings.withdrawn.has(name)),
    ...readToolChoice(body.object("tool_choice")),
    output: readOutput(config?.object("format") ?? body.object("output_format")),
    reasoning,
    ...cacheOf(body),
    maxTokens: readCount(body, "max_tokens"),
    temperature: body.number("temperature"),
    topP: body.number("top_p"),
    topK: body.number("top_k"),
    stop: body.texts("stop_sequences"),
    user: body.object("metadata")?.text("user_id"),
    stream: body.flag("stream") ?? false,
  };
  // Any other value is a promise of where the prompt is processed, which another server does not make.
  body.oneOf("inference_geo", ["global"]);
  if (body.list("mcp_servers")?.length) body.fail("mcp_servers", "cannot be converted");
  config?.finish(["task_budget"]);
  body.finish(HARMLESS);
  return { request, wishes: { thinking } };
}

function readCount(fields: Fields, key: string): number | undefined {
  const count = fields.number(key);
  if (count === undefined || (Number.isInteger(count) && count > 0)) return count;
  return fields.fail(key, "must be a whole number above 0");
}

function readTurns(body: Fields, settings: Settings): Turn[] {
  const messages = body.objects("messages");
  if (messages.length === 0) body.fail("messages", "must have at least one message");
  const lastOfUser = messages.findLastIndex((message) => message.any("role") === "user");
  const callSignatures = new Map<string, Signature | undefined>();

  function readTurn(message: Fields, index: number): Turn[] {
    const role = message.oneOf("role", ["user", "assistant", "system"]) ?? message.missing("role");
    if (role !== "system" && message.any("content") === undefined) message.missing("content");
    const blocks = blocksIn(message, "content");
    if (role === "user") return [{ role, parts: blocks.flatMap(readUserBlock) }];
    if (role === "assistant") return [{ role, parts: readAssistantBlocks(blocks, callSignatures) }];
    const parts = blocks.flatMap((block) => readSystemBlock(block, settings));
    const config = message.object("output_config");
    settings.effort = config?.oneOf("effort", EFFORTS) ?? settings.effort;
    config?.finish();
    const expires = message.oneOf("clear_at", ["next_user_message", "never"]) === "next_user_message";
    return parts.length === 0 || (expires && index < lastOfUser) ? [] : [{ role, parts }];
  }
  return messages.flatMap((message, index) => {
    const turns = readTurn(message, index);
    message.finish();
    return turns;
  });
}

function readSystemBlock(block: Fields, { tools, withdrawn }: Settings): TextPart[] {
  const type = typeOf(block, ["text", "tool_addition", "tool_removal"]);
  if (type === "text") return [readText(block)];
  const change = block.object("tool") ?? block.missing("tool");
  const isDefinition = typeOf(change, ["tool_reference", "tool_definition"]) === "tool_definition";
  const tool = isDefinition ? readTool(change.object("definition") ?? change.missing("definition")) : undefined;
  const name = tool?.name ?? requiredText(change, "name");
  if (tool) tools.set(name, tool);
  if (type === "tool_removal") withdrawn.add(name);
  else withdrawn.delete(name);
  change.finish();
  block.finish(["cache_control"]);
  return [];
}

function readTools(body: Fields): Map<string, Tool> {
  const tools = new Map<string, Tool>();
  for (const fields of body.objects("tools")) {
    const tool = readTool(fields);
    if (tools.has(tool.name)) fields.fail("name", "is the name of an earlier tool");
    tools.set(tool.name, tool);
  }
  return tools;
}

function readTool(fields: Fields): Tool {
  // Any other type is a tool that Anthropic runs, or one whose schema only its models know.
  fields.oneOf("type", ["custom"]);
  if (fields.texts("allowed_callers")?.includes("direct") === false) {
    fields.fail("allowed_callers", 'lacks "direct", which cannot be converted');
  }
  const examples = fields.list("input_examples")?.map((example) => `Example input: ${printJson(example)}`) ?? [];
  const description = [fields.text("description"), ...examples].filter(Boolean).join("\n");
  const parameters = fields.record("input_schema");
  const tool: Tool = {
    name: requiredText(fields, "name"),
    ...(description && { description }),
    ...(parameters && { parameters }),
    ...(fields.flag("strict") && { strict: true }),
    ...cacheOf(fields),
  };
  fields.finish(["defer_loading", "eager_input_streaming"]);
  return tool;
}

function readToolChoice(choice: Fields | undefined): Pick<ChatRequest, "toolChoice" | "parallelToolCalls"> {
  if (!choice) return {};
  const type = typeOf(choice, ["auto", "none", "any", "tool"]);
  const toolChoice = type === "tool" ? { name: requiredText(choice, "name") } : type === "any" ? "required" : type;
  const isSerial = choice.flag("disable_parallel_tool_use");
  choice.finish();
  return { toolChoice, ...(isSerial && { parallelToolCalls: false }) };
}

function readOutput(format: Fields | undefined): ChatRequest["output"] {
  if (!format) return undefined;
  typeOf(format, ["json_schema"]);
  const schema = format.record("schema") ?? format.missing("schema");
  format.finish();
  return { type: "schema", schema };
}

function readThinking(fields: Fields | undefined, effort: Effort | undefined): Pick<ChatRequest, "reasoning"> & Wishes {
  if (!fields) return { reasoning: effort && { effort }, thinking: "unasked" };
  const type = typeOf(fields, ["enabled", "adaptive", "disabled", "between_tools"]);
  const budgetTokens = type === "enabled" ? readCount(fields, "budget_tokens") : undefined;
  // The text is sent whatever `display` says, as the server may need it back.
  fields.finish(["display", "block_binding", "budget_tokens"]);
  if (type === "disabled" || type === "between_tools") return { reasoning: { effort: "none" }, thinking: "unasked" };
  const reasoning = { ...(effort && { effort }), ...(budgetTokens && { budgetTokens }) };
  return { reasoning, thinking: type === "enabled" ? "manual" : "adaptive" };
}
