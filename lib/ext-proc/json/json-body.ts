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
}

/** Reads a body, or returns `undefined` if `JSON.parse` would not make an object of it, or it is past the scanner's limits. */
export function readJsonBody(body: Uint8Array): JsonBody | undefined {
  const members = scanObject(body);
  if (!members) return undefined;
  const bytes = Buffer.from(body.buffer, body.byteOffset, body.length);
  const decode = ({ start, end }: Span): unknown => JSON.parse(bytes.toString("utf8", start, end));
  const keys = members.map(({ key }) => decode(key));
  const find = (key: string) => members[keys.lastIndexOf(key)]?.value;
  const modelSpan = find("model");
  const withValue = (key: string, value: unknown): Uint8Array => {
    const text = JSON.stringify(value);
    const spans = members.flatMap((member, index) => (keys[index] === key ? [member.value] : []));
    return spans.length > 0 ? replace(bytes, spans, text) : prepend(bytes, members, `${JSON.stringify(key)}:${text}`);
  };
  return {
    model: modelSpan && bytes[modelSpan.start] === 0x22 ? String(decode(modelSpan)) : undefined,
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
  };
}

function prepend(bytes: Buffer, members: KeyValueSpans[], member: string): Buffer {
  const start = bytes.indexOf("{") + 1;
  return replace(bytes, [{ start, end: start }], members.length > 0 ? `${member},` : member);
}

function replace(bytes: Buffer, spans: Span[], text: string): Buffer {
  const replacement = Buffer.from(text);
  const parts = spans.flatMap(({ start }, index) => [bytes.subarray(spans[index - 1]?.end ?? 0, start), replacement]);
  return Buffer.concat([...parts, bytes.subarray(spans.at(-1)?.end)]);
}
