import type { Problem } from "../diagnostic.js";
import { AdmissionCode } from "./codes.js";
import { childOf, type Schema } from "./definition.js";
import { fieldOf, fingerprint, isObject } from "./json.js";
import { errorAt, type Path } from "./path.js";

/** Finds the repeats in a list whose `x-kubernetes-list-type` is `set` or `map`. */
export function checkUnique(list: readonly unknown[], schema: Schema, path: Path): Problem[] {
  if (list.length < 2) return [];
  const keys = schema["x-kubernetes-list-map-keys"];
  const firsts = new Map<string, number>();
  return list.flatMap((item, index) => {
    const identity = identityOf(item, schema);
    const first = firsts.get(identity);
    if (first === undefined) {
      firsts.set(identity, index);
      return [];
    }
    const what = keys ? `has the same ${keys.join(" and ")} as` : "repeats";
    return errorAt([...path, index], AdmissionCode.Duplicate, `${what} item ${first}; change or remove one of them`);
  });
}

/** What tells an item from the others in its list. */
function identityOf(item: unknown, list: Schema): string {
  return fingerprint(list["x-kubernetes-list-map-keys"]?.map((key) => fieldOf(item, key)) ?? item);
}

/** The old version of a list's item. Only a list of type `map` says which one that is. */
export function oldItemOf(item: unknown, oldList: unknown, list: Schema): unknown {
  if (list["x-kubernetes-list-type"] !== "map" || !Array.isArray(oldList)) return undefined;
  const identity = identityOf(item, list);
  return oldList.find((old) => identityOf(old, list) === identity);
}

/** `old`, with each set or map list that has only been reordered in its new order, since that is no change to a rule. */
export function inOrderOf(value: unknown, old: unknown, schema: Schema | undefined): unknown {
  if (!schema) return old;
  if (isObject(old)) {
    return Object.fromEntries(
      Object.keys(old).map((key) => [key, inOrderOf(fieldOf(value, key), old[key], childOf(schema, key))]),
    );
  }
  if (!Array.isArray(old) || !Array.isArray(value) || old.length !== value.length) return old;
  const byIdentity = new Map(old.map((item) => [identityOf(item, schema), item]));
  const matches = value.map((item) => byIdentity.get(identityOf(item, schema)));
  const isPermutation = !matches.includes(undefined) && new Set(matches).size === old.length;
  const isReordered = isPermutation && (schema["x-kubernetes-list-type"] ?? "atomic") !== "atomic";
  return (isReordered ? matches : old).map((item, index) => inOrderOf(value[index], item, schema.items));
}

/** Whether an update leaves the value at `path` alone. The API server then lets it stand even if it is invalid. */
export function isUnchanged(path: Path, value: unknown, old: unknown, schema: Schema | undefined): boolean {
  if (old === undefined || !schema) return false;
  const [step, ...rest] = path;
  if (typeof step === "string") {
    return isUnchanged(rest, fieldOf(value, step), fieldOf(old, step), childOf(schema, step));
  }
  if (step === undefined || schema["x-kubernetes-list-type"] !== "map" || !Array.isArray(value)) {
    return fingerprint(value) === fingerprint(old);
  }
  return isUnchanged(rest, value[step], oldItemOf(value[step], old, schema), schema.items);
}
