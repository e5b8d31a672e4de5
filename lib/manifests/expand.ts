import { isObject, type JsonObject, setField } from "../../schemas/admission/json.js";
import { ManifestCode } from "./codes.js";
import { DocumentError } from "./flaw.js";
import { Limit, TOO_DEEP } from "./limits.js";
import { isMerge, type Outline } from "./outline.js";

/** What aliases may still add to a file. */
export interface AliasBudget {
  values: number;
}

/** A long string costs as much to check as many short ones. */
const CHARACTERS_PER_VALUE = 64;

/** Copies a document with its aliases expanded and its merges applied. Throws a DocumentError past a limit. */
export function expand({ root, members }: Outline, length: number, budget: AliasBudget): unknown {
  let written = 1 + Math.ceil(length / CHARACTERS_PER_VALUE);
  for (const { length: count } of members.values()) written += count;
  const added = Math.max(0, measure(root, 0, new Map()).size - written);
  if (added > Math.min(Limit.AliasedValues, budget.values)) {
    const limit =
      added > Limit.AliasedValues ? `${Limit.AliasedValues} values` : `${Limit.AliasedValuesInFile} values in a file`;
    throw new DocumentError(ManifestCode.LimitExceeded, `its aliases expand past the limit of ${limit}`);
  }
  budget.values -= added;

  function copy(value: unknown): unknown {
    if (Array.isArray(value)) return value.map(copy);
    if (!isObject(value)) return isMerge(value) ? "<<" : value;
    const result: JsonObject = {};
    const keys = Object.keys(value);
    // An object lists keys such as "80" first, wherever they were written.
    const written = keys.some(isMerge) ? members.get(value)?.map(({ name }) => String(name)) : undefined;
    for (const key of written ?? keys) {
      if (isMerge(key)) merge(result, copy(value[key]));
      else setField(result, key, copy(value[key]));
    }
    return result;
  }
  return copy(root);
}

function merge(target: JsonObject, sources: unknown): void {
  for (const source of [sources].flat().reverse()) {
    if (!isObject(source)) {
      throw new DocumentError(ManifestCode.InvalidSyntax, 'a "<<" must merge a mapping, or a list of mappings');
    }
    for (const [key, value] of Object.entries(source)) setField(target, key, value);
  }
}

interface Extent {
  size: number;
  height: number;
}

/** Visits each anchor once, so that it takes no longer for a document that would expand to billions of values. */
function measure(value: unknown, depth: number, known: Map<object, Extent | "open">): Extent {
  if (typeof value !== "object" || value === null) {
    return { size: typeof value === "string" ? 1 + Math.floor(value.length / CHARACTERS_PER_VALUE) : 1, height: 0 };
  }
  const seen = known.get(value);
  if (seen === "open")
    throw new DocumentError(ManifestCode.LimitExceeded, "an alias refers to a value that contains it");
  if (depth + (seen?.height ?? 1) > Limit.Depth) throw new DocumentError(ManifestCode.LimitExceeded, TOO_DEEP);
  if (seen) return seen;
  known.set(value, "open");
  const extent = { size: 1, height: 1 };
  for (const [key, child] of Object.entries(value)) {
    const { size, height } = measure(child, depth + 1, known);
    extent.size += size + Math.floor(key.length / CHARACTERS_PER_VALUE);
    extent.height = Math.max(extent.height, height + 1);
  }
  known.set(value, extent);
  return extent;
}
