// What the meter learns from a request, and the changes that it makes to one.
import { MODEL_LIST } from "../../../translators/plugins/llm/calls.js";
import type { JsonBody } from "../json/json-body.js";
import { readJsonBody } from "../json/json-body.js";
import { DECODERS } from "../protocol/content-encoding.js";
import { isName } from "./usage-reader.js";

/** By the end of a call's name. OpenTelemetry has no name for a count of tokens. */
const OPERATIONS: [RegExp, string][] = [
  [/(?:count_tokens|input_tokens|:countTokens|:computeTokens|\/(?:de)?tokenize)$/, "count_tokens"],
  [/\/(?:chat\/completions|messages|responses|responses\/compact|converse|converse-stream)$/, "chat"],
  [/\/completions$/, "text_completion"],
  [/:(?:streamG|g)enerateContent$/, "generate_content"],
  [/(?:\/embeddings|:embedContent|:batchEmbedContents|:predict)$/, "embeddings"],
];

const OUTPUT_LIMITS = ["max_completion_tokens", "max_tokens", "max_output_tokens", "maxOutputTokens", "maxTokens"];
/** Some formats keep the limit in an object of their own. */
const SETTINGS_KEYS = ["generationConfig", "inferenceConfig"];
/** For a request that sets no limit. */
const ASSUMED_OUTPUT_TOKENS = 1024;
/** A larger value is none of the settings that are read here, and could be slow to decode. */
const MAX_SETTING_BYTES = 64 * 1024;

/** `undefined` for a path that is no known call. */
export function operationOf(pathname: string): string | undefined {
  return OPERATIONS.find(([ending]) => ending.test(pathname))?.[1];
}

/** Whether a request can use no tokens, as with a model list. A WebSocket begins with a GET too. */
export function isFree(method: string, pathname: string, isUpgrade = false): boolean {
  if (isUpgrade) return false;
  return method === "OPTIONS" || ((method === "GET" || method === "HEAD") && pathname.includes(MODEL_LIST));
}

/** Some formats name the model in the path. */
export function modelOf(pathname: string, json?: JsonBody): string | undefined {
  const model = /\/models?\/([^/]+)(?::\w+|\/converse(?:-stream)?)$/.exec(pathname)?.[1] ?? json?.model;
  return isName(model) ? model : undefined;
}

/** The most tokens that the reply may have, as far as the request says. */
export function outputLimitOf(json: JsonBody): number {
  const settings = SETTINGS_KEYS.map((key) => Object(settingOf(json, key)));
  const limits = OUTPUT_LIMITS.flatMap((key) => [settingOf(json, key), ...settings.map((each) => each[key])]);
  const largest = (values: unknown[]) =>
    Math.max(0, ...values.filter((value): value is number => Number.isFinite(value)));
  const choices = largest([settingOf(json, "n"), ...settings.map((each) => each.candidateCount)]);
  return (largest(limits) || ASSUMED_OUTPUT_TOKENS) * Math.max(choices, 1);
}

/**
 * For a request that may be a stream of completions: the body with `stream_options.include_usage` true wherever it occurs, and
 * whether the client had asked for that itself. `undefined` if it is no stream.
 */
export function askForUsage(json: JsonBody): { body: Uint8Array; clientAsked: boolean } | undefined {
  // Servers that are written in Python take "true" and 1 as well.
  if (!/^(?:true|1|yes|on|t|y)$/i.test(String(settingOf(json, "stream")))) return undefined;
  const raw = json.raw("stream_options");
  const options = raw && readJsonBody(raw);
  const asking = options?.withValue("include_usage", true) ?? Buffer.from('{"include_usage":true}');
  const clientAsked = options !== undefined && settingOf(options, "include_usage") === true;
  return { body: json.withRaw("stream_options", asking), clientAsked };
}

/** Keeps a server from choosing an encoding that the meter cannot read, in which its reply would state no usage. */
export function readableEncodings(acceptEncoding: string | undefined): Record<string, string> {
  const offers = acceptEncoding?.split(",").map((offer) => offer.trim()) ?? [];
  const readable = offers.filter((offer) => DECODERS.has(offer.replace(/\s*;.*/, "").toLowerCase()));
  return acceptEncoding === undefined ? {} : { "accept-encoding": readable.join(", ") || "identity" };
}

function settingOf(json: JsonBody, key: string): unknown {
  const value = (json.raw(key)?.length ?? 0) <= MAX_SETTING_BYTES ? json.value(key) : undefined;
  // An object with a member `toString` cannot be made a number or a text.
  return typeof value === "object" && !SETTINGS_KEYS.includes(key) ? undefined : value;
}
