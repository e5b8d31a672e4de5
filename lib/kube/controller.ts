import type { Resource } from "../../schemas/resource.js";
import { DEFAULT_OPTIONS } from "../../translators/sdk/options.js";
import type { ObjectStatus, Translation } from "../../translators/translation.js";
import { connect } from "./connection.js";
import { Elector, type LeaseOptions } from "./lease.js";
import { createWritePlanner } from "./plan-writes.js";
import { type ClusterReads, follow, type WatchClusterOptions } from "./watch-cluster.js";
import { startWriteQueue, type WriteQueue } from "./write-queue.js";

/** What a controller reads of a translation. A `Translation` fits. */
export interface ClusterWrites extends ClusterReads {
  /** For watched objects. Each is written only if it differs, keeping its times and other controllers' entries. */
  readonly statuses?: readonly ObjectStatus[];
  /**
   * Objects to apply and to keep from drifting. One that exists and is not ours is left alone, and so are the others
   * of its owner, whose status then says so. One with an owner is deleted when it leaves this list. Without the list,
   * nothing is applied or deleted.
   */
  readonly kubernetes?: readonly Resource[];
  /** Under `servicePerGateway`, what the port table has to provide for. Pass on that of the translation. */
  readonly boundPorts?: Translation["boundPorts"];
}

/** What to watch, and who writes. */
export interface ControllerOptions<T extends ClusterWrites> extends WatchClusterOptions<T> {
  /** Marks what is ours. Give translation the same. The default is `envoy-backends.dev/controller`. */
  controllerName?: string;
  /** Write only while holding this Lease. Every replica publishes all the same. */
  lease?: LeaseOptions;
  /** For a host that has its own election: write only while this returns true. It is asked before every write. */
  isLeader?(): boolean;
}

/** A running controller from `startController`. */
export interface Controller {
  /** Whether this replica is the one that writes, at this moment. */
  isLeader(): boolean;
  /** Gives up the Lease and stops all background work. What was applied stays in the cluster. */
  close(): Promise<void>;
}

/** Does all that `watchCluster` does. After each `publish` it also writes the statuses and applies the objects. */
export function startController<T extends ClusterWrites>(options: ControllerOptions<T>): Promise<Controller> {
  const { controllerName = DEFAULT_OPTIONS.controllerName } = options;
  return connect(options, async (connection) => {
    const elector = options.lease && new Elector(connection, options.lease);
    const isLeader = () => !connection.signal.aborted && (elector?.isHeld ?? true) && (options.isLeader?.() ?? true);
    let published: ClusterWrites = { usedSecrets: [] };
    let queue: WriteQueue | undefined;
    const poke = () => queue?.poke();
    async function publish(translation: T): Promise<void> {
      await options.publish(translation);
      published = translation;
      poke();
    }

    const translate = (objects: readonly Resource[]) => options.translate(objects);
    const { reflectors, ended } = await follow(connection, { kinds: options.kinds, translate, publish }, poke);
    await elector?.start();
    const plan = createWritePlanner(connection, reflectors, controllerName, poke);
    queue = startWriteQueue(connection, isLeader, () => plan(published));

    return {
      isLeader,
      async close() {
        await elector?.stop();
        connection.close();
        await Promise.all([ended, queue.ended]);
      },
    };
  });
}
