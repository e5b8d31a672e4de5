import { bufferOf } from "./buffer-of.js";
import { type KeyValueSpans, type Span, scanObject } from "./json-scanner.js";

/** A body that is one JSON object. It was checked in full, but only its top-level keys were decoded. */
export interface JsonBody {
  /** The top-level `model`, if that is a string. Of duplicate keys the last counts, as with `JSON.parse`. */
  readonly model: string | undefined;
  /** The JSON text of a top-level member's value. It is a view of the body, not a copy. */
  raw(key: string): Uint8Array | undefined;
  /** The decoded value of a top-level member. */
  value(key: string): unknown;
  /**
   * A copy in which only the value of `model` differs; if there was none, it becomes the first member. Duplicates all
   * change, so that the result does not depend on which of them a server reads.
   */
  withModel(model: string): Uint8Array;
  /** The same for any member. */
  withValue(key: string, value: unknown): Uint8Array;
  /** The same for a value that is JSON text already. */
  withRaw(key: string, text: Uint8Array): Uint8Array;
  /** A copy that lacks every member of that name. */
  without(key: string): Uint8Array;
}

/** Reads a body, or returns `undefined` if `JSON.parse` would not make an object of it, or it is past the scanner's limits. */
export function readJsonBody(body: Uint8Array): JsonBody | undefined {
  const members = scanObject(body);
  if (!members) return undefined;
  const bytes = bufferOf(body);
  const decode = ({ start, end }: Span): unknown => JSON.parse(bytes.toString("utf8", start, end));
  const keys = members.map(({ key }) => stringAt(bytes, key));
  const find = (key: string) => members.findLast((_, index) => keys[index] === key)?.value;
  const modelSpan = find("model");
  const withRaw = (key: string, text: Uint8Array): Uint8Array => {
    const spans = members.filter((_, index) => keys[index] === key).map(({ value }) => value);
    return spans.length > 0 ? replace(bytes, spans, text) : prepend(bytes, members, key, text);
  };
  const withValue = (key: string, value: unknown) => withRaw(key, Buffer.from(JSON.stringify(value)));
  return {
    model: modelSpan && bytes[modelSpan.start] === 0x22 ? stringAt(bytes, modelSpan) : undefined,
    raw(key) {
      const span = find(key);
      return span && bytes.subarray(span.start, span.end);
    },
    value(key) {
      const span = find(key);
      return span && decode(span);
    },
    withModel: (model) => withValue("model", model),
    withValue,
    withRaw,
    without: (key) =>
      replace(
        bytes,
        spansToRemove(members, (index) => keys[index] === key),
        new Uint8Array(),
      ),
  };
}

/** The value of a string that has been checked. Most have no escape, and need no parser. */
function stringAt(bytes: Buffer, { start, end }: Span): string {
  const text = bytes.toString("utf8", start + 1, end - 1);
  return text.includes("\\") ? JSON.parse(`"${text}"`) : text;
}

function prepend(bytes: Buffer, members: KeyValueSpans[], key: string, value: Uint8Array): Buffer {
  const start = bytes.indexOf("{") + 1;
  const [before, after] = [Buffer.from(`${JSON.stringify(key)}:`), Buffer.from(members.length > 0 ? "," : "")];
  return replace(bytes, [{ start, end: start }], Buffer.concat([before, value, after]));
}

/** Each member goes with the comma before it, or with the one after it if no member before it stays. */
function spansToRemove(members: KeyValueSpans[], isRemoved: (index: number) => boolean): Span[] {
  const firstKept = members.findIndex((_, index) => !isRemoved(index));
  return members.flatMap(({ key, value }, index) => {
    if (!isRemoved(index)) return [];
    const previous = firstKept >= 0 && index > firstKept ? members[index - 1] : undefined;
    return previous
      ? { start: previous.value.end, end: value.end }
      : { start: key.start, end: members[index + 1]?.key.start ?? value.end };
  });
}

function replace(bytes: Buffer, spans: Span[], replacement: Uint8Array): Buffer {
  const parts: Uint8Array[] = [];
  let copied = 0;
  for (const { start, end } of spans) {
    parts.push(bytes.subarray(copied, start), replacement);
    copied = end;
  }
  parts.push(bytes.subarray(copied));
  return Buffer.concat(parts);
}
