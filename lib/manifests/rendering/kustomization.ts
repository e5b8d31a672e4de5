// The little that we read of Kustomize's kustomization file, and of Flux's Kustomization, which has the same fields.
import { resolve } from "node:path";
import { fieldOf, isObject, textAt, valueAt } from "../../../schemas/admission/json.js";
import { Limit } from "../limits.js";
import { parseDocument } from "../parse-document.js";
import { rereadText } from "../read-text.js";
import { splitDocuments } from "../split-documents.js";
import { type Maker, makersInKustomization } from "./makers.js";
import { indexPatches, type PatchIndex, patchesIn, replacedBy } from "./patches.js";

/** The names that Kustomize looks for in a folder. */
export const KUSTOMIZATION_FILES = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

/** What a kustomization includes, and what it does to that. Every path is absolute. */
export interface Layer {
  resources: string[];
  components: string[];
  isComponent: boolean;
  /** Empty if it sets none. */
  namespace: string;
  namePrefix: string;
  nameSuffix: string;
  addsLabels: boolean;
  /** Whether it has Kustomize's own variables, which are written `$(NAME)`. */
  hasVars: boolean;
  patches: PatchIndex;
  makers: Maker[];
}

/** The layer of a kustomization, or of a Flux Kustomization's `spec`, whose paths start from `folder`. */
export function layerOf(content: unknown, folder: string): Layer {
  const paths = (...keys: string[]) => textsOf(itemsOf(content, ...keys)).map((path) => resolve(folder, path));
  const documentsAt = (path: string) => (path === "" ? [] : documentsIn(rereadText(resolve(folder, path))));
  const patches = patchEntriesOf(content, folder).flatMap((entry) =>
    [...documentsIn(textAt(entry, "patch")), ...documentsAt(textAt(entry, "path"))].flatMap((document) =>
      patchesIn(document, fieldOf(entry, "target")),
    ),
  );
  const replacements = itemsOf(content, "replacements").flatMap((entry) => [
    entry,
    ...documentsAt(textAt(entry, "path")).flat(),
  ]);
  const labels = [...itemsOf(content, "labels", "commonLabels"), valueAt(content, "commonMetadata", "labels")];
  return {
    resources: paths("resources", "bases"),
    components: paths("components"),
    isComponent: textAt(content, "kind") === "Component",
    namespace: textAt(content, "namespace") || textAt(content, "targetNamespace"),
    namePrefix: textAt(content, "namePrefix"),
    nameSuffix: textAt(content, "nameSuffix"),
    addsLabels: labels.some(isObject),
    hasVars: itemsOf(content, "vars").length > 0,
    patches: indexPatches([...patches, ...replacements.flatMap(replacedBy)]),
    makers: makersInKustomization(content),
  };
}

/** The files that hold a kustomization's patches. A patch looks like an object, but has only the fields that it changes. */
export function patchFilesOf(content: unknown, folder: string): string[] {
  return patchEntriesOf(content, folder).flatMap((entry) => {
    const path = textAt(entry, "path");
    return path === "" ? [] : resolve(folder, path);
  });
}

/** The files that a kustomization puts into a ConfigMap or a Secret, such as a chart's values or a template. */
export function dataFilesOf(content: unknown, folder: string): string[] {
  return itemsOf(content, "configMapGenerator", "secretGenerator")
    .flatMap((generator) => textsOf(itemsOf(generator, "files")))
    .map((file) => resolve(folder, file.replace(/^[^=]*=/, "")));
}

/** Each has a `path` or a `patch`, and perhaps a `target`, whichever of Kustomize's ways it was written in. */
function patchEntriesOf(content: unknown, folder: string): unknown[] {
  const transformers = textsOf(itemsOf(content, "transformers"))
    .flatMap((entry) => documentsIn(entry.includes("\n") ? entry : rereadText(resolve(folder, entry))))
    .filter((transformer) => /^Patch\w*Transformer$/.test(textAt(transformer, "kind")));
  return [
    ...itemsOf(content, "patches", "patchesStrategicMerge", "patchesJson6902"),
    ...transformers.flatMap((transformer) => [transformer, ...itemsOf(transformer, "paths")]),
  ].map((entry) => (typeof entry !== "string" ? entry : entry.includes("\n") ? { patch: entry } : { path: entry }));
}

function documentsIn(text = ""): unknown[] {
  const budget = { values: Limit.AliasedValuesInFile };
  return splitDocuments(text).flatMap((chunk) => {
    const { value } = parseDocument(chunk.text, budget);
    return value === undefined || value === null ? [] : [value];
  });
}

function itemsOf(content: unknown, ...keys: string[]): unknown[] {
  return keys.flatMap((key) => fieldOf(content, key) ?? []);
}

function textsOf(items: readonly unknown[]): string[] {
  return items.filter((item) => typeof item === "string");
}
