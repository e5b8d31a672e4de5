import { relative } from "node:path";
import { type Diagnostic, isError } from "../../schemas/diagnostic.js";
import { originOf } from "../../schemas/origin.js";
import { isSameData } from "../../translators/graph/stable.js";
import type { Logger } from "../logger.js";
import { createDiagnosticLog } from "../serve/diagnostic-log.js";
import { type ManifestFile, readManifests } from "./read-manifests.js";
import { STDIN } from "./read-text.js";

interface Reading {
  files: ManifestFile[];
  /** The paths that were left out. Their files keep what they had. */
  unread: string[];
}

/** The objects of some paths, each file's as they were when it last parsed. */
export class LastGood {
  #byFile = new Map<string, object[]>();
  readonly #log: (diagnostics: readonly Diagnostic[]) => void;

  constructor(private readonly options: { paths: readonly string[]; exclude: readonly string[]; logger: Logger }) {
    this.#log = createDiagnosticLog(options.logger);
  }

  get objects(): object[] {
    return [...this.#byFile.values()].flat();
  }

  /** Reads some of the paths, and changes nothing yet. */
  async read(readable: readonly string[]): Promise<Reading> {
    const { paths, exclude } = this.options;
    const { files, skipped } = await readManifests(readable, { exclude });
    // A file can be so broken that it no longer looks like a manifest. Naming it gets it parsed all the same.
    const lapsed = skipped.flatMap(({ path, reason }) =>
      reason === "unrelated" && this.#byFile.has(path) ? path : [],
    );
    const broken = (await readManifests(lapsed)).files.filter(hasErrors);
    const unread = paths.filter((path) => !readable.includes(path)).map((path) => (path === "-" ? STDIN : path));
    return { files: [...files, ...broken], unread };
  }

  /** Logs the reading's new problems, and returns whether the objects have changed. */
  take({ files, unread }: Reading): boolean {
    const [before, objectsBefore] = [this.#byFile, this.objects];
    this.#byFile = new Map([...before].filter(([file]) => unread.some((path) => isWithin(file, path))));
    for (const file of files) this.#byFile.set(file.file, objectsOf(file, before.get(file.file)));
    this.#log(files.flatMap(({ file, diagnostics }) => (before.has(file) ? diagnostics.map(withFate) : diagnostics)));
    const { objects } = this;
    return objects.length !== objectsBefore.length || objects.some((object, index) => object !== objectsBefore[index]);
  }
}

function hasErrors({ diagnostics }: ManifestFile): boolean {
  return diagnostics.some(isError);
}

function objectsOf(file: ManifestFile, before: object[] | undefined): object[] {
  if (before && hasErrors(file)) return before;
  const isUnchanged = (a: object, b: object) => originOf(a)?.line === originOf(b)?.line && isSameData(a, b);
  return file.objects.map((object, index) => {
    const old = before?.[index];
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
