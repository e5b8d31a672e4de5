import { fieldOf, isObject, type JsonObject, textAt } from "../../schemas/admission/json.js";
import type { Diagnostic } from "../../schemas/diagnostic.js";
import { setOrigin } from "../../schemas/origin.js";
import { ManifestCode } from "./codes.js";
import type { AliasBudget } from "./expand.js";
import type { Flaw } from "./flaw.js";
import { Limit, TOO_LARGE } from "./limits.js";
import { parseDocument } from "./parse-document.js";
import { type ManifestEntry, render, usesOfLoose, variablesFrom } from "./rendering/render.js";
import { ObjectOrigin, Source } from "./source.js";
import { splitDocuments } from "./split-documents.js";

/** The options of `parseManifests`. */
export interface ParseOptions {
  /** The name by which diagnostics refer to the text. The default is `<input>`. */
  file?: string;
  /** The values of Flux's variables, such as `${DOMAIN}`. With this option, they are replaced as Flux does it. */
  variables?: Readonly<Record<string, string>>;
}

/** What a text holds. */
export interface Manifests {
  /** Plain data, in the order written, with every `List` replaced by its items. Nothing has been validated. */
  objects: object[];
  /** An error stands for a document that could not be read. A warning is about one of the objects. */
  diagnostics: Diagnostic[];
}

/**
 * Reads YAML or JSON as kubectl does. Bad text never throws, and one broken document hides no other. Diagnostics that
 * `validate` and `translate` later give for these very objects carry a file, a line and a column.
 *
 * @throws RangeError if a variable's name is not one that Flux allows.
 */
export function parseManifests(text: string, { file, variables }: ParseOptions = {}): Manifests {
  const entries = parseEntries(text, file);
  if (!variables) return collect(entries);
  const options = { variables: variablesFrom(variables), usesDefaults: true };
  const uses = usesOfLoose(entries, options);
  return collect(entries.flatMap((entry) => render(entry, uses, options)));
}

export function collect(entries: readonly ManifestEntry[]): Manifests {
  return {
    objects: entries.map(({ object }) => object).filter((object) => object !== undefined),
    diagnostics: entries.flatMap(({ diagnostics }) => diagnostics),
  };
}

export function parseEntries(text: string, file = "<input>"): ManifestEntry[] {
  if (text.length > Limit.Bytes) return [fileError(file, ManifestCode.LimitExceeded, TOO_LARGE)];
  const budget: AliasBudget = { values: Limit.AliasedValuesInFile };
  // Files that were joined with `cat` have a byte order mark at the start of each part.
  const unmarked = text.includes("\ufeff") ? text.replace(/^\ufeff/gm, "") : text;
  return splitDocuments(unmarked).flatMap((chunk) => {
    const { value, flaws } = parseDocument(chunk.text, budget);
    const source = new Source(file, chunk);
    if (value !== undefined && value !== null) return entriesOf(value, "", flaws, source);
    const isLostPolicy = /^[^#\n]*\btarget(?:Refs|Selectors)\b/m.test(chunk.text);
    return flaws.map((flaw) => ({ diagnostics: [source.place(flaw)], isLostPolicy }));
  });
}

export function fileError(file: string, code: string, message: string): ManifestEntry {
  return { diagnostics: [{ severity: "error", code, field: "", message, file }] };
}

/** `prefix` is the path from the document to the value, such as `items[2].`. */
function entriesOf(value: unknown, prefix: string, flaws: readonly Flaw[], source: Source): ManifestEntry[] {
  if (!isObject(value)) {
    const cure = Array.isArray(value) ? 'separate objects with "---", or make them the items of a List' : "remove it";
    const message = `is not a Kubernetes object, which is a mapping with apiVersion and kind; ${cure}`;
    const position = { file: source.file, ...source.locate(prefix) };
    return [{ diagnostics: [{ severity: "error", code: ManifestCode.NotAnObject, field: "", message, ...position }] }];
  }
  const items = textAt(value, "kind").endsWith("List") ? fieldOf(value, "items") : undefined;
  if (items === null) return [];
  if (Array.isArray(items)) {
    const byItem = groupByItem(flaws, prefix);
    return items.flatMap((item, index) =>
      entriesOf(typedAs(value, item), `${prefix}items[${index}].`, byItem.get(index) ?? [], source),
    );
  }
  setOrigin(value, new ObjectOrigin(source, prefix));
  const diagnostics = flaws.map((flaw) => ({
    ...source.place(flaw),
    field: flaw.field.startsWith(prefix) ? flaw.field.slice(prefix.length) : "",
    object: {
      apiVersion: textAt(value, "apiVersion"),
      kind: textAt(value, "kind"),
      namespace: textAt(value, "metadata", "namespace"),
      name: textAt(value, "metadata", "name"),
    },
  }));
  return [{ object: value, diagnostics }];
}

/** A flaw of the List itself goes to its first item. */
function groupByItem(flaws: readonly Flaw[], prefix: string): Map<number, Flaw[]> {
  const groups = new Map<number, Flaw[]>();
  for (const flaw of flaws) {
    const index = Number(/^items\[(\d+)\]/.exec(flaw.field.slice(prefix.length))?.[1] ?? 0);
    if (!groups.get(index)?.push(flaw)) groups.set(index, [flaw]);
  }
  return groups;
}

/** The items of a typed list, such as a `PodList`, need not repeat their kind. */
function typedAs(list: JsonObject, item: unknown): unknown {
  const kind = textAt(list, "kind").slice(0, -"List".length);
  if (!isObject(item) || kind === "" || item.kind !== undefined || item.apiVersion !== undefined) return item;
  return { apiVersion: list.apiVersion, kind, ...item };
}
