import { isObject } from "../../../../schemas/admission/json.js";

/** A body is wrong, or holds what another format cannot carry. The message names the field, and is for the client. */
export class FormatError extends Error {
  override name = "FormatError";

  constructor(field: string, problem: string) {
    super(`${field} ${problem}`);
  }
}

/** A key or a value may be as long as the body, and a message quotes no more than this. */
const MAX_QUOTED = 100;

/**
 * One object of a body, read field by field. A field of the wrong type throws a FormatError with its path, and `null`
 * counts as absent. It remembers what was read, so that `finish` can refuse all that would otherwise be lost.
 */
export class Fields {
  readonly #value: Record<string, unknown>;
  readonly #read = new Set<string>();

  constructor(
    value: unknown,
    readonly path = "",
  ) {
    if (!isObject(value)) throw new FormatError(path || "the body", "must be an object");
    this.#value = value;
  }

  /** A field of any type. */
  any(key: string): unknown {
    this.#read.add(key);
    return (Object.hasOwn(this.#value, key) ? this.#value[key] : undefined) ?? undefined;
  }

  text(key: string): string | undefined {
    return this.#typed(key, "a string", (value) => typeof value === "string");
  }

  number(key: string): number | undefined {
    return this.#typed(key, "a number of at most 15 digits", (value) => typeof value === "number");
  }

  flag(key: string): boolean | undefined {
    return this.#typed(key, "true or false", (value) => typeof value === "boolean");
  }

  list(key: string): unknown[] | undefined {
    return this.#typed(key, "a list", Array.isArray);
  }

  texts(key: string): string[] | undefined {
    const isText = (item: unknown) => typeof item === "string";
    return this.#typed(
      key,
      "a list of strings",
      (value): value is string[] => Array.isArray(value) && value.every(isText),
    );
  }

  /** An object that is carried whole, such as a JSON Schema. */
  record(key: string): Record<string, unknown> | undefined {
    return this.#typed(key, "an object", isObject);
  }

  oneOf<const Choice extends string>(key: string, choices: readonly Choice[]): Choice | undefined {
    const text = this.text(key);
    if (text === undefined) return undefined;
    const choice = choices.find((each) => each === text);
    return choice ?? this.fail(key, `is ${JSON.stringify(text.slice(0, MAX_QUOTED))}, which cannot be converted`);
  }

  object(key: string): Fields | undefined {
    const value = this.any(key);
    return value === undefined ? undefined : new Fields(value, this.pathOf(key));
  }

  /** A list of objects. An absent one is empty. */
  objects(key: string): Fields[] {
    return this.list(key)?.map((item, index) => new Fields(item, `${this.pathOf(key)}[${index}]`)) ?? [];
  }

  /** For a required field: `fields.text("id") ?? fields.missing("id")`. */
  missing(key: string): never {
    return this.fail(key, "is required");
  }

  fail(key: string, problem: string): never {
    throw new FormatError(this.pathOf(key), problem);
  }

  /** Refuses any field that was not read, unless it is null or is listed here as harmless to drop. */
  finish(harmless: readonly string[] = []): void {
    for (const [key, value] of Object.entries(this.#value)) {
      if (value === null || this.#read.has(key) || harmless.includes(key)) continue;
      this.fail(key.slice(0, MAX_QUOTED), "cannot be converted");
    }
  }

  pathOf(key: string): string {
    return this.path ? `${this.path}.${key}` : key;
  }

  #typed<T>(key: string, expected: string, fits: (value: unknown) => value is T): T | undefined {
    const value = this.any(key);
    return value === undefined || fits(value) ? value : this.fail(key, `must be ${expected}`);
  }
}

/** Leaves out the keys whose value is undefined. */
export function defined<T extends object>(value: T): T {
  for (const key in value) if (value[key] === undefined) delete value[key];
  return value;
}
