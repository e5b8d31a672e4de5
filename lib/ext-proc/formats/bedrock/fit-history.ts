// Takes out of a request what Bedrock would refuse in a history, before the turns are merged.
import type { AssistantPart, ChatRequest, Tool, Turn, UserPart } from "../neutral/request.js";
import { BEDROCK, type Model } from "./models.js";

export function fitHistory(request: ChatRequest, model: Model): ChatRequest {
  const turns = request.turns.map((turn) =>
    turn.role === "assistant" ? { ...turn, parts: turn.parts.filter((part) => isReplayable(part, model)) } : turn,
  );
  const fitted = { ...request, turns: withUniqueCallIds(turns) };
  return request.tools.length > 0 && request.toolChoice !== "none" ? fitted : forbidCalls(fitted, model);
}

/** Some servers number their calls anew in each reply, and Bedrock refuses an id that comes twice. */
function withUniqueCallIds(turns: Turn[]): Turn[] {
  const used = new Set<string>();
  const given = new Map<string, { ids: string[]; answered: number }>();
  let renamed = 0;
  function fit<Part extends AssistantPart | UserPart>(part: Part): Part {
    if (part.type === "toolResult") {
      const calls = given.get(part.callId);
      return calls && calls.answered < calls.ids.length ? { ...part, callId: calls.ids[calls.answered++] } : part;
    }
    if (part.type !== "toolCall") return part;
    let { id } = part;
    while (used.has(id)) id = `${part.id.slice(0, 50)}_${++renamed}`;
    used.add(id);
    if (!given.has(part.id)) given.set(part.id, { ids: [], answered: 0 });
    given.get(part.id)?.ids.push(id);
    return { ...part, id };
  }
  return turns.map((turn) => ({ ...turn, parts: turn.parts.map(fit) }) as Turn);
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
    const turns = calls.length === 0 ? request.turns : request.turns.map(narrated);
    return { ...request, tools: [], toolChoice: undefined, turns };
  }
  const called = [...new Set(calls.map(({ name }) => name))].map((name): Tool => ({ name }));
  return { ...request, tools: request.tools.length > 0 ? request.tools : called, toolChoice: "none" };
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
