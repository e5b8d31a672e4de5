import { createHash } from "node:crypto";
import type { Target } from "../format.js";
import { defined, FormatError } from "../neutral/fields.js";
import type { ChatRequest, OutputFormat, Tool } from "../neutral/request.js";
import { effortFor, isReasoningModel, maxTokensFor, takesSampling } from "./models.js";
import { type Dialect, writeMessages } from "./write-messages.js";

const MAX_OPENAI_STOPS = 4;
const MAX_USER_LENGTH = 64;
/** The first version of Azure's dated API that takes `max_completion_tokens` and `stream_options`. */
const AZURE_CURRENT_FIELDS = "2024-09-01";

export function writeRequest(request: ChatRequest, target: Target): object {
  const { model, stop, stream } = request;
  const dialect = dialectOf(model, target);
  const isOldAzure = predatesCurrentFields(target);
  if (dialect === "openai" && stop && stop.length > MAX_OPENAI_STOPS) {
    throw new FormatError("the stop sequences", `are more than the ${MAX_OPENAI_STOPS} that this server takes`);
  }
  const effort = effortFor(request, dialect === "openai");
  const { temperature, topP, presencePenalty, frequencyPenalty } = takesSampling(model, effort) ? request : {};
  return defined({
    model: model || undefined,
    messages: writeMessages(request, dialect),
    ...toolFields(request),
    response_format: request.output && writeOutputFormat(request.output),
    reasoning_effort: effort,
    [dialect === "openai" && !isOldAzure ? "max_completion_tokens" : "max_tokens"]: maxTokensFor(request),
    temperature,
    top_p: topP,
    top_k: dialect === "other" ? request.topK : undefined,
    stop: stop?.length ? stop : undefined,
    seed: request.seed,
    presence_penalty: presencePenalty,
    frequency_penalty: frequencyPenalty,
    user: request.user && shortUser(request.user),
    ...(stream && {
      stream,
      stream_options: isOldAzure || target.refusesStreamOptions ? undefined : { include_usage: true },
    }),
  });
}

/** Whether the server is a version of Azure's API that refuses `max_completion_tokens` and `stream_options`. */
export function predatesCurrentFields({ provider, apiVersion = "" }: Omit<Target, "selfHosted">): boolean {
  return provider === "azureopenai" && /^\d{4}-/.test(apiVersion) && apiVersion < AZURE_CURRENT_FIELDS;
}

function dialectOf(model: string, { provider, selfHosted }: Target): Dialect {
  if (provider === "gemini" || provider === "vertexai") return "google";
  if (provider === "azureopenai" || isReasoningModel(model)) return "openai";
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

/** Claude Code's name for its user is longer than OpenAI takes. */
function shortUser(user: string): string {
  return user.length > MAX_USER_LENGTH ? createHash("sha256").update(user).digest("hex") : user;
}
