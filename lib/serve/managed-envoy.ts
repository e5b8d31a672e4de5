import { get } from "node:http";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Logger } from "../logger.js";
import type { DataPlane } from "./data-plane.js";
import { runEnvoy } from "./envoy-process.js";

interface ManagedEnvoyOptions {
  binary: string;
  plane: DataPlane;
  logger: Logger;
  /** Aborts when we are about to stop. Ctrl-C reaches Envoy too, and its end is then no failure. */
  signal: AbortSignal;
  /** Called if Envoy ends by itself. */
  onEnd(reason: string): void;
}

/** Runs the Envoy of a data plane. Settles when that serves, or when the signal aborts. */
export async function startManagedEnvoy(options: ManagedEnvoyOptions): Promise<{ close(): Promise<void> }> {
  const { binary, plane, logger, signal, onEnd } = options;
  const envoy = runEnvoy({
    binary,
    configFile: plane.bootstrapFile,
    // We log a NACK ourselves. Envoy's line for it holds the whole resource, keys included.
    // `misc` warns, once for each range that the forward proxy refuses, that the type of a range is not final.
    args: ["--log-format", "%v", "--component-log-level", "config:error,main:error,misc:error"],
    onLog: (line) => logger.warn({ from: "envoy" }, line),
  });
  void envoy.exited.then((reason) => reason === undefined || signal.aborted || onEnd(reason));
  while (!signal.aborted && !(await isReady(join(plane.folder, "admin.sock")))) await sleep(25);
  return { close: envoy.stop };
}

function isReady(socketPath: string): Promise<boolean> {
  return new Promise((resolve) => {
    get({ socketPath, path: "/ready", agent: false }, (response) => resolve(response.resume().statusCode === 200)).on(
      "error",
      () => resolve(false),
    );
  });
}
