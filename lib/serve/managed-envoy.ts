import { once } from "node:events";
import { get } from "node:http";
import { createServer } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Listener } from "../../schemas/generated/proto/envoy/config/listener/v3/listener_pb.js";
import { authority } from "../../translators/upstream/address.js";
import { codeOf, messageOf, UserError } from "../errors.js";
import type { Logger } from "../logger.js";
import { boundAddress } from "./bound-address.js";
import type { DataPlane } from "./data-plane.js";
import { runEnvoy } from "./envoy-process.js";

interface ManagedEnvoyOptions {
  binary: string;
  plane: DataPlane;
  listeners: readonly Listener[];
  /** What `--port` has remapped. */
  ports: Readonly<Record<number, number>>;
  logger: Logger;
  /** Aborts when we are about to stop. Ctrl-C reaches Envoy too, and its end is then no failure. */
  signal: AbortSignal;
  /** Called if Envoy ends by itself. */
  onEnd(reason: string): void;
}

/** Runs the Envoy of a data plane. Settles when that serves, or when the signal aborts. */
export async function startManagedEnvoy(options: ManagedEnvoyOptions): Promise<{ close(): Promise<void> }> {
  const { binary, plane, listeners, logger, signal, onEnd } = options;
  for (const listener of listeners) await checkFree(listener, options.ports);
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

/** Envoy binds with SO_REUSEPORT, so a second Envoy on a port would silently get half of its connections. */
async function checkFree(listener: Listener, ports: ManagedEnvoyOptions["ports"]): Promise<void> {
  const { ip, port } = boundAddress(listener);
  const server = createServer();
  try {
    await once(server.listen({ host: ip, port }), "listening");
  } catch (error) {
    const given = Object.keys(ports).find((from) => ports[Number(from)] === port) ?? port;
    const remap = `move the Gateway's port with --port ${given}=${port < 1024 ? port + 8000 : port + 1}`;
    const cures: Record<string, string> = {
      EADDRINUSE: `it is in use; stop what holds it, or ${remap}`,
      EACCES: `permission is denied; ${remap}`,
      EADDRNOTAVAIL: "this machine does not have that address; change --listen-address",
    };
    throw new UserError(`cannot listen at ${authority(ip, port)}: ${cures[codeOf(error) ?? ""] ?? messageOf(error)}`);
  }
  await once(server.close(), "close");
}

function isReady(socketPath: string): Promise<boolean> {
  return new Promise((resolve) => {
    get({ socketPath, path: "/ready", agent: false }, (response) => resolve(response.resume().statusCode === 200)).on(
      "error",
      () => resolve(false),
    );
  });
}
