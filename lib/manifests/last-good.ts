import { relative } from "node:path";
import { textAt } from "../../schemas/admission/json.js";
import { type Diagnostic, isError } from "../../schemas/diagnostic.js";
import { originOf } from "../../schemas/origin.js";
import { isSameData } from "../../translators/incremental/signals.js";
import type { Logger } from "../runtime/logger.js";
import { createDiagnosticLog } from "../serve/diagnostic-log.js";
import { FileCache } from "./file-cache.js";
import { type ManifestFile, type ReadOptions, readManifests } from "./read-manifests.js";
import { STDIN } from "./read-text.js";

interface Reading {
  files: ManifestFile[];
  /** The paths that were left out. Their files keep what they had. */
  unread: string[];
}

interface FileState {
  /** The objects in force. */
  objects: object[];
  /** What the file held when it was last read. */
  latest: ManifestFile;
  /** When `latest` comes into force, if it is being held back. */
  dueAt?: number;
}

interface LastGoodOptions extends Pick<ReadOptions, "crds" | "kinds"> {
  paths: readonly string[];
  exclude: readonly string[];
  logger: Logger;
  /** How long a file must stay empty to count as empty. */
  emptyMs: number;
}

/** How long a file that has lost some of its objects must stay as it is, since its writer may have paused. */
const SHRUNK_MS = 1000;

/** The objects of some paths, each file's as they were when it was last whole. */
export class LastGood {
  #byFile = new Map<string, FileState>();
  readonly #cache = new FileCache();
  readonly #log: (diagnostics: readonly Diagnostic[]) => void;

  constructor(private readonly options: LastGoodOptions) {
    this.#log = createDiagnosticLog(options.logger);
  }

  get objects(): object[] {
    const states = [...this.#byFile.values()];
    if (states.every(({ dueAt }) => dueAt === undefined)) return states.flatMap(({ objects }) => objects);
    // An object that has moved out of a file that is being held back would otherwise be defined twice.
    const certain = new Set(states.flatMap(({ objects, dueAt }) => (dueAt === undefined ? objects.map(idOf) : [])));
    return states.flatMap(({ objects, dueAt }) =>
      dueAt === undefined ? objects : objects.filter((object) => !certain.has(idOf(object))),
    );
  }

  /** Whether a file has been held back for long enough, so that the next reading will take it. */
  get isDue(): boolean {
    const now = performance.now();
    return [...this.#byFile.values()].some(({ dueAt = Infinity }) => dueAt <= now);
  }

  /** Reads some of the paths, and changes nothing yet. */
  async read(readable: readonly string[]): Promise<Reading> {
    const { paths, exclude, crds, kinds } = this.options;
    const reuse = this.#cache.nextRound();
    const { files, skipped } = await readManifests(readable, { exclude, crds, kinds, reuse });
    // A file can be so broken or so empty that it no longer looks like a manifest. Naming it gets it parsed all the same.
    const lapsed = skipped.flatMap(({ path, reason }) =>
      reason === "unrelated" && this.#byFile.has(path) ? path : [],
    );
    const damaged = (await readManifests(lapsed, { reuse })).files.filter(
      (file) => hasErrors(file) || file.objects.length === 0,
    );
    const unread = paths.filter((path) => !readable.includes(path)).map((path) => (path === "-" ? STDIN : path));
    for (const file of damaged) files.splice([...this.#byFile.keys()].indexOf(file.file), 0, file);
    return { files, unread };
  }

  /** Logs the reading's new problems, and returns whether the objects have changed. */
  take({ files, unread }: Reading): boolean {
    const [before, objectsBefore] = [this.#byFile, this.objects];
    const kept = [...before].filter(([file]) => unread.some((path) => isWithin(file, path)));
    this.#byFile = new Map(kept.map(([file, state]) => [file, { ...state, dueAt: undefined }]));
    for (const file of files) this.#byFile.set(file.file, this.#stateOf(file, before.get(file.file)));
    this.#log(files.flatMap(({ file, diagnostics }) => (before.has(file) ? diagnostics.map(withFate) : diagnostics)));
    const { objects } = this;
    return objects.length !== objectsBefore.length || objects.some((object, index) => object !== objectsBefore[index]);
  }

  #stateOf(latest: ManifestFile, before: FileState | undefined): FileState {
    // The file's routes would be served without the policy.
    if (!before) return { latest, objects: lostPolicyOf(latest) ? [] : latest.objects };
    if (latest === before.latest && before.dueAt === undefined) return before;
    if (hasErrors(latest)) return { latest, objects: before.objects };
    const now = performance.now();
    const dueAt = (latest === before.latest && before.dueAt) || now + this.#doubtMs(latest.objects, before.objects);
    if (now < dueAt) return { latest, objects: before.objects, dueAt };
    return { latest, objects: keepingIdentity(latest.objects, before.objects) };
  }

  /** How long to doubt that a file's writer has finished. */
  #doubtMs(objects: object[], before: object[]): number {
    if (objects.length >= before.length) return 0;
    return objects.length === 0 ? this.options.emptyMs : SHRUNK_MS;
  }
}

function idOf(object: object): string {
  return [textAt(object, "kind"), textAt(object, "metadata", "namespace"), textAt(object, "metadata", "name")].join(
    "/",
  );
}

/** The error of a document that cannot be read and that seems to be a policy. Nobody can tell what it was to guard. */
export function lostPolicyOf({ entries }: ManifestFile): Diagnostic | undefined {
  return entries.find(({ isLostPolicy }) => isLostPolicy)?.diagnostics[0];
}

function hasErrors({ diagnostics }: ManifestFile): boolean {
  return diagnostics.some(isError);
}

function keepingIdentity(objects: object[], before: object[]): object[] {
  const isUnchanged = (a: object, b: object) => originOf(a)?.line === originOf(b)?.line && isSameData(a, b);
  return objects.map((object, index) => {
    const old = before[index];
    return old && isUnchanged(old, object) ? old : object;
  });
}

function withFate(diagnostic: Diagnostic): Diagnostic {
  if (!isError(diagnostic)) return diagnostic;
  return { ...diagnostic, message: `${diagnostic.message} (what this file last held stays in force)` };
}

function isWithin(file: string, path: string): boolean {
  const way = relative(path, file);
  return way !== ".." && !way.startsWith("../");
}
