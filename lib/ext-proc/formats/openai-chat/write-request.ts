import { createHash } from "node:crypto";
import type { Target } from "../format.js";
import { FormatError } from "../neutral/fields.js";
import { defined } from "../neutral/openai-fields.js";
import { type ChatRequest, type Effort, effortOf, type OutputFormat, type Tool } from "../neutral/request.js";
import { type Dialect, writeMessages } from "./write-messages.js";

const MAX_OPENAI_STOPS = 4;
const MAX_USER_LENGTH = 64;
/** The first version of Azure's dated API that takes `max_completion_tokens` and `stream_options`. */
const AZURE_CURRENT_FIELDS = "2024-09-01";
/** These refuse `max_tokens`, behind a proxy too. */
const OPENAI_REASONING_MODEL = /^(?:o\d|gpt-[5-9])/;

export function writeRequest(request: ChatRequest, target: Target): object {
  const { model, stop, stream } = request;
  const dialect = dialectOf(model, target);
  const isOldAzure = predatesCurrentFields(target);
  if (dialect === "openai" && stop && stop.length > MAX_OPENAI_STOPS) {
    throw new FormatError("the stop sequences", `are more than the ${MAX_OPENAI_STOPS} that this server takes`);
  }
  return defined({
    model: model || undefined,
    messages: writeMessages(request, dialect),
    ...toolFields(request),
    response_format: request.output && writeOutputFormat(request.output),
    reasoning_effort: effortFor(request, dialect),
    [dialect === "openai" && !isOldAzure ? "max_completion_tokens" : "max_tokens"]: request.maxTokens,
    temperature: request.temperature,
    top_p: request.topP,
    top_k: dialect === "other" ? request.topK : undefined,
    stop: stop?.length ? stop : undefined,
    seed: request.seed,
    presence_penalty: request.presencePenalty,
    frequency_penalty: request.frequencyPenalty,
    user: request.user && shortUser(request.user),
    ...(stream && { stream, stream_options: isOldAzure ? undefined : { include_usage: true } }),
  });
}

/** Whether the server is a version of Azure's API that refuses `max_completion_tokens` and `stream_options`. */
export function predatesCurrentFields({ provider, apiVersion = "" }: Omit<Target, "selfHosted">): boolean {
  return provider === "azureopenai" && /^\d{4}-/.test(apiVersion) && apiVersion < AZURE_CURRENT_FIELDS;
}

function dialectOf(model: string, { provider, selfHosted }: Target): Dialect {
  if (provider === "gemini" || provider === "vertexai") return "google";
  if (provider === "azureopenai" || OPENAI_REASONING_MODEL.test(model)) return "openai";
  return provider === "openai" && !selfHosted ? "openai" : "other";
}

/** OpenAI refuses the settings for tools in a request that has no tools. */
function toolFields({ tools, toolChoice, parallelToolCalls }: ChatRequest): object | undefined {
  if (tools.length === 0) return undefined;
  return {
    tools: tools.map(writeTool),
    tool_choice: typeof toolChoice === "object" ? { type: "function", function: toolChoice } : toolChoice,
    // It is true by default, and some models refuse the field.
    parallel_tool_calls: parallelToolCalls === false ? false : undefined,
  };
}

function writeTool({ name, description, parameters, strict }: Tool): object {
  // OpenAI refuses an object's schema that lacks `properties`, and chat templates fail on a missing description.
  const empty = { type: "object", properties: {}, ...(strict && { additionalProperties: false }) };
  const schema = parameters?.properties ? parameters : { ...empty, ...parameters };
  return {
    type: "function",
    function: defined({ name, description: description ?? "", parameters: schema, strict: strict || undefined }),
  };
}

function writeOutputFormat(output: OutputFormat): object {
  if (output.type === "json") return { type: "json_object" };
  const { name = "output", description, schema, strict } = output;
  return { type: "json_schema", json_schema: defined({ name, description, schema, strict }) };
}

/** Clients such as Claude Code ask for reasoning by default, so an effort that the model refuses becomes the nearest. */
function effortFor({ model, reasoning }: ChatRequest, dialect: Dialect): Effort | undefined {
  const effort = reasoning && effortOf(reasoning);
  if (!effort || /^(?:gpt-[34]|chatgpt-)/.test(model)) return undefined;
  const threeLevels: Partial<Record<Effort, Effort>> = { minimal: "low", xhigh: "high", max: "high" };
  if (dialect !== "openai") return threeLevels[effort] ?? effort;
  if (/^o\d/.test(model)) return effort === "none" ? "low" : (threeLevels[effort] ?? effort);
  if (!/^gpt-5(?:-|$)/.test(model)) return effort;
  return effort === "none" || effort === "minimal" ? "minimal" : (threeLevels[effort] ?? effort);
}

/** Claude Code's name for its user is longer than OpenAI takes. */
function shortUser(user: string): string {
  return user.length > MAX_USER_LENGTH ? createHash("sha256").update(user).digest("hex") : user;
}
