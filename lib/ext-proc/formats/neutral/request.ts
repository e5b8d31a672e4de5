// The neutral model of a chat request. Every conversion goes through it, so a format knows no other format.
import type { Signature } from "./signature.js";

export interface ChatRequest {
  /** Empty if the client named none. */
  model: string;
  /** The system prompts that come before the first turn. */
  system: TextPart[];
  /** As the client wrote them: neighbours may have the same role, and a text may be empty. */
  turns: Turn[];
  tools: Tool[];
  toolChoice?: "auto" | "none" | "required" | { name: string };
  parallelToolCalls?: boolean;
  output?: OutputFormat;
  reasoning?: Reasoning;
  /** A mark that the server moves to the end of each request. */
  cache?: CacheMark;
  /** Reasoning counts towards it. */
  maxTokens?: number;
  temperature?: number;
  topP?: number;
  topK?: number;
  stop?: string[];
  seed?: number;
  presencePenalty?: number;
  frequencyPenalty?: number;
  /** The client's name for its end user. */
  user?: string;
  stream: boolean;
}

export type Turn =
  | { role: "system"; parts: TextPart[] }
  | { role: "user"; parts: UserPart[] }
  | { role: "assistant"; parts: AssistantPart[] };

export type UserPart = TextPart | MediaPart | ToolResultPart;
export type AssistantPart = TextPart | ReasoningPart | ToolCallPart;

/** Asks the server to cache the prompt up to and including the part that has the mark. */
export interface CacheMark {
  ttl?: "5m" | "1h";
}

export interface TextPart {
  type: "text";
  text: string;
  cache?: CacheMark;
}

/** The gateway never fetches a URL. A format whose servers do not either refuses it. */
export interface MediaPart {
  type: "image" | "document";
  source: { type: "base64"; mediaType: string; data: string } | { type: "url"; url: string; mediaType?: string };
  /** A document's file name or title. */
  name?: string;
  /** How closely to look at an image. */
  detail?: string;
  cache?: CacheMark;
  /** Where the client wrote it, such as `messages[0].content[1]`, for a refusal. */
  field: string;
}

export interface ReasoningPart {
  type: "reasoning";
  /** Empty if the server has hidden it. */
  text: string;
  signature?: Signature;
}

export interface ToolCallPart {
  type: "toolCall";
  id: string;
  name: string;
  /** JSON text as the model wrote it, so it may be damaged. A call with no arguments has `{}`. */
  arguments: string;
  /** Gemini signs the call itself, and not the reasoning before it. */
  signature?: Signature;
  cache?: CacheMark;
}

export interface ToolResultPart {
  type: "toolResult";
  callId: string;
  content: (TextPart | MediaPart)[];
  isError?: boolean;
  cache?: CacheMark;
}

/** A function that the client runs. */
export interface Tool {
  name: string;
  description?: string;
  /** A JSON Schema. Absent if the tool takes no arguments. */
  parameters?: Record<string, unknown>;
  strict?: boolean;
  cache?: CacheMark;
}

export type OutputFormat =
  | { type: "json" }
  | { type: "schema"; schema: Record<string, unknown>; name?: string; description?: string; strict?: boolean };

export const EFFORTS = ["none", "minimal", "low", "medium", "high", "xhigh", "max"] as const;
export type Effort = (typeof EFFORTS)[number];

/** With neither field, reasoning is on and the model chooses how much. The effort `none` switches it off. */
export interface Reasoning {
  effort?: Effort;
  budgetTokens?: number;
}

const BUDGETS: Record<Effort, number> = {
  none: 0,
  minimal: 1024,
  low: 2048,
  medium: 8192,
  high: 16_384,
  xhigh: 24_576,
  max: 32_768,
};

/** For a server that takes only a budget. */
export function budgetOf({ effort, budgetTokens }: Reasoning): number | undefined {
  return budgetTokens ?? (effort && BUDGETS[effort]);
}

/** For a server that takes only an effort. A budget becomes one of the three that all such servers know. */
export function effortOf({ effort, budgetTokens }: Reasoning): Effort | undefined {
  if (effort || budgetTokens === undefined) return effort;
  return (["low", "medium"] as const).find((name) => budgetTokens <= BUDGETS[name]) ?? "high";
}
