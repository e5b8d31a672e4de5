// The parts of a request that OpenAI's two formats, chat and Responses, write alike.
import { defined, type Fields } from "./fields.js";
import { printJson } from "./json-text.js";
import { mediaTypeOf, sourceOf } from "./media.js";
import type {
  CacheMark,
  ChatRequest,
  MediaPart,
  OutputFormat,
  TextPart,
  Tool,
  ToolResultPart,
  Turn,
} from "./request.js";

/** Hints on billing, storage, caching and style. A reply is right without them. */
export const HARMLESS_HINTS = [
  "metadata",
  "prompt_cache_key",
  "prompt_cache_options",
  "prompt_cache_retention",
  "service_tier",
  "store",
];

/** Takes each field only at the value that asks for nothing, and refuses any other. */
export function fieldsAtDefault(fields: Fields, defaults: Readonly<Record<string, unknown>>): void {
  for (const [key, usual] of Object.entries(defaults)) {
    const value = fields.any(key);
    if (value === undefined || printJson(value) === printJson(usual)) continue;
    fields.fail(key, `cannot be converted unless it is ${printJson(usual)}`);
  }
}

/** Reads OpenAI's own mark, or Anthropic's as the users of OpenRouter and LiteLLM write it. */
export function readCacheMark(fields: Fields): CacheMark | undefined {
  const [control, breakpoint] = [fields.object("cache_control"), fields.object("prompt_cache_breakpoint")];
  if (!control && !breakpoint) return undefined;
  const ttl = control?.oneOf("ttl", ["5m", "1h"]);
  control?.finish(["type", "scope"]);
  breakpoint?.finish(["mode"]);
  return defined({ ttl });
}

/** Reads content that is a string or a list of parts. */
export function readContent<Part extends { cache?: CacheMark }>(
  owner: Fields,
  key: string,
  readPart: (part: Fields) => Part,
): (TextPart | Part)[] {
  const content = owner.any(key);
  if (typeof content === "string") return [{ type: "text", text: content }];
  if (content !== undefined && !Array.isArray(content)) owner.fail(key, "must be a string or a list");
  return owner.objects(key).map((fields) => {
    const part = defined({ ...readPart(fields), cache: readCacheMark(fields) });
    fields.finish(["annotations", "logprobs", "parsed", "id", "index"]);
    return part;
  });
}

export function readImage(image: Fields, urlKey: string, field: string): MediaPart {
  refuseStoredFile(image);
  const source = sourceOf(image.text(urlKey) ?? image.missing(urlKey), image.pathOf(urlKey));
  const detail = image.text("detail");
  return defined({ type: "image", source, detail: detail === "auto" ? undefined : detail, field });
}

export function readFile(file: Fields, field: string): MediaPart {
  refuseStoredFile(file);
  const name = file.text("filename");
  const key = file.any("file_url") ? "file_url" : "file_data";
  const text = file.text(key) ?? file.missing(key);
  // OpenAI also takes bare base64, where only the file's name shows the type.
  const isBare = key === "file_data" && !/^[a-z]{2,8}:/i.test(text);
  const source = sourceOf(isBare ? `data:${UNKNOWN_TYPE};base64,${text}` : text, file.pathOf(key));
  if (source.type === "base64" && source.mediaType === UNKNOWN_TYPE) {
    source.mediaType = typeOfFile(name ?? "", source.data) ?? UNKNOWN_TYPE;
  }
  file.text("detail");
  return defined({ type: mediaTypeOf(source)?.startsWith("image/") ? "image" : "document", source, name, field });
}

const UNKNOWN_TYPE = "application/octet-stream";

function typeOfFile(name: string, base64: string): string | undefined {
  if (base64.startsWith("JVBERi")) return "application/pdf";
  return /\.(?:txt|md|csv|json|html|xml)$/i.test(name) ? "text/plain" : mediaTypeOf({ type: "url", url: name });
}

function refuseStoredFile(fields: Fields): void {
  if (fields.text("file_id")) fields.fail("file_id", "cannot be converted, as only OpenAI has the file: send its data");
}

export function readFunction(fields: Fields): Tool {
  return defined({
    name: fields.text("name") ?? fields.missing("name"),
    description: fields.text("description"),
    parameters: fields.record("parameters"),
    strict: fields.flag("strict"),
  });
}

/** A call with no arguments may have an empty string for them. */
export function readArguments(call: Fields): string {
  const text = call.text("arguments") ?? "";
  return /\S/.test(text) ? text : "{}";
}

/** Chat has the schema's fields under `schemaKey`, and Responses has them beside the type. */
export function readOutputFormat(format: Fields | undefined, schemaKey?: string): OutputFormat | undefined {
  if (!format) return undefined;
  const type = format.oneOf("type", ["text", "json_object", "json_schema"]) ?? format.missing("type");
  if (type !== "json_schema") {
    format.finish();
    return type === "text" ? undefined : { type: "json" };
  }
  const fields = schemaKey ? (format.object(schemaKey) ?? format.missing(schemaKey)) : format;
  const schema = fields.record("schema");
  const details = { name: fields.text("name"), description: fields.text("description"), strict: fields.flag("strict") };
  fields.finish();
  format.finish();
  return schema ? defined({ type: "schema", schema, ...details }) : { type: "json" };
}

/** The settings that both formats have under one name. */
export function readSharedSettings(body: Fields) {
  const [identifier, user] = [body.text("safety_identifier"), body.text("user")];
  return {
    model: body.text("model") ?? "",
    parallelToolCalls: body.flag("parallel_tool_calls"),
    cache: readCacheMark(body),
    temperature: body.number("temperature"),
    topP: body.number("top_p"),
    topK: body.number("top_k"),
    presencePenalty: body.number("presence_penalty") || undefined,
    frequencyPenalty: body.number("frequency_penalty") || undefined,
    user: identifier ?? user,
    stream: body.flag("stream") ?? false,
  };
}

/** Takes the system prompts that come first out of the turns. */
export function splitSystem(all: Turn[]): Pick<ChatRequest, "system" | "turns"> {
  const first = all.findIndex(({ role }) => role !== "system");
  const leading = first < 0 ? all : all.slice(0, first);
  return {
    system: leading.flatMap((turn) => (turn.role === "system" ? turn.parts : [])),
    turns: all.slice(leading.length),
  };
}

/** Servers take a cache mark on a result, and not inside it. */
export function toolResult(callId: string, content: ToolResultPart["content"]): ToolResultPart {
  const cache = content.findLast((part) => part.cache)?.cache;
  for (const part of content) delete part.cache;
  return defined({ type: "toolResult", callId, content, cache });
}
