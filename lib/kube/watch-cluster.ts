import type { Resource } from "../../schemas/resource.js";
import { backoffMs, LONGEST_RETRY_MS, pause } from "./backoff.js";
import { causeOf } from "./client.js";
import { type Connection, type ConnectionOptions, connect } from "./connection.js";
import { isSecretKind, type Reflector, reflect } from "./reflector.js";
import { UsedSecrets } from "./secrets.js";
import { WATCHED_KINDS, type WatchedKind } from "./watched-kinds.js";

/** A burst has ended after this much quiet. It also lets an object's dependencies arrive on their own watches. */
const QUIET_MS = 25;
const LONGEST_BURST_MS = 250;

/** What a watcher reads of a translation. A `Translation` fits. */
export interface SecretUse {
  /** The `namespace/name` of each Secret that was looked for. Only these are fetched and kept. */
  readonly usedSecrets: readonly string[];
}

export interface WatchClusterOptions<T extends SecretUse> extends ConnectionOptions {
  /** The default is `WATCHED_KINDS`. A later entry for a kind replaces an earlier one. */
  kinds?: readonly WatchedKind[];
  /**
   * Called with every object, once all kinds are listed and then after each burst of changes. An object that has not
   * changed is the same object as before; do not change it. If the result asks for a Secret that we do not hold yet,
   * the Secret is fetched and this is called again, so it must have no effects.
   */
  translate(objects: readonly Resource[]): T;
  /** Puts a translation to use. Calls never overlap. If this or `translate` throws, that is logged and tried again. */
  publish(translation: T): void | Promise<void>;
}

export interface ClusterWatch {
  /** Stops all background work. `publish` is not called after this resolves. */
  close(): Promise<void>;
}

/**
 * Follows a cluster without writing to it. It resolves after the first `publish`, and rejects with a one-line message
 * if the cluster is unreachable or refuses us. From then on it outlasts outages, and publishes when they end.
 */
export function watchCluster<T extends SecretUse>(options: WatchClusterOptions<T>): Promise<ClusterWatch> {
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
export async function follow<T extends SecretUse>(
  connection: Connection,
  options: WatchClusterOptions<T>,
  onAnyChange: () => void = () => {},
): Promise<{ reflectors: readonly Reflector[]; ended: Promise<void> }> {
  const { signal, logger, metrics } = connection;
  const kinds = [
    ...new Map((options.kinds ?? WATCHED_KINDS).map((each) => [`${each.group}/${each.kind}`, each])).values(),
  ];
  const changes = createChangeFlag(signal);
  const secrets = new UsedSecrets(connection, changes.raise);
  const reflectors = kinds
    .filter((kind) => !isSecretKind(kind))
    .flatMap((kind) => reflect(connection, kind, (_, matters) => (matters ? changes.raise() : onAnyChange())));
  const secretReflectors = kinds
    .filter(isSecretKind)
    .flatMap((kind) => reflect(connection, { ...kind, trim: nameOnly }, (it) => secrets.changed(it)));
  const all = [...reflectors, ...secretReflectors];

  async function update(): Promise<void> {
    changes.lower();
    await secrets.load([]);
    const objects = reflectors.flatMap(({ entries }) => Array.from(entries.values(), ({ object }) => object));
    const wanted = ({ usedSecrets }: T) => (secretReflectors.length > 0 ? usedSecrets : []);
    let translation: T;
    do translation = options.translate(objects.concat(secrets.objects()));
    while (await secrets.load(wanted(translation)));
    secrets.keepOnly(wanted(translation));
    signal.throwIfAborted();
    await options.publish(translation);
    metrics.updates.inc({ result: "ok" });
  }

  async function keepUpdating(): Promise<void> {
    for (let failures = 0; await changes.settled(); ) {
      await recovery(all, signal);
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

  await Promise.all(all.map(({ synced }) => synced));
  await update();
  return { reflectors, ended: keepUpdating() };
}

function nameOnly({ apiVersion, kind, metadata: { namespace, name } }: Resource): Resource {
  return { apiVersion, kind, metadata: { namespace, name } };
}

/** After an outage the watches return one by one. A new route published before its new Backend would answer 500. */
async function recovery(reflectors: readonly Reflector[], signal: AbortSignal): Promise<void> {
  const deadline = performance.now() + LONGEST_RETRY_MS + 1000;
  while (reflectors.some(({ isBroken }) => isBroken) && performance.now() < deadline && !signal.aborted) {
    await pause(QUIET_MS, signal);
  }
}

function createChangeFlag(signal: AbortSignal) {
  let count = 0;
  let wake = () => {};
  signal.addEventListener("abort", () => wake());
  return {
    raise() {
      count++;
      wake();
    },
    lower() {
      count = 0;
    },
    /** Resolves with true at the end of a burst of changes, and with false once the signal aborts. */
    async settled(): Promise<boolean> {
      if (count === 0 && !signal.aborted) await new Promise<void>((resolve) => (wake = resolve));
      const deadline = performance.now() + LONGEST_BURST_MS;
      for (let seen = 0; seen !== count && performance.now() < deadline; await pause(QUIET_MS, signal)) seen = count;
      return !signal.aborted;
    },
  };
}
