import type { Format } from "../format.js";

const STATUS_NAMES: Partial<Record<number, string>> = {
  401: "UNAUTHENTICATED",
  429: "RESOURCE_EXHAUSTED",
};

/** Google's `generateContent` and the methods beside it. */
export const gemini: Format = {
  name: "Gemini",
  recognizes: ({ pathname, userAgent }) => /:[A-Za-z]+$/.test(pathname) || userAgent.includes("google-genai"),
  errorBody: ({ status, message }) => ({ error: { code: status, message, status: statusName(status) } }),
  usage: {
    countsKey: "usageMetadata",
    modelKey: "modelVersion",
    input: ["promptTokenCount", "toolUsePromptTokenCount"],
    output: ["candidatesTokenCount", "thoughtsTokenCount"],
  },
};

function statusName(status: number): string {
  return STATUS_NAMES[status] ?? (status < 500 ? "INVALID_ARGUMENT" : "UNAVAILABLE");
}
