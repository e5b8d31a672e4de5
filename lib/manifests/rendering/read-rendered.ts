import { basename, dirname } from "node:path";
import { type Diagnostic, isError } from "../../../schemas/diagnostic.js";
import { ManifestCode } from "../codes.js";
import type { Layout, Skipped, SkipReason } from "../find-files.js";
import { DocumentError } from "../flaw.js";
import { Limit } from "../limits.js";
import { collect, parseEntries } from "../parse-manifests.js";
import { type ReadOptions, readManifests } from "../read-manifests.js";
import { rereadText, STDIN } from "../read-text.js";
import { isArgoApplication } from "./argo.js";
import { chartInstalledBy, FLUX_RECEIVER, type Maker } from "./makers.js";
import {
  isFluxKustomization,
  type ManifestEntry,
  type RenderOptions,
  render,
  SOME_USE,
  usesOfLoose,
} from "./render.js";
import { Tree } from "./tree.js";

/** Some files and folders, as far as their kustomizations and variables are known. */
export interface Rendered {
  entries: ManifestEntry[];
  /** The entries as their files have them. */
  written: ManifestEntry[];
  skipped: Skipped[];
  /** What kustomizations make, and the charts that are installed by files with no entries. */
  makers: Maker[];
  /** What is wrong with the kustomizations. */
  diagnostics: Diagnostic[];
}

interface ParsedFile {
  file: string;
  entries: ManifestEntry[];
}

/** Matches a file that may hold a Flux Kustomization or an Argo CD Application, or install a chart. */
const DEPLOYS = /(?:(?:kustomize|helm)\.toolkit\.fluxcd|argoproj)\.io\/v\d/;

const FLUX_KUSTOMIZATION = /^apiVersion:\W+kustomize\.toolkit\.fluxcd\.io/m;

const TOO_MANY = `overlays make more than ${Limit.Copies} further copies of objects`;
const PAST_LIMIT = "no kustomization was applied, so leave out some overlays with --exclude";

/** Reads as `readManifests` does, and gives the objects their namespaces and variables. */
export async function readRendered(paths: readonly string[], options: ReadOptions & RenderOptions): Promise<Rendered> {
  const deploying = new Map<string, ParsedFile>();
  const onUnrelated = (file: string, text: string) => {
    if (DEPLOYS.test(text) && !deploying.has(file)) deploying.set(file, { file, entries: parseEntries(text, file) });
  };
  const { files, skipped, layout } = await readManifests(paths, { ...options, onUnrelated });
  for (const { file } of files) deploying.delete(file);
  const others = [...deploying.values()];
  const diagnostics = unreadKustomizations(layout, others);
  const written = files.flatMap((file) => file.entries);
  try {
    const { passedOver, ...rendered } = renderFiles(files, others, layout, options);
    return { ...rendered, written, skipped: [...skipped, ...passedOver], diagnostics };
  } catch (error) {
    if (!(error instanceof DocumentError)) throw error;
    // Objects can still be checked in no namespace, but they cannot be translated there.
    const severity = options.usesDefaults ? "error" : "warning";
    diagnostics.push({ severity, code: error.code, field: "", message: `${error.message}; ${PAST_LIMIT}` });
    const entries = written.flatMap((entry) => render(entry, [SOME_USE], options));
    return { entries, written, skipped, makers: [], diagnostics };
  }
}

function renderFiles(
  files: readonly ParsedFile[],
  deploying: readonly ParsedFile[],
  layout: Layout,
  options: RenderOptions,
): Pick<Rendered, "entries" | "makers"> & { passedOver: Skipped[] } {
  const realPathOf = (file: string) => layout.files.get(file)?.identity ?? file;
  const deployers = [...files, ...deploying].flatMap(({ file, entries }) =>
    entries.flatMap(({ object }) =>
      file !== STDIN && (isFluxKustomization(object) || isArgoApplication(object))
        ? { object, file: realPathOf(file) }
        : [],
    ),
  );
  const tree = new Tree(layout, deployers, options);
  const isFlux = deployers.some(({ object }) => isFluxKustomization(object));
  let copies = 0;
  function renderFile({ file, entries }: ParsedFile): ManifestEntry[] {
    const inTree = file === STDIN ? [] : tree.usesOf(realPathOf(file));
    const uses = inTree.length > 0 ? inTree : usesOfLoose(entries, options);
    if (uses.length === 0) return entries;
    return entries.flatMap((entry) => {
      const rendered = render(entry, uses, options);
      copies += rendered.length - 1 + (uses.length - 1) / USES_PER_COPY;
      if (copies > Limit.Copies) throw new DocumentError(ManifestCode.LimitExceeded, TOO_MANY);
      return rendered;
    });
  }
  const passedOver = files.flatMap((parsed) => {
    const realPath = realPathOf(parsed.file);
    if (layout.files.get(parsed.file)?.isNamed || tree.includes(realPath)) return [];
    const reason = reasonToPassOver(parsed, tree.usesOf(realPath).length > 0);
    return reason ? { path: parsed.file, reason } : [];
  });
  const isPassedOver = new Set(passedOver.map(({ path }) => path));
  const charts = deploying.flatMap(renderFile).flatMap(({ object }) => chartInstalledBy(object));
  return {
    entries: files.filter(({ file }) => !isPassedOver.has(file)).flatMap(renderFile),
    passedOver,
    makers: [...tree.makers, ...charts, ...(isFlux ? [FLUX_RECEIVER] : [])],
  };
}

/** Matches an object's type at the top of a YAML document, or anywhere in JSON or in YAML's flow style. */
const TYPE_FIELD = /^(?:apiVersion|kind)\b|(?:^|[{,"'])[ \t]{0,8}(?:apiVersion["']|apiVersion:[^\n]{0,100},)/im;

/** For a file that nothing includes. In a tree, it may be a patch that is out of use, or another tool's template. */
function reasonToPassOver({ file, entries }: ParsedFile, isInTree: boolean): SkipReason | undefined {
  if (isInTree && /(?:\b|_)patch(?:es)?(?:\b|_)/i.test(`${basename(dirname(file))} ${basename(file)}`)) return "patch";
  const { objects, diagnostics } = collect(entries);
  const text = diagnostics.some(({ code }) => code === ManifestCode.InvalidSyntax) ? rereadText(file) : undefined;
  if (text === undefined) return undefined;
  // A Taskfile or a helmfile may quote a manifest, and need not be YAML until its own tool has filled it in.
  const onlyQuotes = objects.length === 0 && !TYPE_FIELD.test(text) && !startsWithType(text);
  return onlyQuotes || (isInTree && /\{[{%]/.test(text)) ? "unrelated" : undefined;
}

/** A manifest may be indented as a whole. */
function startsWithType(text: string): boolean {
  const firstKey = /^[ \t]*(?:- )?(\w+):/m.exec(text)?.[1] ?? "";
  return ["apiVersion", "kind", "metadata", "spec"].includes(firstKey);
}

/** A use that gives an object no new name costs far less than one that does. */
const USES_PER_COPY = 20;

function unreadKustomizations({ kustomizations }: Layout, deploying: readonly ParsedFile[]): Diagnostic[] {
  const ofFlux = deploying
    .map(({ file, entries }) => ({ file, ...collect(entries) }))
    .filter(({ file, diagnostics }) => diagnostics.some(isError) && FLUX_KUSTOMIZATION.test(rereadText(file) ?? ""));
  return [...kustomizations.values(), ...ofFlux]
    .flatMap(({ diagnostics }) => diagnostics.find(isError) ?? [])
    .map((error) => ({
      ...error,
      severity: "warning",
      message: `this kustomization cannot be read, so its namespace and patches are not known: ${error.message}`,
    }));
}
