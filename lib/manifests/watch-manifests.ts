import { once } from "node:events";
import { existsSync } from "node:fs";
import { relative } from "node:path";
import { watch } from "chokidar";
import { type Diagnostic, isError } from "../../schemas/diagnostic.js";
import { originOf } from "../../schemas/origin.js";
import { isSameData } from "../../translators/graph/stable.js";
import { messageOf } from "../errors.js";
import type { Logger } from "../logger.js";
import { createDiagnosticLog } from "../serve/diagnostic-log.js";
import { type ManifestFile, readManifests } from "./read-manifests.js";
import { STDIN } from "./read-text.js";

export interface WatchOptions {
  exclude?: readonly string[];
  logger: Logger;
  /** Called once before `watchManifests` settles, and after each change. An unchanged object keeps its identity. */
  onChange(objects: object[]): void;
}

/** An editor empties a file before it writes it, and a checkout changes many files. */
const SETTLE_MS = 100;

/** Follows files and folders. A file that stops parsing, or a named one that goes, keeps its last good objects. */
export async function watchManifests(
  paths: readonly string[],
  { exclude, logger, onChange }: WatchOptions,
): Promise<{ close(): Promise<void> }> {
  const logDiagnostics = createDiagnosticLog(logger);
  let current = new Map<string, object[]>();

  async function load(readable: readonly string[]): Promise<void> {
    const { files } = await readManifests(readable, { exclude });
    const unread = paths.filter((path) => !readable.includes(path)).map((path) => (path === "-" ? STDIN : path));
    const next = new Map([...current].filter(([file]) => unread.some((path) => isWithin(file, path))));
    for (const file of files) next.set(file.file, objectsOf(file, current.get(file.file)));
    logDiagnostics(files.flatMap(({ diagnostics }) => diagnostics.map(withFate)));
    current = next;
    onChange([...next.values()].flat());
  }

  const watched = paths.filter((path) => path !== "-");
  const watcher = watch(watched, { ignoreInitial: true, ignored: /[\\/](?:node_modules|\.git)$/ });
  const failed = (error: unknown) => logger.error({ reason: messageOf(error) }, "cannot follow the manifests");
  let timer: NodeJS.Timeout | undefined;
  // The first load waits for the watcher, so that no change falls between the two.
  let loading = (watched.some(existsSync) ? once(watcher, "ready") : Promise.resolve()).then(() => load(paths));
  watcher.on("error", failed).on("all", () => {
    clearTimeout(timer);
    timer = setTimeout(() => {
      loading = loading.then(() => load(watched.filter(existsSync))).catch(failed);
    }, SETTLE_MS);
  });

  async function close(): Promise<void> {
    clearTimeout(timer);
    await Promise.allSettled([watcher.close(), loading]);
  }
  try {
    await loading;
  } catch (error) {
    await close();
    throw error;
  }
  return { close };
}

function objectsOf({ objects, diagnostics }: ManifestFile, before: object[] | undefined): object[] {
  if (before && diagnostics.some(isError)) return before;
  const isUnchanged = (a: object, b: object) => originOf(a)?.line === originOf(b)?.line && isSameData(a, b);
  return objects.map((object, index) => {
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
