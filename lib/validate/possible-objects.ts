// What a reference names, and whether rendering may supply that.
import { fieldOf, textAt } from "../../schemas/admission/json.js";
import { editsBetween } from "../../schemas/admission/suggest.js";
import type { Problem } from "../../schemas/diagnostic.js";
import { Kinds } from "../../schemas/kinds.js";
import type { Resource } from "../../schemas/resource.js";
import type { Maker } from "../manifests/rendering/makers.js";
import type { Rendering } from "../manifests/rendering/render.js";
import { secretNamesOf } from "./produced-secrets.js";

/** Stands for a namespace or a name that is not known. */
export const ANY = "*";

/** What a reference names. */
interface Target {
  kind: string;
  namespace: string;
  name: string;
}

export interface Reference {
  target: Target;
  /** The field of the mapping that names the target. */
  field: string;
  hasNamespace: boolean;
}

/** The reference that a problem is about, if its field is a mapping with a `name`, or a field of such a mapping. */
export function referenceAt(object: Resource, problem: Problem): Reference | undefined {
  const field = problem.field.replace(/\.(?:name|port|key|sectionName)$/, "");
  const child = (parent: unknown, step: string) =>
    Array.isArray(parent) ? parent[Number(step)] : fieldOf(parent, step);
  const reference = (field.match(/[^.[\]]+/g) ?? []).reduce(child, object as unknown);
  const name = textAt(reference, "name");
  if (name === "" || !/^spec\./.test(field) || /\.rules\[\d+\]$/.test(field)) return undefined;
  // A reference that can be to only one kind does not name that, but the message does.
  const kind = textAt(reference, "kind") || (/\b[A-Z]\w+/.exec(problem.message)?.[0] ?? "");
  const namespace = textAt(reference, "namespace");
  const target = { kind, namespace: namespace || object.metadata.namespace, name };
  return { target, field, hasNamespace: namespace !== "" };
}

/** An object of the input, which rendering may move or rename. */
interface Renamable {
  object: Resource;
  rendering?: Rendering;
}

/** The kinds that repositories refer to and leave to charts to make. */
const MADE_BY_CHARTS = [Kinds.Service, Kinds.HTTPRoute, Kinds.InferencePool].map(({ kind }) => kind);

/** Stands for every namespace, where it is the reference whose namespace is not known. */
const SOMEWHERE = "";

/** These keep the search for a misspelling linear. */
const MAX_WORDS = 8;
const MAX_SPELLINGS = 100;

/** The objects that the input lacks as it is written, but may well have once it is rendered. */
export class PossibleObjects {
  readonly #written = new Set<string>();
  readonly #possible = new Set<string>();
  /** For a namespace and a name with one word left blank, the words that charts and their kinds of object have there. */
  readonly #spellings = new Map<string, Set<string>>();

  constructor(objects: readonly Renamable[], makers: readonly Maker[]) {
    for (const { object, rendering: { unknown = [], aliases = [] } = {} } of objects) {
      const { kind, metadata } = object;
      const known = (key: "name" | "namespace") =>
        unknown.some((path) => path.join() === `metadata,${key}`) ? ANY : metadata[key];
      const namespace = known("namespace");
      this.#written.add(keyOf(kind, metadata.namespace, metadata.name));
      if (MADE_BY_CHARTS.includes(kind)) this.#addSpelling(metadata.namespace, metadata.name);
      for (const name of [known("name"), ...aliases]) this.#add(kind, namespace, name);
      for (const name of secretNamesOf(object)) this.#add(Kinds.Secret.kind, namespace, name);
    }
    for (const { kind, namespace, names } of makers) {
      const given = kind === "Chart" ? names.flatMap(wordsOf) : names;
      for (const name of given) if (name !== "") this.#add(kind, namespace || ANY, name);
      if (kind === "Chart") for (const name of names) this.#addSpelling(namespace, name);
    }
  }

  /** Whether rendering may supply an object that is absent. Unless `isPlaced`, the target may be in any namespace. */
  mayHold({ kind, namespace, name }: Target, isPlaced: boolean): boolean {
    // A reference to a Service that has a Backend's name has only left out its kind.
    const kinds = kind === Kinds.Service.kind ? [kind, Kinds.Backend.kind] : [kind];
    if (kinds.some((one) => this.#written.has(keyOf(one, namespace, name)))) return false;
    const has = (of: string, one: string) =>
      (isPlaced ? [namespace, ANY] : [SOMEWHERE]).some((where) => this.#possible.has(keyOf(of, where, one)));
    // A chart names its objects after itself or its release, so one word in common is all that we can ask for.
    const isFromChart = MADE_BY_CHARTS.includes(kind) && [...wordsOf(name), ANY].some((word) => has("Chart", word));
    const isMisspelt = () => this.#slipsIn(namespace, name).some((word) => !has("Chart", word));
    return (isFromChart && !isMisspelt()) || has(kind, name) || has(kind, ANY);
  }

  /** The words by which a name, or its start, just misses the name of a chart or of an object in its namespace. */
  #slipsIn(namespace: string, name: string): string[] {
    const words = wordsOf(name).slice(0, MAX_WORDS);
    const starts = words.map((_, index) => words.slice(0, index + 1)).slice(1);
    return starts.flatMap((start) =>
      start.filter((word, index) => {
        const known = this.#spellings.get(withBlank(namespace, start, index)) ?? new Set();
        return !known.has(word) && [...known].some((other) => isSlipFor(word, other));
      }),
    );
  }

  #addSpelling(namespace: string, name: string): void {
    const words = wordsOf(name).slice(0, MAX_WORDS);
    for (const [index, word] of words.entries()) {
      const key = withBlank(namespace, words, index);
      const known = this.#spellings.get(key) ?? new Set<string>();
      if (known.size < MAX_SPELLINGS && !/\d/.test(word)) this.#spellings.set(key, known.add(word));
    }
  }

  #add(kind: string, namespace: string, name: string): void {
    const known = (text: string) => (text.includes("${") ? ANY : text);
    for (const where of [known(namespace), SOMEWHERE]) this.#possible.add(keyOf(kind, where, known(name)));
  }
}

function keyOf(kind: string, namespace: string, name: string): string {
  return `${kind} ${namespace}/${name}`;
}

function withBlank(namespace: string, words: readonly string[], index: number): string {
  return `${namespace}/${words.with(index, ANY).join("-")}`;
}

/** Short words such as `api` and `app` are one letter apart by chance, and a number or a plural names a sibling. */
function isSlipFor(word: string, known: string): boolean {
  if (/\d/.test(word) || word === `${known}s` || known === `${word}s`) return false;
  const isShuffled = [...word].sort().join() === [...known].sort().join();
  return editsBetween(word, known) === 1 && (isShuffled || Math.max(word.length, known.length) > 3);
}

function wordsOf(name: string): string[] {
  return name.toLowerCase().split(/[-./]/);
}
