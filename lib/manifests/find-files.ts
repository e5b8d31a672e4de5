import { type Dirent, existsSync, readdirSync, realpathSync, type Stats, statSync } from "node:fs";
import { basename, dirname, join, relative, resolve } from "node:path";
import { codeOf, messageOf, UserError } from "../runtime/errors.js";
import { type Manifests, parseManifests } from "./parse-manifests.js";
import { rereadText, STDIN } from "./read-text.js";
import { dataFilesOf, KUSTOMIZATION_FILES, patchFilesOf } from "./rendering/kustomization.js";

export type SkipReason = "hidden" | "dependencies" | "template" | "patch" | "excluded" | "unrelated";

/** A file or a folder that was passed over. */
export interface Skipped {
  path: string;
  reason: SkipReason;
}

export interface FoundFile {
  file: string;
  /** Its real path. */
  identity: string;
  /** Whether the user named it, and not just a folder above it. */
  isNamed: boolean;
  /** Set for a folder that could not be listed. */
  error?: unknown;
}

/** How the files of a search lie. Folders go by their real paths. */
export interface Layout {
  /** By the paths that diagnostics give. */
  files: ReadonlyMap<string, FoundFile>;
  /** The real paths of the files and folders that were found in each folder. */
  folders: ReadonlyMap<string, string[]>;
  /** What the kustomization of a folder holds. */
  kustomizations: ReadonlyMap<string, Manifests>;
}

interface Search {
  files: Map<string, FoundFile>;
  skipped: Skipped[];
  folders: Map<string, string[]>;
  kustomizations: Map<string, Manifests>;
  /** The files that kustomizations use as something other than manifests. */
  notManifests: Map<string, SkipReason>;
  isExcluded(path: string): boolean;
}

const MANIFEST = /\.(?:ya?ml|json)$/i;

/** Lists the files that may hold manifests, each once and in a fixed order. Throws a UserError if a path is absent. */
export async function findFiles(
  paths: readonly string[],
  exclude: readonly string[],
): Promise<{ files: FoundFile[]; skipped: Skipped[]; layout: Layout }> {
  const isExcluded = await matcherOf(exclude);
  const search: Search = {
    files: new Map(),
    skipped: [],
    folders: new Map(),
    kustomizations: new Map(),
    notManifests: new Map(),
    isExcluded,
  };
  for (const path of paths) {
    if (path === "-") search.files.set(STDIN, { file: STDIN, identity: STDIN, isNamed: true });
    else if (isExcluded(relative(".", path)) || isExcluded(path)) search.skipped.push({ path, reason: "excluded" });
    else if (statNamed(path).isDirectory()) searchFolder(path, path, search);
    else addNamed(path, search);
  }
  const files: FoundFile[] = [];
  for (const [identity, found] of search.files) {
    const reason = found.isNamed ? undefined : search.notManifests.get(identity);
    if (reason) search.skipped.push({ path: found.file, reason });
    else files.push(found);
  }
  const { skipped, folders, kustomizations } = search;
  return { files, skipped, layout: { files: new Map(files.map((one) => [one.file, one])), folders, kustomizations } };
}

function addNamed(file: string, search: Search): void {
  const identity = identityOf(file);
  search.files.set(identity, { file, identity, isNamed: true });
  if (KUSTOMIZATION_FILES.includes(basename(file))) readKustomization(file, identityOf(dirname(file)), search);
}

/** As in .gitignore, a glob without a slash matches at any depth. */
async function matcherOf(globs: readonly string[]): Promise<(path: string) => boolean> {
  const trimmed = globs.map((glob) => glob.replace(/^\.\/|\/+$/g, "")).filter((glob) => glob !== "");
  if (trimmed.length === 0) return () => false;
  const { default: picomatch } = await import("picomatch");
  const anywhere = trimmed.map((glob) => (glob.includes("/") ? glob : `**/${glob}`));
  const matches = picomatch([...anywhere, ...anywhere.map((glob) => `${glob}/**`)], { dot: true });
  return (path) => path !== "" && matches(path.replace(/^(?:\.\.\/)+/, ""));
}

function statNamed(path: string): Stats {
  try {
    return statSync(path);
  } catch (error) {
    if (codeOf(error) !== "ENOENT") throw new UserError(`cannot read ${path}: ${messageOf(error)}`);
    throw new UserError(`${path} does not exist; give a file, a folder or "-" for stdin`);
  }
}

/** The real path, as far as there is one. */
export function identityOf(path: string): string {
  try {
    return realpathSync.native(path);
  } catch {
    return resolve(path);
  }
}

function searchFolder(folder: string, root: string, search: Search): void {
  const identity = identityOf(folder);
  if (search.folders.has(identity)) return;
  const children: string[] = [];
  search.folders.set(identity, children);
  for (const entry of list(folder, search)) {
    const path = join(folder, entry.name);
    const target = entry.isSymbolicLink() ? statLink(path) : entry;
    const isFolder = target?.isDirectory() === true;
    if (KUSTOMIZATION_FILES.includes(entry.name)) readKustomization(path, identity, search);
    // A broken link stays in, to be reported. A pipe or a device could block for ever.
    if (!isFolder && (!MANIFEST.test(entry.name) || target?.isFile() === false)) continue;

    const isExcluded = [path, relative(root, path)].some(search.isExcluded);
    const reason = isExcluded ? "excluded" : isFolder ? reasonToSkipFolder(path) : reasonToSkipFile(entry.name);
    if (reason) {
      search.skipped.push({ path, reason });
      continue;
    }
    const child = entry.isSymbolicLink() ? identityOf(path) : join(identity, entry.name);
    children.push(child);
    if (isFolder) searchFolder(path, root, search);
    else if (!search.files.has(child)) search.files.set(child, { file: path, identity: child, isNamed: false });
  }
}

function list(folder: string, search: Search): Dirent[] {
  try {
    return readdirSync(folder, { withFileTypes: true }).sort((a, b) => (a.name < b.name ? -1 : 1));
  } catch (error) {
    search.files.set(folder, { file: folder, identity: folder, isNamed: false, error });
    return [];
  }
}

function statLink(path: string): Stats | undefined {
  try {
    return statSync(path);
  } catch {
    return undefined;
  }
}

function reasonToSkipFolder(path: string): SkipReason | undefined {
  const name = basename(path);
  if (name.startsWith(".")) return "hidden";
  if (name === "node_modules") return "dependencies";
  return name === "templates" && existsSync(join(dirname(path), "Chart.yaml")) ? "template" : undefined;
}

/** Emacs marks a file that it has open with a broken link named `.#file`, and macOS adds `._file` to archives. */
function reasonToSkipFile(name: string): SkipReason | undefined {
  if (/^\.[#_]/.test(name)) return "hidden";
  return KUSTOMIZATION_FILES.includes(name) ? "unrelated" : undefined;
}

function readKustomization(file: string, folder: string, { kustomizations, notManifests }: Search): void {
  const parsed = parseManifests(rereadText(file) ?? "", { file });
  kustomizations.set(folder, parsed);
  const [content] = parsed.objects;
  for (const path of dataFilesOf(content, folder)) notManifests.set(identityOf(path), "unrelated");
  for (const path of patchFilesOf(content, folder)) notManifests.set(identityOf(path), "patch");
}
