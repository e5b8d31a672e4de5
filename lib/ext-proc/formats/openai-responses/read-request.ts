import { defined, Fields } from "../neutral/fields.js";
import {
  fieldsAtDefault,
  HARMLESS_HINTS,
  readOutputFormat,
  readSharedSettings,
  splitSystem,
} from "../neutral/openai-fields.js";
import { type ChatRequest, EFFORTS, type Reasoning, type Turn } from "../neutral/request.js";
import { NEEDS_STATE, readInput } from "./read-input.js";
import { type ToolForm, ToolList } from "./tools.js";

export interface ResponsesWishes {
  /** The settings that a reply repeats. It does not repeat the instructions or the tools, which may be large. */
  echo: Record<string, string | number | boolean | null>;
  toolForms: ToolForm[];
}

/** `max_tool_calls` counts only the calls of hosted tools. */
const HARMLESS = [...HARMLESS_HINTS, "client_metadata", "stream_options", "truncation", "max_tool_calls"];
const STATEFUL = ["previous_response_id", "conversation", "background", "prompt"];
const LOGPROBS = "message.output_text.logprobs";

export function readRequest(value: unknown): { request: ChatRequest; wishes: ResponsesWishes } {
  const body = new Fields(value);
  for (const key of STATEFUL) if (body.any(key)) body.fail(key, NEEDS_STATE);
  fieldsAtDefault(body, { top_logprobs: 0, context_management: [] });
  // Signatures are always included, and all else that `include` can name comes from hosted tools.
  if (body.texts("include")?.includes(LOGPROBS)) body.fail("include", `has "${LOGPROBS}", which cannot be converted`);
  const tools = new ToolList();
  tools.addFrom(body);
  const [instructions, text] = [body.text("instructions"), body.object("text")];
  const first: Turn[] = instructions ? [{ role: "system", parts: [{ type: "text", text: instructions }] }] : [];
  const request: ChatRequest = {
    ...readSharedSettings(body),
    ...splitSystem([...first, ...readInput(body, tools)]),
    ...tools.withChoice(body),
    output: readOutputFormat(text?.object("format")),
    reasoning: readReasoning(body),
    maxTokens: body.number("max_output_tokens"),
  };
  text?.finish(["verbosity"]);
  body.finish(HARMLESS);
  return { request: defined(request), wishes: { echo: echoOf(request), toolForms: tools.forms } };
}

/** Items of the input may change the setting, and the last change counts. */
function readReasoning(body: Fields): Reasoning | undefined {
  const items = Array.isArray(body.any("input")) ? body.objects("input") : [];
  const owners = [body, ...items.filter((item) => item.any("type") === "configuration_update")];
  return owners.map((owner) => readEffort(owner.object("reasoning"))).findLast(Boolean);
}

/** A wish for a summary does not switch reasoning on: Codex sends it for any model. */
function readEffort(reasoning: Fields | undefined): Reasoning | undefined {
  const effort = reasoning?.oneOf("effort", EFFORTS);
  reasoning?.oneOf("mode", ["standard"]);
  reasoning?.finish(["summary", "generate_summary", "context"]);
  return effort && { effort };
}

function echoOf({ maxTokens, parallelToolCalls, temperature, toolChoice, topP }: ChatRequest): ResponsesWishes["echo"] {
  return {
    max_output_tokens: maxTokens ?? null,
    parallel_tool_calls: parallelToolCalls ?? true,
    temperature: temperature ?? null,
    tool_choice: typeof toolChoice === "object" ? "required" : (toolChoice ?? "auto"),
    top_p: topP ?? null,
  };
}
