import type { Diagnostic } from "../../schemas/diagnostic.js";
import type { Resource } from "../../schemas/resource.js";
import { Code } from "../../translators/sdk/codes.js";
import { backoffMs, LONGEST_RETRY_MS, pause } from "./backoff.js";
import { keyOf } from "./cached-object.js";
import { createChangeFlag } from "./change-flag.js";
import { causeOf } from "./client.js";
import { type Connection, type ConnectionOptions, connect } from "./connection.js";
import type { Reflector } from "./reflector.js";
import { WATCHED_KINDS, type WatchedKind } from "./watched-kinds.js";
import { WatchedObjects } from "./watched-objects.js";

const FURTHER_LOOKS = 3;
const LOOK_AGAIN_MS = 100;

/** What a watcher reads of a translation. A `Translation` fits. */
export interface ClusterReads {
  /** The `namespace/name` of each Secret that was looked for. Only these are fetched and kept. */
  readonly usedSecrets: readonly string[];
  /** The same for ConfigMaps. These are fetched whole, and the others stay trimmed. */
  readonly usedConfigMaps?: readonly string[];
  /** A reference that has just become missing delays `publish` by up to 300 ms, in case its target is on its way. */
  readonly diagnostics?: readonly Diagnostic[];
}

/** What to watch, and what to do with it. `T` is the result of `translate`. */
export interface WatchClusterOptions<T extends ClusterReads> extends ConnectionOptions {
  /** The default is `WATCHED_KINDS`. A later entry for a kind replaces an earlier one. */
  kinds?: readonly WatchedKind[];
  /**
   * Called with every object, once all kinds are listed and then after each burst of changes. An object that has not
   * changed is the same object as before; do not change it. If the result asks for a Secret or a ConfigMap that we do
   * not hold yet, that is fetched and this is called again, so it must have no effects.
   */
  translate(objects: readonly Resource[]): T;
  /** Puts a translation to use. Calls never overlap. If this or `translate` throws, that is logged and tried again. */
  publish(translation: T): void | Promise<void>;
}

/** A running watch from `watchCluster`. */
export interface ClusterWatch {
  /** Stops all background work. `publish` is not called after this resolves. */
  close(): Promise<void>;
}

/**
 * Follows a cluster without writing to it. It resolves after the first `publish`, and rejects with a one-line message
 * if the cluster is unreachable or refuses us. From then on it outlasts outages, and publishes when they end.
 */
export function watchCluster<T extends ClusterReads>(options: WatchClusterOptions<T>): Promise<ClusterWatch> {
  return connect(options, async (connection) => {
    const { ended } = await follow(connection, options);
    return {
      async close() {
        connection.close();
        await ended;
      },
    };
  });
}

/** Publishes the cluster now, and again after every change until the connection closes. */
export async function follow<T extends ClusterReads>(
  connection: Connection,
  options: WatchClusterOptions<T>,
  onOtherChange: () => void = () => {},
): Promise<{ reflectors: readonly Reflector[]; ended: Promise<void> }> {
  const { signal, logger, metrics } = connection;
  const changes = createChangeFlag(signal);
  const watched = new WatchedObjects(connection, options.kinds ?? WATCHED_KINDS, {
    onChange: changes.raise,
    onOtherChange,
  });
  let missing: Set<string> | undefined;

  function translate(): Promise<T> {
    changes.lower();
    return watched.translateWith((objects) => options.translate(objects));
  }

  async function update(): Promise<void> {
    let translation = await translate();
    // Each kind has its own watch, so a route can arrive before the Backend that was created ahead of it.
    const hasNewGap = () => [...missingReferences(translation.diagnostics)].some((key) => missing?.has(key) === false);
    for (let looks = 0; looks < FURTHER_LOOKS && hasNewGap(); looks++) {
      await pause(LOOK_AGAIN_MS, signal);
      translation = await translate();
    }
    signal.throwIfAborted();
    await options.publish(translation);
    missing = missingReferences(translation.diagnostics);
    metrics.updates.inc({ result: "ok" });
  }

  async function keepUpdating(): Promise<void> {
    for (let failures = 0; await changes.settled(); ) {
      await untilRecovered(watched, signal);
      try {
        await update();
        failures = 0;
      } catch (error) {
        if (signal.aborted) return;
        metrics.updates.inc({ result: "error" });
        logger.error(
          { cause: causeOf(error) },
          "cannot apply the cluster's changes; the last good config stays in use",
        );
        await pause(backoffMs(failures++, LONGEST_RETRY_MS), signal);
        changes.raise();
      }
    }
  }

  await watched.synced();
  await update();
  return { reflectors: watched.reflectors, ended: keepUpdating() };
}

/** After an outage the watches return one by one. A new route published before its new Backend would answer 500. */
async function untilRecovered(watched: WatchedObjects, signal: AbortSignal): Promise<void> {
  const deadline = performance.now() + LONGEST_RETRY_MS + 1000;
  while (watched.isBroken && performance.now() < deadline && !signal.aborted) {
    await pause(LOOK_AGAIN_MS, signal);
  }
}

/** Names each reference that leads nowhere, so that two translations can be compared. */
function missingReferences(diagnostics: readonly Diagnostic[] = []): Set<string> {
  const missing = diagnostics.filter(({ code }) => code === Code.ReferenceNotFound);
  return new Set(missing.map(({ object, message }) => `${object && keyOf(object)} ${message}`));
}
