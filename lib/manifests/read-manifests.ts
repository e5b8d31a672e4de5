import { isCrd } from "../../schemas/admission/crd.js";
import { textAt } from "../../schemas/admission/json.js";
import { Kinds } from "../../schemas/kinds.js";
import type { GroupKind } from "../../schemas/resource.js";
import { ManifestCode } from "./codes.js";
import { type FoundFile, findFiles, type Layout, type Skipped } from "./find-files.js";
import { DocumentError } from "./flaw.js";
import { collect, fileError, type Manifests, parseEntries } from "./parse-manifests.js";
import { readStart, readText, unreadable } from "./read-text.js";
import type { ManifestEntry } from "./rendering/render.js";

export interface ReadOptions {
  /** Globs of files and folders to leave out. */
  exclude?: readonly string[];
  /** CustomResourceDefinitions whose kinds make a file in a folder worth reading, beside the bundled ones. */
  crds?: readonly unknown[];
  /** Further such kinds, which need have no CRD: those of plugins, and those that they read. */
  kinds?: readonly GroupKind[];
  /** Finds still further kinds in the objects that were read without them. */
  kindsNamedBy?(objects: readonly unknown[]): GroupKind[];
  /** Gets the text of each file that is passed over for mentioning none of the kinds. */
  onUnrelated?(file: string, text: string): void;
  /** Stands between a file and its parsing, so that a caller can reuse what an unchanged file gave before. */
  reuse?(
    file: string,
    variant: string,
    parse: () => Promise<ManifestFile | undefined>,
  ): Promise<ManifestFile | undefined>;
}

export interface ManifestFile extends Manifests {
  file: string;
  /** The same objects and diagnostics, together and in the order written. */
  entries: ManifestEntry[];
}

/** Kinds that we do not check, but that bear on those that we do. */
const HELPFUL_KINDS = [
  "CustomResourceDefinition",
  "SealedSecret",
  "ExternalSecret",
  "Certificate",
  "AgentgatewayBackend",
];

/**
 * Reads files, folders and `-` for stdin. A file that is named is always read. In a folder, what is plainly not ours is
 * skipped. Throws a UserError if a path does not exist; all else that goes wrong is a diagnostic of its file.
 */
export async function readManifests(
  paths: readonly string[],
  {
    exclude = [],
    crds = [],
    kinds = [],
    kindsNamedBy,
    onUnrelated,
    reuse = (_file, _variant, parse) => parse(),
  }: ReadOptions = {},
): Promise<{ files: ManifestFile[]; skipped: Skipped[]; layout: Layout }> {
  const { files: found, skipped, layout } = await findFiles(paths, exclude);
  const mention = mentionOf([...Object.values(Kinds), ...kinds, ...HELPFUL_KINDS.map((kind) => ({ group: "", kind }))]);
  const load = (one: FoundFile, pattern: RegExp) =>
    reuse(one.file, one.isNamed ? "" : pattern.source, () => readFile(one, pattern, onUnrelated));
  const read: (ManifestFile | undefined)[] = [];
  for (const one of found) read.push(await load(one, mention));

  // A CRD may come after the files that use it.
  const objects = read.flatMap((file) => file?.objects ?? []);
  const added = [...[...crds, ...objects].filter(isCrd).map(kindDefinedBy), ...(kindsNamedBy?.(objects) ?? [])];
  const addedMention = added.length > 0 ? mentionOf(added) : undefined;
  const files: ManifestFile[] = [];
  for (const [index, one] of found.entries()) {
    const file = read[index] ?? (addedMention && (await load(one, addedMention)));
    if (file) files.push(file);
    else skipped.push({ path: one.file, reason: "unrelated" });
  }
  return { files, skipped, layout };
}

async function readFile(
  { file, isNamed, error }: FoundFile,
  mention: RegExp,
  onUnrelated: ReadOptions["onUnrelated"],
): Promise<ManifestFile | undefined> {
  let entries: ManifestEntry[];
  try {
    if (error) throw unreadable(error);
    const text = await readText(file);
    if (!isNamed && !mention.test(text)) return void onUnrelated?.(file, text);
    entries = parseEntries(text, file);
  } catch (failure) {
    if (!(failure instanceof DocumentError)) throw failure;
    const isForeignData =
      !isNamed && failure.code === ManifestCode.LimitExceeded && !mention.test(await readStart(file).catch(() => ""));
    if (isForeignData) return undefined;
    entries = [fileError(file, failure.code, failure.message)];
  }
  if (!isNamed) entries = entries.filter((entry) => isMeantAsObject(entry, mention));
  return isNamed || entries.length > 0 ? { file, entries, ...collect(entries) } : undefined;
}

/** A chart's values or a CI workflow can mention our kinds without being a manifest. */
function isMeantAsObject({ object, diagnostics }: ManifestEntry, mention: RegExp): boolean {
  if (!object) return diagnostics.every(({ code }) => code !== ManifestCode.NotAnObject);
  const typeFields = Object.keys(object).filter((key) => /^(?:apiVersion|kind)$/i.test(key));
  if (typeFields.length > 1) return true;
  const hasBody = ["metadata", "spec", "data", "stringData", "items"].some((key) => Object.hasOwn(object, key));
  return hasBody && typeFields.some((key) => mention.test(`${key}: ${textAt(object, key)}`));
}

function kindDefinedBy(crd: unknown): GroupKind {
  return { group: textAt(crd, "spec", "group"), kind: textAt(crd, "spec", "names", "kind") };
}

function mentionOf(kinds: readonly GroupKind[]): RegExp {
  const anyOf = (words: string[]) =>
    [...new Set(words)]
      .filter((word) => word !== "")
      .map((word) => word.replace(/\W/g, "\\$&"))
      .join("|") || "(?!)";
  const groups = anyOf(kinds.map(({ group }) => group));
  return new RegExp(
    `(?:${groups})/v\\d|\\bkind["']?\\s*:\\s*["']?(?:${anyOf(kinds.map(({ kind }) => kind))})(?:List)?\\b`,
    "i",
  );
}
