import { sortedUnique } from "../../../translators/sdk/collections.js";
import type { UsageFields } from "../formats/format.js";
import { FormatError } from "../formats/neutral/fields.js";
import type { Usage } from "../formats/neutral/reply.js";
import { EVENT_STREAM } from "../formats/neutral/server-sent-events.js";
import { FORMATS } from "../formats/registry.js";
import { JsonPieces } from "./json-pieces.js";
import { ServerEvents } from "./server-events.js";

/** How a reply's body is laid out: one JSON text, server-sent events, or AWS's binary events. */
export type Framing = "document" | "events" | "frames";

/** What a reply has said so far. */
export interface Reading {
  model?: string;
  finishReason?: string;
  /** Absent if the reply has stated none, or only zeros, as a converted reply does whose server stated none. */
  usage?: Usage;
  /** Whether `usage` covers all that was generated. */
  isFinal: boolean;
  /** The bytes of generated text, reasoning and tool arguments, and how many events had any. */
  textBytes: number;
  pieces: number;
}

type Fields = Record<string, unknown>;

// A reply does not say which format it is in, so the keys of all formats are tried.
const keysOfAllFormats = (select: (usage: UsageFields) => string | readonly string[] | undefined) =>
  sortedUnique(
    FORMATS.flatMap(({ usage }) => select(usage) ?? []),
    (key) => key,
  );
const COUNTS_KEYS = keysOfAllFormats(({ countsKey }) => countsKey);
const MODEL_KEYS = keysOfAllFormats(({ modelKey }) => modelKey);
const ENVELOPE_KEYS = keysOfAllFormats(({ envelopeKey }) => envelopeKey);
const TEXT_KEYS = new Set(keysOfAllFormats(({ textKeys }) => textKeys));
const FINISH_KEYS = new Set(keysOfAllFormats(({ finishKey }) => finishKey));
const COUNT_PATHS = keysOfAllFormats(({ input, output, cacheRead, cacheWrite, reasoning, total }) =>
  [input, output, cacheRead, cacheWrite, reasoning, total].flatMap((paths) => paths ?? []),
).map((path) => [path, ...path.split(".")] as [string, string, string?]);

const FRAMES = FORMATS.find(({ usage }) => usage.frames)?.usage.frames;

/** No format puts text deeper. */
const MAX_DEPTH = 8;
const MAX_NAME_LENGTH = 256;

export function framingOf(contentType = ""): Framing | undefined {
  const type = contentType.toLowerCase();
  if (type.startsWith(EVENT_STREAM)) return "events";
  if (FRAMES && type.startsWith(FRAMES.contentType)) return "frames";
  return type.includes("json") ? "document" : undefined;
}

/** Reads one reply of any format, in chunks that may end anywhere. It keeps no more than one event. */
export class UsageReader {
  readonly #counts = new Map<string, number>();
  readonly #source: ServerEvents | JsonPieces | ReturnType<typeof frameSource>;
  #model?: string;
  #finishReason?: string;
  #hasTextSinceCounts = false;
  #hasEnded = false;
  #textBytes = 0;
  #pieces = 0;

  constructor(private readonly framing: Framing) {
    const skip = (bytes: number) => this.#noteText(bytes);
    const take = (text: string) => this.#take(text);
    if (framing === "events") this.#source = new ServerEvents((data) => !isUsageEvent(take(data)), skip);
    else this.#source = framing === "frames" ? frameSource(take, skip) : new JsonPieces(take, skip);
  }

  /** For server-sent events, gives the whole events so far, without the one that `include_usage` adds. */
  write(chunk: Uint8Array): Uint8Array[] {
    return this.#source.write(chunk) ?? [];
  }

  /** Call it only if the reply is complete. It gives the rest, as `write` does. */
  end(): Uint8Array[] {
    this.#hasEnded = true;
    return this.#source.end() ?? [];
  }

  get hasText(): boolean {
    return this.#pieces > 0;
  }

  get hasFinishReason(): boolean {
    return this.#finishReason !== undefined;
  }

  get reading(): Reading {
    // An SDK may hang up at a stream's last event, before the body has ended.
    const isOver = this.#hasEnded || this.#finishReason !== undefined;
    // The members of a document come in any order.
    const isFinal = isOver && (!this.#hasTextSinceCounts || (this.#hasEnded && this.framing === "document"));
    const [model, finishReason, usage] = [this.#model, this.#finishReason, usageOf(this.#counts)];
    return { model, finishReason, usage, isFinal, textBytes: this.#textBytes, pieces: this.#pieces };
  }

  #take(text: string): Fields {
    const top = parseFields(text);
    if (!top) {
      // It is the end mark of a stream, or else a document that was cut short.
      if (this.framing === "document") this.#noteText(text.length);
      return {};
    }
    const bytes = this.#walk(top, 0);
    // Responses repeats each text in the events that close it.
    const isRepeat = typeof top.type === "string" && top.type.startsWith("response.") && !top.type.endsWith(".delta");
    if (!isRepeat) this.#noteText(bytes);
    for (const part of [top, ...ENVELOPE_KEYS.map((key) => top[key])]) if (isFields(part)) this.#takeHead(part);
    return top;
  }

  /** Counts are totals so far, and a stream may spread them over several events, so each keeps its last value. */
  #takeHead(head: Fields): void {
    const model = firstValue(head, MODEL_KEYS);
    if (isName(model)) this.#model = model;
    if (head.status === "completed" || head.status === "incomplete") this.#finishReason = head.status;
    const counts = firstValue(head, COUNTS_KEYS);
    if (!isFields(counts)) return;
    this.#hasTextSinceCounts = false;
    for (const [path, key, innerKey] of COUNT_PATHS) {
      const count = innerKey ? Object(counts[key])[innerKey] : counts[key];
      if (Number.isSafeInteger(count) && count >= 0) this.#counts.set(path, count);
    }
  }

  /** Notes a finish reason, and gives the bytes of text. */
  #walk(fields: Fields, depth: number): number {
    let bytes = 0;
    for (const key in fields) {
      const value = fields[key];
      if (isFields(value)) bytes += depth < MAX_DEPTH ? this.#walk(value, depth + 1) : 0;
      else if (typeof value === "string" && TEXT_KEYS.has(key)) bytes += Buffer.byteLength(value);
      else if (FINISH_KEYS.has(key) && isName(value)) this.#finishReason = value;
    }
    return bytes;
  }

  #noteText(bytes: number): void {
    if (bytes === 0) return;
    this.#textBytes += bytes;
    this.#pieces++;
    this.#hasTextSinceCounts = true;
  }
}

function usageOf(counts: ReadonlyMap<string, number>): Usage | undefined {
  /** By the first format that has any of the counts seen. */
  function sum(select: (usage: UsageFields) => string | readonly string[] | undefined): number {
    const choices = FORMATS.map(({ usage }) => [select(usage) ?? []].flat());
    const paths = choices.find((each) => each.some((path) => counts.has(path))) ?? [];
    return paths.reduce((total, path) => total + (counts.get(path) ?? 0), 0);
  }
  const [input, stated] = [sum((usage) => usage.input), sum((usage) => usage.output)];
  // On their compatible chat calls, Google and xAI count thinking in the total alone.
  const unstated = counts.has("prompt_tokens") ? Math.max(0, sum((usage) => usage.total) - input - stated) : 0;
  if (input + stated + unstated === 0) return undefined;
  const parts = {
    cacheRead: sum((usage) => usage.cacheRead),
    cacheWrite: sum((usage) => usage.cacheWrite),
    reasoning: sum((usage) => usage.reasoning) || unstated,
  };
  return { input, output: stated + unstated, ...Object.fromEntries(Object.entries(parts).filter(([, n]) => n > 0)) };
}

/** The event that `include_usage` adds. Some servers give it a choice that holds nothing. */
function isUsageEvent({ usage, choices, type, error }: Fields): boolean {
  if (!isFields(usage) || type !== undefined || error) return false;
  const isBlank = (value: unknown) => !value || (Array.isArray(value) && value.length === 0);
  const saysNothing = ({ delta, text, finish_reason }: Fields) =>
    !text && !finish_reason && Object.values(Object(delta)).every(isBlank);
  return !choices || (Array.isArray(choices) && choices.every((choice) => saysNothing(Object(choice))));
}

/** The rest of a damaged stream counts as text. */
function frameSource(take: (text: string) => void, skip: (bytes: number) => void) {
  let frames = FRAMES?.createReader();
  return {
    write(chunk: Uint8Array) {
      if (!frames) return skip(chunk.length);
      try {
        for (const { body } of frames.read(chunk)) take(body);
      } catch (error) {
        if (!(error instanceof FormatError)) throw error;
        frames = undefined;
      }
    },
    end() {},
  };
}

function firstValue(fields: Fields, keys: string[]): unknown {
  return keys.map((key) => fields[key]).find((value) => value !== undefined && value !== null);
}

function isFields(value: unknown): value is Fields {
  return typeof value === "object" && value !== null;
}

export function isName(value: unknown): value is string {
  return typeof value === "string" && value !== "" && value.length <= MAX_NAME_LENGTH;
}

function parseFields(text: string): Fields | undefined {
  // It ends every stream of completions, and an exception costs as much as dozens of events.
  if (text.endsWith("[DONE]")) return undefined;
  try {
    return Object(JSON.parse(text));
  } catch {
    return undefined;
  }
}
