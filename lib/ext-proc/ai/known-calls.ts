import { PROVIDERS } from "../../../translators/plugins/backend/ai/providers/registry.js";

/** Stands for any call of the official SDKs that is not passed on, as it would open the gateway's account to clients. */
export const CLOSED_CALL = "closed";

/** Longest first, as one call may end in another. */
const INFERENCE_CALLS = [
  ...new Set(PROVIDERS.flatMap(({ calls, selfHostedCalls = [] }) => [...calls, ...selfHostedCalls])),
].sort((a, b) => b.length - a.length);

/** How each of the SDKs' other paths begins. */
// biome-ignore format: a table
const RESOURCES = [
  // OpenAI
  "assistants", "audio", "batches", "chat/completions", "chatkit", "containers", "conversations", "evals", "files",
  "fine_tuning", "models", "organization", "projects/[^/]+/(?:groups|roles|users)", "realtime", "responses", "skills",
  "threads", "uploads", "vector_stores", "videos",
  // Anthropic
  "agents", "complete", "compliance", "deployment_runs", "deployments", "dreams", "environments", "memory_stores",
  "messages", "organizations", "sessions", "tunnels", "user_profiles", "vaults",
  // Google
  "auth_tokens", "batchPredictionJobs", "cachedContents", "fileSearchStores", "interactions", "operations",
  "tunedModels", "tuningJobs",
].join("|");

/** A route's own prefix may be such a word too, so it counts only after a version, or from an SDK. */
const AFTER_VERSION = new RegExp(`/v\\d[a-z\\d]*/(?:projects/[^/]+/locations/[^/]+/)?(?:${RESOURCES})(?:[/:]|$)`);
const ANYWHERE = new RegExp(`/(?:${RESOURCES})(?:[/:]|$)`);
const SDK = /^[A-Za-z]+\/(?:JS|Python|Go|Java|Ruby) |google-genai/;
const OTHER_METHOD = /\/models\/[^/]+:[a-z][A-Za-z]+$/;
/** Bedrock's paths have no version. */
const OTHER_BEDROCK_CALL =
  /\/model\/[^/]+\/(?:invoke(?:-with-[a-z-]+)?|count-tokens)$|\/guardrail\/[^/]+\/version\/[^/]+\/apply$|\/guardrail-checks\/invoke$|\/async-invoke(?:\/|$)/;
/** These end as an inference call does. */
const LOOKALIKE = /\/(?:threads\/[^/]+|completions\/[^/]+|usage_report)\/messages$|\/organization\/usage\/\w+$/;

/** The call that a path names, whoever may have it. `undefined` means the chat call. */
export function knownCall(pathname: string, userAgent = ""): string | undefined {
  const call = INFERENCE_CALLS.find((each) => pathname.endsWith(each));
  if (call) return LOOKALIKE.test(pathname) ? CLOSED_CALL : call;
  const others = [SDK.test(userAgent) ? ANYWHERE : AFTER_VERSION, OTHER_METHOD, OTHER_BEDROCK_CALL];
  return others.some((pattern) => pattern.test(pathname)) ? CLOSED_CALL : undefined;
}
