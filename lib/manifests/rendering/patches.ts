// Which fields the patches of a kustomization overwrite. We do not apply them: we only keep from judging those fields.
import { fieldOf, fingerprint, isObject, textAt } from "../../../schemas/admission/json.js";
import type { Path } from "../../../schemas/admission/path.js";

/** A change to one field, in the objects of a kind and a name. Either is empty if it may be any. */
export interface Patch {
  kind: string;
  name: string;
  /** They lead to the field. A step `-` is the end of a list, and `*` is any item of one. */
  steps: string[];
  inserts?: boolean;
  /** The fingerprint of the new value. A patch that only repeats what is written changes nothing. */
  value?: string;
}

/** The patches of one kustomization, by `kind/name`. */
export type PatchIndex = ReadonlyMap<string, readonly Patch[]>;

/** The patches in one document of a patch file or of a `patch` field. */
export function patchesIn(document: unknown, target: unknown): Patch[] {
  if (Array.isArray(document)) {
    return document.map((operation) => ({
      ...selection(target),
      steps: stepsOfPointer(textAt(operation, "path")),
      inserts: textAt(operation, "op") === "add",
    }));
  }
  if (!isObject(document)) return [];
  const { apiVersion: _, kind, metadata, ...fields } = document;
  const selected = selection(target ?? { kind, name: textAt(metadata, "name") });
  const labels = fieldOf(metadata, "labels") === undefined ? [] : [{ steps: ["metadata", "labels"] }];
  return [...labels, ...leavesOf(fields, [])].map((leaf) => ({ ...selected, ...leaf }));
}

/** A list in a partial object takes the place of the whole list. A key such as `$patch` is a directive. */
function leavesOf(value: unknown, steps: string[]): Pick<Patch, "steps" | "value">[] {
  if (!isObject(value)) return [{ steps, value: fingerprint(value) }];
  return Object.keys(value).flatMap((key) => (/^\$\w/.test(key) ? [] : leavesOf(value[key], [...steps, key])));
}

/** The fields that one of a kustomization's `replacements` writes to. */
export function replacedBy(replacement: unknown): Patch[] {
  return [fieldOf(replacement, "targets") ?? []].flat().flatMap((target) =>
    [fieldOf(target, "fieldPaths") ?? "metadata.name"].flat().map((fieldPath) => ({
      ...selection(fieldOf(target, "select")),
      steps: stepsOfFieldPath(String(fieldPath)),
    })),
  );
}

/** A kind or a name may be a regular expression, and labels may narrow the choice. We then take it to reach them all. */
function selection(target: unknown): Pick<Patch, "kind" | "name"> {
  const literal = (key: string) => (/^[\w.-]+$/.test(textAt(target, key)) ? textAt(target, key) : "");
  return { kind: literal("kind"), name: literal("name") };
}

function stepsOfPointer(pointer: string): string[] {
  return pointer
    .split("/")
    .slice(1)
    .map((step) => step.replaceAll("~1", "/").replaceAll("~0", "~"));
}

/** Such as `spec.listeners.[name=https].hostname`, or `metadata.annotations.[example.com/key]`. */
function stepsOfFieldPath(fieldPath: string): string[] {
  return Array.from(fieldPath.matchAll(/\[([^[\]]*)\]|[^.[\]]+/g), ([step, inner]) =>
    inner?.includes("=") ? "*" : (inner ?? step),
  );
}

/** Patches of one field become one, so that an object meets no more of them than there are fields. */
export function indexPatches(patches: readonly Patch[]): PatchIndex {
  const index = new Map<string, Map<string, Patch>>();
  for (const patch of patches) {
    const steps = patch.steps[0] === "metadata" ? patch.steps.slice(0, 2) : patch.steps;
    const [target, field] = [`${patch.kind}/${patch.name}`, JSON.stringify([steps, patch.inserts])];
    const byField = index.get(target) ?? new Map<string, Patch>();
    const { value } = byField.get(field) ?? patch;
    if (steps.length > 0) byField.set(field, { ...patch, steps, value: value === patch.value ? value : undefined });
    index.set(target, byField);
  }
  return new Map(Array.from(index, ([target, byField]) => [target, [...byField.values()]]));
}

/** The patches that may reach an object, which has had each of `names` on its way through the kustomizations. */
export function patchesFor(kind: string, names: readonly string[], indexes: readonly PatchIndex[]): Patch[] {
  const keys = [...new Set([...names, ""])].flatMap((name) => [`${kind}/${name}`, `/${name}`]);
  return indexes.flatMap((index) => keys.flatMap((key) => index.get(key) ?? []));
}

/** The fields of an object that a patch changes. A path ends at the first field that the object lacks. */
export function changedPaths(patch: Patch, value: unknown, path: Path = []): Path[] {
  const step = patch.steps[path.length];
  if (step === undefined) return fingerprint(value) === patch.value ? [] : [path];
  if (isObject(value)) return changedPaths(patch, fieldOf(value, step), [...path, step]);
  if (!Array.isArray(value)) return [path];
  if (step === "*") return value.flatMap((item, index) => changedPaths(patch, item, [...path, index]));
  const isNewItem = !(Number(step) in value) || (patch.inserts && path.length === patch.steps.length - 1);
  return isNewItem ? [[...path, value.length]] : changedPaths(patch, value[Number(step)], [...path, Number(step)]);
}
