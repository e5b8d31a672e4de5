import { argumentsOf, type DialogueTurn } from "../neutral/dialogue.js";
import { FormatError } from "../neutral/fields.js";
import { mediaTypeOf } from "../neutral/media.js";
import type { AssistantPart, MediaPart, TextPart, ToolCallPart, ToolResultPart, UserPart } from "../neutral/request.js";
import type { Signature } from "../neutral/signature.js";
import { GEMINI, type Model } from "./models.js";

interface Content {
  role: "user" | "model";
  parts: Part[];
}

interface Part {
  text?: string;
  inlineData?: object;
  fileData?: object;
  functionCall?: object;
  functionResponse?: object;
  thoughtSignature?: string;
}

/** Gemini 3 refuses a step whose first call has no signature. Google gives this one for calls that it did not make. */
const PLACEHOLDER_SIGNATURE = "skip_thought_signature_validator";

export function writeContents(turns: DialogueTurn[], model: Model): Content[] {
  const contents: Content[] = [];
  function add(role: Content["role"], parts: Part[]): void {
    const last = contents.at(-1);
    // Results must have an entry to themselves.
    if (last?.role === role && !last.parts[0]?.functionResponse) for (const part of parts) last.parts.push(part);
    else if (parts.length > 0) contents.push({ role, parts });
  }
  let calls: ToolCallPart[] = [];
  for (const turn of turns) {
    if (turn.role === "assistant") {
      calls = turn.parts.filter((part) => part.type === "toolCall");
      add("model", modelParts(turn.parts, model));
    } else {
      add("user", responses(calls, turn.parts, model));
      add("user", userParts(turn.parts, model));
    }
  }
  return contents;
}

/** The text of reasoning is only a summary, and is not sent back. Its signature goes on the part that it came with. */
function modelParts(parts: AssistantPart[], model: Model): Part[] {
  const written = parts.map((part) => (part.type === "reasoning" ? undefined : spokenPart(part, model)));
  for (const [index, part] of parts.entries()) {
    const signature = part.type === "reasoning" && ownSignature(part.signature);
    if (!signature) continue;
    // A reply gives a text's signature after the text, as reasoning with no text of its own.
    const bearers = [part.text ? undefined : written[index - 1], written[index + 1]];
    const bearer = bearers.find((each) => each && !each.thoughtSignature);
    if (bearer) bearer.thoughtSignature = signature;
  }
  const firstCall = written.find((part) => part?.functionCall);
  if (firstCall) firstCall.thoughtSignature ??= PLACEHOLDER_SIGNATURE;
  return written.filter((part) => part !== undefined);
}

function spokenPart(part: TextPart | ToolCallPart, model: Model): Part {
  if (part.type === "text") return { text: part.text };
  return {
    functionCall: { ...identityOf(part, model), args: argumentsOf(part) },
    thoughtSignature: ownSignature(part.signature),
  };
}

function ownSignature(signature: Signature | undefined): string | undefined {
  return signature?.issuer === GEMINI ? signature.value : undefined;
}

function identityOf({ id, name }: ToolCallPart, { takesCallIds }: Model): object {
  return takesCallIds ? { id, name } : { name };
}

/** One for each call and in the calls' order, as Gemini may have nothing else to match them by. */
function responses(calls: ToolCallPart[], parts: UserPart[], model: Model): Part[] {
  // Some servers give parallel calls the same id, so an id has a stack of results with the first on top.
  const results = parts.filter((part) => part.type === "toolResult").reverse();
  const stacks = new Map<string, ToolResultPart[]>(calls.map(({ id }) => [id, []]));
  for (const result of results) stacks.get(result.callId)?.push(result);
  const written = calls.map((call) => {
    const result = stacks.get(call.id)?.pop();
    if (result) return response(call, result, model);
    throw new FormatError("messages", `has a call of the tool ${call.name} with no result straight after it`);
  });
  if (results.length === calls.length) return written;
  throw new FormatError("messages", "has a tool result that answers no call of the turn before it");
}

function response(call: ToolCallPart, { content, isError }: ToolResultPart, model: Model): Part {
  const text = content.flatMap((part) => (part.type === "text" ? [part.text] : [])).join("\n");
  const media = content.filter((part) => part.type !== "text" && fitsInResult(part, model)).map(contentPart);
  return {
    functionResponse: {
      ...identityOf(call, model),
      response: isError ? { error: text } : { output: text },
      parts: media.length > 0 ? media : undefined,
    },
  };
}

/** What the user says, after the media that its results cannot hold. */
function userParts(parts: UserPart[], model: Model): Part[] {
  const isLeftOver = (part: TextPart | MediaPart) => part.type !== "text" && !fitsInResult(part, model);
  return parts
    .flatMap((part) => (part.type === "toolResult" ? part.content.filter(isLeftOver) : [part]))
    .map(contentPart);
}

function fitsInResult({ source }: MediaPart, { takesMediaInResults }: Model): boolean {
  return takesMediaInResults && source.type === "base64";
}

function contentPart(part: TextPart | MediaPart): Part {
  if (part.type === "text") return { text: part.text };
  const [{ source }, mimeType] = [part, mimeTypeOf(part)];
  return source.type === "url"
    ? { fileData: { mimeType, fileUri: source.url } }
    : { inlineData: { mimeType, data: source.data } };
}

/** Gemini requires a type and refuses `application/octet-stream`, so the last resort is the commonest type. */
function mimeTypeOf({ type, source, name = "" }: MediaPart): string {
  const stated = mediaTypeOf(source);
  if (stated && stated !== "application/octet-stream") return stated;
  const fileName = name || (source.type === "url" ? source.url : "");
  if (/\.(?:txt|md|csv|json|xml|html?|ya?ml)(?:$|[?#])/i.test(fileName)) return "text/plain";
  return mediaTypeOf({ type: "url", url: name }) ?? (type === "image" ? "image/jpeg" : "application/pdf");
}
