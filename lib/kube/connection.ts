import { setMaxListeners } from "node:events";
import type { KubeConfig } from "@kubernetes/client-node";
import { Counter, Gauge, type Registry } from "prom-client";
import { UserError } from "../runtime/errors.js";
import { type Logger, silentLogger } from "../runtime/logger.js";
import { ApiError, type Client, causeOf, createClient, hasStatus } from "./client.js";
import { type Discovery, startDiscovery } from "./discovery.js";
import { loadKubeConfig } from "./kube-config.js";

/** How to reach a cluster, and which part of it to work in. */
export interface ConnectionOptions {
  /** By default the files of `KUBECONFIG` as kubectl merges them, else `~/.kube/config`, else the Pod's ServiceAccount. */
  kubeConfig?: KubeConfig;
  /** Work only in these namespaces. By default, or if empty, in all. Cluster-scoped kinds are read either way. */
  namespaces?: readonly string[];
  /** How often to look for CRDs that were installed since. The default is 5 seconds. */
  discoveryIntervalMs?: number;
  /** By default nothing is logged. */
  logger?: Logger;
  /** Receives the `envoy_backends_kube_*` metrics. */
  registry?: Registry;
  /** Gives up a start that is still waiting for the cluster. It has no effect afterwards. */
  signal?: AbortSignal;
}

/** What the parts of a controller share. */
export interface Connection {
  readonly client: Client;
  readonly discovery: Discovery;
  /** Empty for all. */
  readonly namespaces: readonly string[];
  readonly logger: Logger;
  readonly metrics: ReturnType<typeof createMetrics>;
  /** Aborted by `close`. */
  readonly signal: AbortSignal;
  close(): void;
}

/** Connects and runs `start`. If that fails or the caller gives up, nothing is left running. */
export async function connect<T>(
  options: ConnectionOptions,
  start: (connection: Connection) => Promise<T>,
): Promise<T> {
  options.signal?.throwIfAborted();
  const { logger = silentLogger, discoveryIntervalMs = 5000 } = options;
  const client = createClient(options.kubeConfig ?? loadKubeConfig());
  const stopper = new AbortController();
  const { signal } = stopper;
  setMaxListeners(0, signal);
  const close = () => {
    stopper.abort();
    client.close();
  };
  options.signal?.addEventListener("abort", close);
  try {
    const discovery = await startDiscovery(client, discoveryIntervalMs, signal, logger).catch((error) => {
      throw explain(error, client.server);
    });
    const namespaces = [...new Set(options.namespaces)];
    const metrics = createMetrics(options.registry);
    return await start({ client, discovery, namespaces, logger, metrics, signal, close });
  } catch (error) {
    close();
    options.signal?.throwIfAborted();
    throw error instanceof ApiError ? explain(error, client.server) : error;
  } finally {
    options.signal?.removeEventListener("abort", close);
  }
}

function explain(error: unknown, server: string): UserError {
  if (error instanceof UserError) return error;
  if (hasStatus(error, 401)) {
    return new UserError(`the cluster at ${server} refuses our credentials; log in again, or renew the token`);
  }
  if (hasStatus(error, 403)) {
    return new UserError(`${causeOf(error)}; grant that with a Role or ClusterRole (docs/kubernetes.md lists them)`);
  }
  if (error instanceof ApiError && error.status < 429) {
    return new UserError(
      `the cluster at ${server} answers: ${causeOf(error)}; check the kubeconfig and the Lease's name`,
    );
  }
  const cure = "check that it is up and that kubectl works with the same kubeconfig";
  return new UserError(`cannot reach the cluster at ${server} (${causeOf(error)}); ${cure}`);
}

function createMetrics(registry: Registry | undefined) {
  const registers = registry ? [registry] : [];
  const named = (name: string, help: string) => ({ name: `envoy_backends_kube_${name}`, help, registers });
  return {
    watchErrors: new Counter({
      ...named("watch_errors_total", "Lists and watches that failed."),
      labelNames: ["kind"],
    }),
    brokenWatches: new Gauge(named("broken_watches", "Watches that are down, so that changes go unseen.")),
    updates: new Counter({ ...named("updates_total", "Translations of the cluster."), labelNames: ["result"] }),
    writes: new Counter({
      ...named("writes_total", "Writes of statuses and generated objects."),
      labelNames: ["operation", "result"],
    }),
    leader: new Gauge(named("leader", "1 while this replica is the one that writes.")),
  };
}
