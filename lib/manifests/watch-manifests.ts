import { setTimeout as sleep } from "node:timers/promises";
import { messageOf, UserError } from "../runtime/errors.js";
import type { Logger } from "../runtime/logger.js";
import { stampOf, statOf } from "./file-cache.js";
import { findFiles } from "./find-files.js";
import { LastGood, lostPolicyOf } from "./last-good.js";
import type { ReadOptions } from "./read-manifests.js";

export interface WatchOptions extends Pick<ReadOptions, "crds" | "kinds"> {
  exclude?: readonly string[];
  logger: Logger;
  /** How long a file must stay empty to count as empty. The default is 5 seconds. */
  emptyMs?: number;
  /** Called once before `watchManifests` settles, and after each change. An unchanged object keeps its identity. */
  onChange(objects: object[]): void;
}

const POLL_MS = 150;
/** In a large tree the pause grows, so that looking takes no more than this share of the time. */
const MAX_BUSY_SHARE = 0.05;
/** An editor empties a file before it writes it, and a checkout changes many files. */
const SETTLE_MS = 100;
/** A file that is written all the time must not hold the others back for ever. */
const MAX_SETTLE_ROUNDS = 10;

/**
 * Follows files and folders, and reads again only those that change. A file that stops parsing, or a named one that
 * goes, keeps its last good objects, and for a while so does one that may be only half written.
 * It polls, as file events miss a folder that is made anew, a link that is switched, and many kinds of mount.
 *
 * @throws UserError if a policy cannot be read at the start, when there is no last good state to fall back on.
 */
export async function watchManifests(
  paths: readonly string[],
  { exclude = [], crds, kinds, logger, emptyMs = 5000, onChange }: WatchOptions,
): Promise<{ close(): Promise<void> }> {
  const manifests = new LastGood({ paths, exclude, crds, kinds, logger, emptyMs });
  const readable = () => paths.filter(canReadAgain);
  const look = () => stampOfAll(readable(), exclude);
  const closing = new AbortController();
  const pause = (ms: number) => sleep(ms, undefined, { signal: closing.signal });

  let loaded = await look();
  const first = await manifests.read(paths);
  manifests.take(first);
  const [lost] = first.files.flatMap((file) => lostPolicyOf(file) ?? []);
  if (lost) {
    const cause = "a policy cannot be read, and its targets would be served without it";
    throw new UserError(`${lost.file}:${lost.line}: ${cause}; mend it, or leave its file out with --exclude`);
  }
  onChange(manifests.objects);

  async function reload(seen: string): Promise<void> {
    loaded = seen;
    for (let round = 1; ; round++) {
      await pause(SETTLE_MS);
      const reading = await manifests.read(readable());
      const now = await look();
      if (now === loaded || round === MAX_SETTLE_ROUNDS) {
        if (manifests.take(reading)) onChange(manifests.objects);
        return;
      }
      loaded = now;
    }
  }

  async function follow(): Promise<void> {
    // One slow look may only mean that the process was paused, so the quicker of the last two counts.
    let [lookMs, lookBeforeMs] = [0, 0];
    while (!closing.signal.aborted) {
      try {
        await pause(Math.max(POLL_MS, Math.min(lookMs, lookBeforeMs) / MAX_BUSY_SHARE));
        const start = performance.now();
        const seen = await look();
        [lookBeforeMs, lookMs] = [lookMs, performance.now() - start];
        if (seen !== loaded || manifests.isDue) await reload(seen);
      } catch (error) {
        if (!closing.signal.aborted) logger.error({ reason: messageOf(error) }, "cannot follow the manifests");
      }
    }
  }

  const following = follow();
  return {
    close() {
      closing.abort();
      return following;
    },
  };
}

/** Stdin and pipes, such as that of `<(kustomize build)`, give their text only once. */
function canReadAgain(path: string): boolean {
  const stats = path === "-" ? undefined : statOf(path);
  return stats !== undefined && (stats.isFile() || stats.isDirectory());
}

/** Text that changes whenever a manifest does. */
async function stampOfAll(paths: readonly string[], exclude: readonly string[]): Promise<string> {
  const { files } = await findFiles(paths, exclude);
  return [...paths, ...files.map(({ file }) => `${file} ${stampOf(file)}`)].join("\n");
}
