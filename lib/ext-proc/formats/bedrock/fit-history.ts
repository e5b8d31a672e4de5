// Takes out of a request what Bedrock would refuse in a history, before the turns are merged.
import { claudeTraits } from "../claude/models.js";
import type { AssistantPart, ChatRequest, Turn, UserPart } from "../neutral/request.js";
import { BEDROCK, type Model } from "./models.js";

export function fitHistory(request: ChatRequest, model: Model): ChatRequest {
  // Moved to `system`, a later system prompt would make such a model refuse its own earlier reasoning.
  const bindsThinking = model.claude > 0 && claudeTraits(request.model).bindsThinking;
  const turns = request.turns.map((turn): Turn => {
    if (turn.role === "assistant") return { ...turn, parts: turn.parts.filter((part) => isReplayable(part, model)) };
    return bindsThinking ? { role: "user", parts: turn.parts } : turn;
  });
  if (request.tools.length > 0 && request.toolChoice !== "none") return { ...request, turns };
  // Converse has no `none` choice, and refuses calls and results in a request without tools. So they become text.
  const hasCalls = turns.some(({ parts }) => parts.some((part) => part.type === "toolCall"));
  return { ...request, tools: [], toolChoice: undefined, turns: hasCalls ? turns.map(narrated) : turns };
}

/** Claude refuses reasoning that it has not signed, and the models that sign none may refuse any. */
function isReplayable(part: AssistantPart, { family }: Model): boolean {
  if (part.type !== "reasoning") return true;
  if (part.signature?.issuer !== BEDROCK) return false;
  return family === "claude" || family === "hidden" || (family === "gpt" && part.signature.redacted === true);
}

function narrated(turn: Turn): Turn {
  switch (turn.role) {
    case "system":
      return turn;
    case "assistant":
      return { ...turn, parts: turn.parts.flatMap(narratedCall) };
    case "user":
      return { ...turn, parts: turn.parts.flatMap(narratedResult) };
  }
}

/** Reasoning goes, as its signature may cover the history that is changed here. */
function narratedCall(part: AssistantPart): AssistantPart[] {
  if (part.type !== "toolCall") return part.type === "text" ? [part] : [];
  return [{ type: "text", text: `[Tool call ${part.id}: ${part.name}(${part.arguments})]`, cache: part.cache }];
}

function narratedResult(part: UserPart): UserPart[] {
  if (part.type !== "toolResult") return [part];
  return [
    { type: "text", text: `[${part.isError ? "Error" : "Result"} of tool call ${part.callId}]` },
    ...part.content,
  ];
}
