import { once } from "node:events";
import { collectDefaultMetrics, Registry } from "prom-client";
import type { ResolvedOptions } from "../../../translators/options.js";
import type { Translation } from "../../../translators/translation.js";
import { startAdminServer } from "../../admin-server.js";
import { UserError } from "../../errors.js";
import { createLogger, type Logger } from "../../logger.js";
import type { SchedulerName } from "../../picker/schedulers/by-name.js";
import { systemCaBundle } from "../../serve/ca-bundle.js";
import { startDataPlane } from "../../serve/data-plane.js";
import { createDiagnosticLog } from "../../serve/diagnostic-log.js";
import { findEnvoy } from "../../serve/envoy-process.js";
import { startManagedEnvoy } from "../../serve/managed-envoy.js";
import { createPortGuard } from "../../serve/port-guard.js";
import { describeListeners } from "../../serve/summary.js";
import { ExitCode } from "../exit-code.js";
import type { TranslationFlags } from "../flags.js";
import { translationOptions } from "../translation-options.js";
import { type FilesFlags, serveFiles } from "./from-files.js";
import type { KubeFlags } from "./kube-flags.js";

export interface ServeFlags extends TranslationFlags, FilesFlags, KubeFlags {
  envoy?: boolean;
  port?: string[];
  socketDir?: string;
  adminAddress?: string;
  scheduler?: SchedulerName;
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

/** Runs `serve` until a signal stops it, or its Envoy ends. */
export async function runServe(paths: string[], flags: ServeFlags): Promise<void> {
  if (paths.length > 0 === Boolean(flags.kube)) {
    throw new UserError("give either the manifests to serve, or --kube to serve those of a cluster");
  }
  const stopping = new AbortController();
  const stopped = once(stopping.signal, "abort");
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.once(signal, () => stopping.abort());
  const started: Source[] = [];
  try {
    await start(paths, flags, stopping, started);
    await stopped;
  } catch (error) {
    if (!stopping.signal.aborted) throw error;
  } finally {
    for (const part of started.reverse()) await part.close();
  }
}

/** Adds each part to `started` as soon as it runs, so that it is closed even if a later one fails. */
async function start(paths: string[], flags: ServeFlags, stopping: AbortController, started: Source[]): Promise<void> {
  const { socketDir, processorAddress, adminAddress, scheduler } = flags;
  const binary = flags.envoy ? findEnvoy() : undefined;
  const ports = parsePorts(flags.port ?? []);
  const logger = createLogger({ level: flags.logLevel });
  const registry = new Registry();
  const plane = await startDataPlane({ logger, socketDir, processorAddress, processor: { registry, scheduler } });
  started.push(plane);
  if (adminAddress) {
    collectDefaultMetrics({ register: registry });
    started.push(await startAdminServer({ address: adminAddress, registry, ready: () => plane.processor.ready }));
  }

  // The ports of an Envoy that we do not run may be another machine's.
  const guard = binary === undefined ? undefined : createPortGuard({ ports, logger, publish: plane.publish });
  if (guard) started.push(guard);
  const logDiagnostics = createDiagnosticLog(logger);
  let latest: Translation | undefined;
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
      (guard ?? plane).publish(translation);
      latest = translation;
    },
  };
  const kube = flags.kube ? await import("./from-kube.js") : undefined;
  started.push(await (kube?.serveKube(flags, context) ?? serveFiles(paths, flags, context)));
  if (!latest) return;

  const onEnd = (reason: string) => {
    logger.error({ reason }, "Envoy has ended");
    process.exitCode = ExitCode.OurFailure;
    stopping.abort();
  };
  await guard?.start();
  if (binary) started.push(await startManagedEnvoy({ binary, plane, logger, signal: stopping.signal, onEnd }));
  else process.stdout.write(`Waiting for Envoy. Start it with:\n  envoy -c ${plane.bootstrapFile}\n`);
  if (!stopping.signal.aborted) process.stdout.write(describeListeners(latest, { isUp: binary !== undefined }));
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
