import { dump } from "js-yaml";

export type Format = "yaml" | "json";

/** Text that is a string to every YAML parser without quotes. js-yaml decides about the rest. */
const PLAIN = /^(?!(?:true|false|null|yes|no|on|off|y|n)$)[a-z/][\w./-]*$/i;

/** A mapping as text, in pieces, so that a large one is never held whole. Both formats say the same. */
export function* print(document: object, format: Format): Generator<string> {
  const entries = Object.entries(document).filter(([, value]) => value !== undefined);
  yield* format === "json" ? jsonPieces(entries) : yamlPieces(entries);
}

const BATCH = 100;

function* batches(items: readonly unknown[]): Generator<unknown[]> {
  for (let start = 0; start < items.length; start += BATCH) yield items.slice(start, start + BATCH);
}

function* jsonPieces(entries: [string, unknown][]): Generator<string> {
  for (const [index, [key, value]] of entries.entries()) {
    yield `${index === 0 ? "{" : ","}\n  ${JSON.stringify(key)}: `;
    if (!Array.isArray(value) || value.length === 0) {
      // Wrapping gives the indentation, and the slices cut the wrapping off again.
      yield JSON.stringify([value], undefined, 2).slice("[\n  ".length, -"\n]".length);
      continue;
    }
    let separator = "[";
    for (const batch of batches(value)) {
      yield separator;
      yield JSON.stringify([batch], undefined, 2).slice("[\n  [".length, -"\n  ]\n]".length);
      separator = ",";
    }
    yield "\n  ]";
  }
  yield "\n}\n";
}

/** js-yaml's `dump` would take longer than all the rest of a large translation, so it writes only the scalars. */
function* yamlPieces(entries: [string, unknown][]): Generator<string> {
  const scalars = new Map<unknown, string>();

  function scalar(value: unknown): string {
    const known = scalars.get(value);
    if (known !== undefined) return known;
    const text = typeof value === "string" && PLAIN.test(value) ? value : dumpScalar(value);
    scalars.set(value, text);
    return text;
  }

  /** `first` starts the first line, and `rest` each of the others. */
  function block(value: object, first: string, rest: string): string {
    let text = "";
    const inner = `${rest}  `;
    if (Array.isArray(value)) {
      for (const item of value) text += `${text === "" ? first : rest}-${node(item, " ", inner)}`;
      return text || " []";
    }
    for (const [key, item] of Object.entries(value)) {
      if (item !== undefined) text += `${text === "" ? first : rest}${scalar(key)}:${node(item, inner, inner)}`;
    }
    return text || " {}";
  }

  function node(value: unknown, first: string, rest: string): string {
    if (typeof value !== "object" || value === null) return ` ${scalar(value)}`;
    return "toJSON" in value && typeof value.toJSON === "function"
      ? ` ${scalar(value.toJSON())}`
      : block(value, first, rest);
  }

  for (const [key, value] of entries) {
    yield `${scalar(key)}:`;
    const parts = Array.isArray(value) && value.length > 0 ? batches(value) : [value];
    for (const part of parts) yield node(part, "\n  ", "\n  ");
    yield "\n";
  }
}

/** On one line, whatever it holds. */
function dumpScalar(value: unknown): string {
  const forceQuotes = typeof value === "string" && value.includes("\n");
  return dump(value, { lineWidth: -1, quotingType: '"', forceQuotes }).slice(0, -1);
}
