// Takes out of a request what Bedrock would refuse in a history, before the turns are merged.
import type { AssistantPart, ChatRequest, Tool, Turn, UserPart } from "../neutral/request.js";
import { BEDROCK, type Model } from "./models.js";

export function fitHistory(request: ChatRequest, model: Model): ChatRequest {
  const turns = request.turns.map((turn) =>
    turn.role === "assistant" ? { ...turn, parts: turn.parts.filter((part) => isReplayable(part, model)) } : turn,
  );
  const mayCall = request.tools.length > 0 && request.toolChoice !== "none";
  return mayCall ? { ...request, turns } : forbidCalls({ ...request, turns }, model);
}

/** Claude refuses reasoning that it has not signed, and the models that sign none may refuse any. */
function isReplayable(part: AssistantPart, { family }: Model): boolean {
  if (part.type !== "reasoning") return true;
  if (part.signature?.issuer !== BEDROCK) return false;
  return family === "claude" || family === "hidden" || (family === "gpt" && part.signature.redacted === true);
}

/**
 * Converse has no `none` choice, and refuses calls and results in a request without tools. Claude gets tools and its own
 * `none`. Any other model would call the tools that it is given, so it gets none, and reads the history as text.
 */
function forbidCalls(request: ChatRequest, model: Model): ChatRequest {
  const calls = request.turns.flatMap(({ parts }) => parts.filter((part) => part.type === "toolCall"));
  if (calls.length === 0 || !model.takesNativeToolChoice) {
    return { ...request, tools: [], toolChoice: undefined, turns: request.turns.map(narrated) };
  }
  const called = [...new Set(calls.map(({ name }) => name))].map((name): Tool => ({ name }));
  return { ...request, tools: request.tools.length > 0 ? request.tools : called, toolChoice: "none" };
}

function narrated(turn: Turn): Turn {
  switch (turn.role) {
    case "system":
      return turn;
    case "assistant":
      return { ...turn, parts: turn.parts.map(narratedCall) };
    case "user":
      return { ...turn, parts: turn.parts.flatMap(narratedResult) };
  }
}

function narratedCall(part: AssistantPart): AssistantPart {
  if (part.type !== "toolCall") return part;
  return { type: "text", text: `[Tool call ${part.id}: ${part.name}(${part.arguments})]`, cache: part.cache };
}

function narratedResult(part: UserPart): UserPart[] {
  if (part.type !== "toolResult") return [part];
  return [
    { type: "text", text: `[${part.isError ? "Error" : "Result"} of tool call ${part.callId}]` },
    ...part.content,
  ];
}
