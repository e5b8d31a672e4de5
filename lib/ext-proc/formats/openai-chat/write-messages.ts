import { argumentsOf } from "../neutral/dialogue.js";
import { defined, FormatError } from "../neutral/fields.js";
import { printJson } from "../neutral/json-text.js";
import { urlOf } from "../neutral/media.js";
import type {
  AssistantPart,
  ChatRequest,
  MediaPart,
  TextPart,
  ToolCallPart,
  ToolResultPart,
  Turn,
} from "../neutral/request.js";
import { callSignatureField, ISSUER } from "./signatures.js";

/** Whose chat endpoint it is. `other` is any server that may put the messages through a model's chat template. */
export type Dialect = "openai" | "google" | "other";

type Content = TextPart | MediaPart;

/** One message of the assistant, the results of its calls, and all else that comes before its next message. */
interface Step {
  said: AssistantPart[];
  results: ToolResultPart[];
  after: { role: "system" | "user"; parts: Content[] }[];
}

/** Gemini 3 refuses a call that has no signature, and takes this in its place. */
const GOOGLE_PLACEHOLDER = "skip_thought_signature_validator";
const PARAGRAPH = "\n\n";

export function writeMessages({ system, turns }: ChatRequest, dialect: Dialect): object[] {
  const prompt = joinTexts(system);
  const messages: object[] = prompt ? [{ role: "system", content: prompt }] : [];
  for (const step of stepsOf(turns)) {
    const said = writeAssistant(step.said, dialect);
    if (said) messages.push(said);
    for (const result of step.results) messages.push(writeResult(result));
    for (const message of writeAfterResults(step, dialect)) messages.push(message);
  }
  return messages;
}

/** Servers want each result straight after the message that holds its call, wherever the client put it. */
function stepsOf(turns: Turn[]): Step[] {
  let step: Step = { said: [], results: [], after: [] };
  const steps = [step];
  const callers = new Map<string, Step>();
  for (const { role, parts } of turns) {
    if (role !== "assistant") {
      const content = parts.flatMap((part) => (part.type === "toolResult" ? [] : [part]));
      if (content.length > 0) step.after.push({ role, parts: content });
      for (const part of parts) if (part.type === "toolResult") (callers.get(part.callId) ?? step).results.push(part);
      continue;
    }
    if (!parts.some((part) => part.type !== "text" || part.text)) continue;
    if (step.results.length > 0 || step.after.length > 0) {
      step = { said: [], results: [], after: [] };
      steps.push(step);
    } else if (step.said.at(-1)?.type === "text" && parts[0]?.type === "text") {
      step.said.push({ type: "text", text: PARAGRAPH });
    }
    for (const part of parts) {
      step.said.push(part);
      if (part.type === "toolCall") callers.set(part.id, step);
    }
  }
  return steps;
}

function writeAssistant(parts: AssistantPart[], dialect: Dialect): object | undefined {
  if (parts.length === 0) return undefined;
  const text = parts.map((part) => (part.type === "text" ? part.text : "")).join("");
  const calls = parts.filter((part) => part.type === "toolCall");
  return {
    role: "assistant",
    // Some chat templates fail on null.
    content: text || (calls.length > 0 && dialect !== "other" ? null : ""),
    ...(dialect === "other" && reasoningFields(parts)),
    ...(calls.length > 0 && { tool_calls: calls.map((call, index) => writeCall(call, index, dialect)) }),
  };
}

/** DeepSeek refuses a tool conversation that lacks its reasoning, and many templates put it back in the prompt. */
function reasoningFields(parts: AssistantPart[]): object {
  const own = parts
    .filter((part) => part.type === "reasoning")
    .filter(({ signature }) => !signature || signature.issuer === ISSUER);
  return defined({
    reasoning_content: joinTexts(own) || undefined,
    reasoning_signature: own.length === 1 ? own[0]?.signature?.value : undefined,
  });
}

function writeCall(call: ToolCallPart, index: number, dialect: Dialect): object {
  const own = call.signature?.issuer === ISSUER && dialect !== "openai" ? call.signature.value : undefined;
  const signature = own ?? (dialect === "google" && index === 0 ? GOOGLE_PLACEHOLDER : undefined);
  // Other servers parse the arguments in a history, and would refuse the conversation for one call that was cut off.
  const parsed = dialect === "openai" ? undefined : argumentsOf(call);
  const text = parsed?.invalid_json === call.arguments ? printJson(parsed) : call.arguments;
  return {
    id: call.id,
    type: "function",
    function: { name: call.name, arguments: text },
    ...callSignatureField(signature),
  };
}

function writeResult({ callId, content, isError }: ToolResultPart): object {
  const texts = content.filter((part) => part.type === "text");
  const text = joinTexts(texts) || (texts.length < content.length ? "The result is attached to the next message." : "");
  // Chat has no flag for a failure, so the text must show it.
  const prefix = isError && !/error/i.test(text.slice(0, 40)) ? "Error: " : "";
  return { role: "tool", tool_call_id: callId, content: prefix + text };
}

/**
 * A tool's message holds only text, so its images go in a user's message. Chat templates refuse a later system message,
 * and two neighbours of one role. Such a message becomes the user's where it stands, which keeps the cached prefix.
 */
function writeAfterResults({ results, after }: Step, dialect: Dialect): object[] {
  const attached = results.flatMap(({ callId, content }): Content[] => {
    const media = content.filter((part) => part.type !== "text");
    return media.length > 0 ? [{ type: "text", text: `Attached to the result of ${callId}:` }, ...media] : [];
  });
  const all = attached.length > 0 ? [{ role: "user", parts: attached }, ...after] : after;
  if (all.length === 0) return [];
  const merged = dialect === "other" ? [{ role: "user", parts: all.flatMap(({ parts }) => parts) }] : all;
  return merged
    .map(({ role, parts }) => ({ role, content: writeContent(parts) }))
    .filter(({ content }) => content || results.length === 0);
}

/** Text alone is a string, which every server takes. */
function writeContent(content: Content[]): string | object[] {
  const parts = content.map(inlineText).filter((part) => part.type !== "text" || part.text);
  return parts.every((part) => part.type === "text") ? joinTexts(parts) : parts.map(writePart);
}

/** Chat takes no file of plain text. */
function inlineText(part: Content): Content {
  if (part.type !== "document" || part.source.type !== "base64") return part;
  if (!/^text\/|^application\/(?:json|xml)$/.test(part.source.mediaType)) return part;
  const text = Buffer.from(part.source.data, "base64").toString();
  return { type: "text", text: part.name ? `${part.name}:\n${text}` : text };
}

function writePart(part: Content): object {
  if (part.type === "text") return { type: "text", text: part.text };
  const url = urlOf(part.source);
  if (part.type === "image") return { type: "image_url", image_url: defined({ url, detail: part.detail }) };
  if (part.source.type === "url") {
    throw new FormatError(
      part.field,
      "is a document's URL, which this server does not fetch: send the document's data",
    );
  }
  return { type: "file", file: { filename: part.name ?? "document.pdf", file_data: url } };
}

function joinTexts(parts: { text: string }[]): string {
  return parts
    .map(({ text }) => text)
    .filter(Boolean)
    .join(PARAGRAPH);
}
