// Lets admission judge an object of which some values are known only once Flux or Kustomize has rendered it.
import { withoutStringsAndComments } from "./cel/syntax.js";
import { childOf, type Rule, type Schema } from "./definition.js";
import { fieldOf, isObject, type JsonObject, setField, textAt } from "./json.js";
import { formatPath, type Path } from "./path.js";

/** A value that is not known, and what has taken its place. */
export interface UnknownValue {
  path: Path;
  field: string;
  /** The schema of each value on the path, from the object itself down. It ends early where the schemas do. */
  schemas: Schema[];
  /** False where a patch may add or remove the field. */
  isWritten: boolean;
  /** A `text` differs from all others unless they are written alike. A `guess` may equal any value by chance. */
  standIn: "text" | "guess" | "none";
}

const PLACEHOLDER = /\$\{|^ENC\[/;

/** The unknown values of one object. */
export class Unrendered {
  /** Empty until admission has called `fillIn`. None lies within another. */
  readonly values: UnknownValue[] = [];
  readonly #byField = new Map<string, UnknownValue>();
  readonly #byAncestor = new Map<string, UnknownValue[]>();

  constructor(private readonly paths: readonly Path[]) {}

  /** The same paths, to be filled in by another schema. */
  anew(): Unrendered {
    return new Unrendered(this.paths);
  }

  /** The unknown value that a field is, or lies within. */
  at(field: string): UnknownValue | undefined {
    const ends = Array.from(field.matchAll(/[.[]|$/g), ({ index }) => index);
    return ends.map((end) => this.#byField.get(field.slice(0, end))).find((value) => value !== undefined);
  }

  /** The unknown values that lie within a field. */
  within(field: string): readonly UnknownValue[] {
    return this.#byAncestor.get(field) ?? [];
  }

  /** Whether a stand-in within the field may equal another value by chance. */
  hasGuessIn(field: string): boolean {
    return this.at(field) !== undefined || this.within(field).some(({ standIn }) => standIn === "guess");
  }

  /** A copy of the object in which each unknown value has its schema's type, so that rules and resolvers can read it. */
  fillIn(given: JsonObject, root: Schema, isNamespaced: boolean): JsonObject {
    const object = structuredClone(given);
    const owner = `${textAt(given, "metadata", "namespace")}.${textAt(given, "metadata", "name")}`;
    const placed = new Set<string>();
    for (const path of this.paths.toSorted((a, b) => a.length - b.length)) {
      const keys = path.map((_, index) => JSON.stringify(path.slice(0, index + 1)));
      if (keys.some((key) => placed.has(key)) || (!isNamespaced && path.join() === "metadata,namespace")) continue;
      placed.add(JSON.stringify(path));
      const value = place(object, path, root, { text: `\${${owner}.${placed.size}}`, number: placed.size });
      if (value) this.#add(value);
    }
    return object;
  }

  #add(value: UnknownValue): void {
    this.values.push(value);
    this.#byField.set(value.field, value);
    for (const index of value.path.keys()) {
      const ancestor = formatPath(value.path.slice(0, index));
      if (!this.#byAncestor.get(ancestor)?.push(value)) this.#byAncestor.set(ancestor, [value]);
    }
  }

  /** Whether a CEL rule at `path` may read an unknown value: it names each field on the way to one. */
  bearsOn({ rule }: Rule, path: Path): boolean {
    const field = formatPath(path);
    if (this.at(field)) return true;
    const code = withoutStringsAndComments(rule);
    const [named, read] = [code, code.replace(/\bhas\([\w.]+\)/g, "")].map(
      (text) => new Set(text.match(/\w+/g)?.map((word) => word.replace(/^__(.*)__$/, "$1"))),
    );
    return this.within(field).some(({ path: whole, schemas, isWritten }) =>
      whole.every((step, index) => {
        if (index < path.length || !schemas[index]?.properties || /\W/.test(`${step}`)) return true;
        const isLeaf = index === whole.length - 1 && !schemas[whole.length]?.properties;
        return (isWritten && isLeaf ? read : named)?.has(`${step}`);
      }),
    );
  }

  /** The metadata without its unknown labels and annotations, whose faults are reported for their whole map. */
  knownMetadata(metadata: unknown): unknown {
    if (!isObject(metadata)) return metadata;
    const known = structuredClone(metadata);
    for (const { path } of this.within("metadata")) {
      const [, key = "", entry] = path;
      const holder = fieldOf(known, `${key}`);
      if (entry !== undefined && isObject(holder)) delete holder[entry];
      else delete known[key];
    }
    return known;
  }
}

/** Makes stand-ins differ from one another. */
interface Seed {
  text: string;
  number: number;
}

/** Puts a stand-in at the path. It is `undefined` for a field that a patch adds, but that the schema does not have. */
function place(object: JsonObject, path: Path, root: Schema, seed: Seed): UnknownValue | undefined {
  const child = (parent: unknown, step: Path[number]) =>
    Array.isArray(parent) ? parent[step as number] : fieldOf(parent, `${step}`);
  const schemas = [root];
  for (const step of path) {
    const parent = schemas.at(-1) as Schema;
    const schema = typeof step === "number" ? parent.items : childOf(parent, step);
    if (!schema) break;
    schemas.push(schema);
  }
  const [parent, last = ""] = [path.slice(0, -1).reduce(child, object as unknown), path.at(-1)];
  const written = child(parent, last);
  const isWritten = typeof written === "string" && PLACEHOLDER.test(written);
  const found = { path, field: formatPath(path), schemas, isWritten };
  if (path[0] === "metadata") return { ...found, standIn: "text" };
  const schema = schemas[path.length];
  if (!schema) return written === undefined ? undefined : { ...found, standIn: "none" };
  const standIn = standInFor(schema, isWritten && written.includes("${") ? { ...seed, text: written } : seed);
  if (Array.isArray(parent)) parent[last as number] = standIn;
  else if (isObject(parent)) setField(parent, `${last}`, standIn);
  return { ...found, standIn: typeof standIn === "string" && PLACEHOLDER.test(standIn) ? "text" : "guess" };
}

function standInFor(schema: Schema, seed: Seed): unknown {
  if (schema.enum?.length) return schema.default ?? schema.enum[0];
  switch (schema.type) {
    case "object": {
      const required = schema.required ?? [];
      return Object.fromEntries(required.map((key) => [key, standInFor(childOf(schema, key) ?? {}, seed)]));
    }
    case "array":
      return [standInFor(schema.items ?? {}, seed)];
    case "boolean":
      return schema.default ?? false;
    case "integer":
    case "number":
      // Two ports that are not known must not seem to be the same.
      if (schema.maximum === 65535) return 65535 - (seed.number % 1000);
      return schema.default ?? Math.min(Math.max(schema.minimum ?? 1, 1), schema.maximum ?? Infinity);
    default:
      // CEL decodes bytes before any rule runs.
      return schema.format === "byte" ? "" : seed.text;
  }
}
