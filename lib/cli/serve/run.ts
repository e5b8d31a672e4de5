import { once } from "node:events";
import { networkInterfaces } from "node:os";
import { collectDefaultMetrics, Registry } from "prom-client";
import type { EnvoyLimits } from "../../../translators/output/overload.js";
import type { Translation } from "../../../translators/translation.js";
import { startAdminServer } from "../../runtime/admin-server.js";
import { UserError } from "../../runtime/errors.js";
import { createLogger, type Logger } from "../../runtime/logger.js";
import { type DataPlane, startDataPlane } from "../../serve/data-plane.js";
import { createDiagnosticLog } from "../../serve/diagnostic-log.js";
import { findEnvoy, systemCaBundle } from "../../serve/envoy-process.js";
import { startManagedEnvoy } from "../../serve/managed-envoy.js";
import { createPortGuard } from "../../serve/port-guard.js";
import { describeListeners } from "../../serve/summary.js";
import { ExitCode } from "../exit-code.js";
import { type Extensions, loadExtensions } from "../extensions.js";
import type { TranslationFlags } from "../flags.js";
import { processorOptions } from "../processor-flags.js";
import { translationOptions } from "../translation-options.js";
import { type BudgetFlags, budgetOptions } from "./budget-flags.js";
import { type FilesFlags, serveFiles } from "./from-files.js";
import type { ClusterFlags } from "./from-kube.js";
import type { ServeContext, Source } from "./source.js";

export interface ServeFlags extends TranslationFlags, FilesFlags, ClusterFlags, BudgetFlags, EnvoyLimits {
  envoy?: boolean;
  drainSeconds: number;
  port?: string[];
  googleTokenUrl?: string;
  entraAuthority?: string;
  socketDir?: string;
  adminAddress?: string;
  logLevel: keyof Logger;
}

/** Ctrl-C reaches both `npx` and us, and `npx` passes it on, so one press arrives twice. */
const ECHO_MS = 100;

/** Runs `serve` until a signal stops it, or its Envoy ends. */
export async function runServe(paths: string[], flags: ServeFlags): Promise<void> {
  if (paths.length > 0 === Boolean(flags.kube)) {
    throw new UserError("give either the manifests to serve, or --kube to serve those of a cluster");
  }
  const extensions = await loadExtensions(flags);
  const signals = listenForStop();
  const { stopping } = signals;
  const stopped = once(stopping.signal, "abort");
  const started: Source[] = [];
  try {
    await start(paths, flags, extensions, signals, started);
    await stopped;
  } catch (error) {
    if (!stopping.signal.aborted) throw error;
  } finally {
    for (const part of started.reverse()) await part.close();
  }
}

/** Adds each part to `started` as soon as it runs, so that it is closed even if a later one fails. */
async function start(
  paths: string[],
  flags: ServeFlags,
  extensions: Extensions,
  { stopping, hurrying }: ReturnType<typeof listenForStop>,
  started: Source[],
): Promise<void> {
  const { socketDir, processorAddress, adminAddress, scheduler, drainSeconds } = flags;
  const binary = flags.envoy ? findEnvoy() : undefined;
  const ports = parsePorts(flags.port ?? []);
  const logger = createLogger({ level: flags.logLevel });
  const registry = new Registry();
  const tokenEndpoints = { google: flags.googleTokenUrl, entra: flags.entraAuthority };
  const plane = await startDataPlane({
    logger,
    socketDir,
    processorAddress,
    limits: flags,
    processor: { registry, scheduler, tokenEndpoints, ...processorOptions(flags), ...budgetOptions(flags) },
  });
  started.push(plane);
  if (adminAddress) {
    collectDefaultMetrics({ register: registry });
    const ready = () => !stopping.signal.aborted && isReady(plane, flags);
    started.push(await startAdminServer({ address: adminAddress, registry, ready }));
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
      ...translationOptions(flags, extensions, {
        ports,
        caFile: binary && systemCaBundle(plane.folder),
        listenAddress: flags.kube ? everyAddress() : undefined,
        ...defaults,
      }),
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
  const managed = { plane, logger, drainSeconds, stopping: stopping.signal, hurrying, onEnd };
  if (binary) started.push(await startManagedEnvoy({ binary, ...managed }));
  else process.stdout.write(`Waiting for Envoy. Start it with:\n  envoy -c ${plane.bootstrapFile}\n`);
  if (!stopping.signal.aborted) process.stdout.write(describeListeners(latest, { isUp: binary !== undefined }));
}

/** The first signal to end the process aborts `stopping`, and the second `hurrying`. */
function listenForStop(): { stopping: AbortController; hurrying: AbortSignal } {
  const [stopping, hurrying] = [new AbortController(), new AbortController()];
  let first: { name: string; at: number } | undefined;
  for (const name of ["SIGINT", "SIGTERM", "SIGHUP"]) {
    process.on(name, function onSignal() {
      first ??= { name, at: performance.now() };
      stopping.abort();
      if (name === first.name && performance.now() - first.at < ECHO_MS) return;
      hurrying.abort();
      // If even that hangs, the next signal has its default effect.
      process.off(name, onSignal);
    });
  }
  return { stopping, hurrying: hurrying.signal };
}

function isReady(plane: DataPlane, { kube, envoy }: ServeFlags): boolean {
  const state = plane.envoyState();
  // In a Pod the kubelet starts Envoy only after this probe has passed, and Envoy's own probe holds the Pod back.
  return plane.processor.ready && (state === "serving" || (state === "awaited" && Boolean(kube) && !envoy));
}

/** `::` takes IPv4 connections too, but Envoy cannot bind it on a node whose kernel has IPv6 turned off. */
function everyAddress(): string {
  const addresses = Object.values(networkInterfaces()).flat();
  const hasIpv6 = addresses.some((each) => each?.family === "IPv6" && !each.internal && each.scopeid === 0);
  return hasIpv6 ? "::" : "0.0.0.0";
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
