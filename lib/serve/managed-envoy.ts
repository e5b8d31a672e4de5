import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../runtime/errors.js";
import type { Logger } from "../runtime/logger.js";
import { MAX_DELAY_MS } from "../runtime/timers.js";
import { callAdmin } from "../xds/envoy-admin.js";
import { drainEnvoy } from "../xds/index.js";
import type { DataPlane } from "./data-plane.js";
import { runEnvoy } from "./envoy-process.js";

interface ManagedEnvoyOptions {
  binary: string;
  plane: DataPlane;
  logger: Logger;
  /** How long `close` lets open requests run. */
  drainSeconds: number;
  /** Aborts when we are about to stop. A service manager may signal Envoy too, and its end is then no failure. */
  stopping: AbortSignal;
  /** Aborts when open requests are to be waited for no longer. */
  hurrying: AbortSignal;
  /** Called if Envoy ends by itself. */
  onEnd(reason: string): void;
}

/** Runs the Envoy of a data plane. Settles when that serves, or when we are about to stop. */
export async function startManagedEnvoy(options: ManagedEnvoyOptions): Promise<{ close(): Promise<void> }> {
  const { binary, plane, logger, stopping, onEnd } = options;
  const envoy = runEnvoy({
    binary,
    configFile: plane.bootstrapFile,
    // We log a NACK ourselves. Envoy's line for it holds the whole resource, keys included.
    // `misc` warns, once for each range that the forward proxy refuses, that the type of a range is not final.
    args: [
      ...["--log-format", "%v", "--component-log-level", "config:error,main:error,misc:error"],
      // By default a line of the access log waits up to 10 seconds.
      ...["--file-flush-interval-msec", "1000"],
    ],
    onLog: (line) => logger.warn({ from: "envoy" }, line),
  });
  let isServing = false;
  void envoy.exited.then((reason) => {
    isServing = false;
    if (reason !== undefined && !stopping.aborted) onEnd(reason);
  });
  while (!stopping.aborted && !isServing) {
    await sleep(25);
    isServing = await callAdmin(plane.adminSocket, "GET", "/ready", stopping).then(Boolean, () => false);
  }
  return {
    async close() {
      if (isServing) await drain(options);
      await envoy.stop();
    },
  };
}

async function drain({ plane, logger, drainSeconds, hurrying }: ManagedEnvoyOptions): Promise<void> {
  logger.info({ drainSeconds }, "letting open requests finish; a second signal ends them at once");
  const deadline = new AbortController();
  const timer = setTimeout(() => deadline.abort(), Math.min(drainSeconds * 1000, MAX_DELAY_MS));
  try {
    const isDrained = await drainEnvoy(plane.adminSocket, AbortSignal.any([hurrying, deadline.signal]));
    if (!isDrained) logger.warn({ drainSeconds }, "ending the requests that are still open; see --drain-seconds");
  } catch (error) {
    logger.warn({ reason: messageOf(error) }, "cannot drain Envoy");
  }
  clearTimeout(timer);
}
