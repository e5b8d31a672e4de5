import { once } from "node:events";
import { collectDefaultMetrics, Registry } from "prom-client";
import type { ResolvedOptions } from "../../translators/options.js";
import type { Translation } from "../../translators/translation.js";
import { startAdminServer } from "../admin-server.js";
import { UserError } from "../errors.js";
import { createLogger, type Logger } from "../logger.js";
import { systemCaBundle } from "../serve/ca-bundle.js";
import { type DataPlane, startDataPlane } from "../serve/data-plane.js";
import { createDiagnosticLog } from "../serve/diagnostic-log.js";
import { findEnvoy } from "../serve/envoy-process.js";
import { type ManagedEnvoy, startManagedEnvoy } from "../serve/managed-envoy.js";
import { describeListeners } from "../serve/summary.js";
import type { TranslationFlags } from "./flags.js";
import type { KubeFlags } from "./kube-flags.js";
import { type FilesFlags, serveFiles } from "./serve-files.js";
import { translationOptions } from "./translation-options.js";

export interface ServeFlags extends TranslationFlags, FilesFlags, KubeFlags {
  envoy?: boolean;
  port?: string[];
  socketDir?: string;
  adminAddress?: string;
  scheduler?: string;
  logLevel: keyof Logger;
}

/** What `serve` gives the source of its objects. */
export interface ServeContext {
  logger: Logger;
  registry: Registry;
  /** Aborts when `serve` is to stop, which may be before the source has started. */
  signal: AbortSignal;
  /** The translation options that the flags give, on top of the source's own defaults. */
  options(defaults: Partial<ResolvedOptions>): ResolvedOptions;
  /** Logs the new diagnostics, and updates the processor and Envoy. */
  publish(translation: Translation): void;
}

/** Files or a cluster. It has published once by the time that it has started. */
export interface Source {
  close(): Promise<void>;
}

export async function runServe(paths: string[], flags: ServeFlags): Promise<void> {
  if (paths.length > 0 === Boolean(flags.kube)) {
    throw new UserError("give either the manifests to serve, or --kube to serve those of a cluster");
  }
  const binary = flags.envoy ? findEnvoy() : undefined;
  const ports = parsePorts(flags.port ?? []);
  const logger = createLogger({ level: flags.logLevel });
  const registry = new Registry();
  const stopRequested = Promise.race(["SIGINT", "SIGTERM", "SIGHUP"].map((signal) => once(process, signal)));
  const stopping = new AbortController();
  const started: Source[] = [];
  let latest: Translation | undefined;

  async function start(): Promise<ManagedEnvoy | undefined> {
    const { socketDir, processorAddress } = flags;
    const plane = await startDataPlane({ logger, socketDir, processorAddress, processor: { registry } });
    started.push(plane);
    if (flags.adminAddress) {
      collectDefaultMetrics({ register: registry });
      started.push(
        await startAdminServer({ address: flags.adminAddress, registry, ready: () => plane.processor.ready }),
      );
    }
    const logDiagnostics = createDiagnosticLog(logger);
    const context: ServeContext = {
      logger,
      registry,
      signal: stopping.signal,
      options: (defaults) => ({
        ...translationOptions(flags, { ports, caFile: binary && systemCaBundle(plane.folder), ...defaults }),
        processorAddress: plane.processorAddress,
      }),
      publish(translation) {
        logDiagnostics(translation.diagnostics);
        plane.publish(translation);
        latest = translation;
      },
    };
    const kube = flags.kube ? await import("./serve-kube.js") : undefined;
    started.push(await (kube?.serveKube(flags, context) ?? serveFiles(paths, flags, context)));
    return latest && launch(plane, latest);
  }

  async function launch(plane: DataPlane, translation: Translation): Promise<ManagedEnvoy | undefined> {
    const envoy = binary
      ? await startManagedEnvoy({ binary, plane, listeners: translation.listeners, logger })
      : undefined;
    if (envoy) started.push(envoy);
    else process.stdout.write(`Waiting for Envoy. Start it with:\n  envoy -c ${plane.bootstrapFile}\n`);
    process.stdout.write(describeListeners(translation, { isUp: envoy !== undefined }));
    return envoy;
  }

  try {
    const failure = start().then((envoy) => envoy?.failure ?? new Promise<never>(() => {}));
    await Promise.race([stopRequested, failure]);
  } finally {
    stopping.abort();
    for (const part of started.reverse()) await part.close();
  }
}

function parsePorts(mappings: readonly string[]): Record<number, number> {
  return Object.fromEntries(
    mappings.map((mapping) => {
      const [, from, to] = /^(\d+)=(\d+)$/.exec(mapping) ?? [];
      if (!from) throw new UserError(`--port ${mapping} is not a mapping; write one such as 80=8080`);
      return [Number(from), Number(to)];
    }),
  );
}
