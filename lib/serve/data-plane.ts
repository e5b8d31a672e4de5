import { writeFileSync } from "node:fs";
import { createServer } from "node:http2";
import type { Socket } from "node:net";
import { join } from "node:path";
import { create, toJsonString } from "@bufbuild/protobuf";
import { connectNodeAdapter } from "@connectrpc/connect-node";
import { AdminSchema, BootstrapSchema } from "../../schemas/generated/proto/envoy/config/bootstrap/v3/bootstrap_pb.js";
import { registry } from "../../translators/envoy/registry.js";
import type { EnvoyLimits } from "../../translators/output/overload.js";
import { parseListenTarget } from "../../translators/sdk/hosts/listen-target.js";
import type { Translation } from "../../translators/translation.js";
import { createProcessor, type Processor, type ProcessorOptions, startProcessorServer } from "../ext-proc/index.js";
import { fromFlags, UserError } from "../runtime/errors.js";
import { keepWhileOpen, listenAt } from "../runtime/listen.js";
import { type Ads, type AdsOptions, adsBootstrap, createAds } from "../xds/index.js";
import { bindPrivately, openSocketFolder } from "./socket-folder.js";

export interface DataPlaneOptions extends AdsOptions {
  /** Gets `ads.sock`, `processor.sock`, Envoy's `admin.sock` and `envoy.json`. By default a temporary folder. */
  socketDir?: string;
  /** `unix:PATH`, instead of `processor.sock`. */
  processorAddress?: string;
  processor?: ProcessorOptions;
  limits?: EnvoyLimits;
}

/** What one Envoy needs from us: ADS and the ext_proc service, each on a Unix socket. */
export interface DataPlane {
  /** For the translation option of that name. */
  readonly processorAddress: string;
  /** A bootstrap that points Envoy here. */
  readonly bootstrapFile: string;
  readonly folder: string;
  /** Where that bootstrap puts Envoy's admin interface. */
  readonly adminSocket: string;
  readonly processor: Processor;
  envoyState(): Ads["envoyState"];
  publish(translation: Translation): void;
  /** Settles when Envoy has answered for all that was published. */
  synced(): Promise<void>;
  close(): Promise<void>;
}

export async function startDataPlane(options: DataPlaneOptions = {}): Promise<DataPlane> {
  const { logger, socketDir } = options;
  const givenSocket = options.processorAddress === undefined ? undefined : socketPathOf(options.processorAddress);
  const processor = fromFlags(() => createProcessor({ logger, serveTokens: true, ...options.processor }));
  const folder = openSocketFolder(socketDir);
  const adminSocket = join(folder.path, "admin.sock");
  const ads = createAds({ adminSocket, ...options });
  const servers: { close(): Promise<void> }[] = [];
  async function close(): Promise<void> {
    await Promise.all(servers.map((server) => server.close()));
    processor.close();
    folder.remove();
  }

  try {
    const processorSocket = givenSocket ?? join(folder.path, "processor.sock");
    servers.push(await bindPrivately(processorSocket, (address) => startProcessorServer(processor, { address })));
    servers.push(await bindPrivately(join(folder.path, "ads.sock"), (address) => startAdsServer(ads, address)));
    return {
      processorAddress: `unix:${processorSocket}`,
      bootstrapFile: writeBootstrap(folder.path, adminSocket, options.limits),
      folder: folder.path,
      adminSocket,
      processor,
      envoyState: () => ads.envoyState,
      publish(translation) {
        processor.update(translation.processor);
        ads.publish(translation);
      },
      synced: ads.synced,
      close,
    };
  } catch (error) {
    await close();
    throw error;
  }
}

function socketPathOf(address: string): string {
  const target = parseListenTarget(address);
  if (target && "path" in target) return target.path;
  throw new UserError("the processor hands out tokens, so it listens only on a Unix socket; write unix:PATH");
}

function writeBootstrap(folder: string, adminSocket: string, limits: EnvoyLimits | undefined): string {
  const bootstrap = fromFlags(() => adsBootstrap(`unix:${join(folder, "ads.sock")}`, limits));
  const pipe = { path: adminSocket, mode: 0o600 };
  bootstrap.admin = create(AdminSchema, {
    address: { address: { case: "pipe", value: pipe } },
    ignoreGlobalConnLimit: true,
  });
  const file = join(folder, "envoy.json");
  writeFileSync(file, toJsonString(BootstrapSchema, bootstrap, { registry, prettySpaces: 2 }));
  return file;
}

/** Serves ADS over plaintext HTTP/2. `close` ends the service too. */
async function startAdsServer(ads: Ads, address: string): Promise<{ close(): Promise<void> }> {
  const handler = connectNodeAdapter({ connect: false, grpcWeb: false, acceptCompression: [], routes: ads.routes });
  // In megabytes. The first response holds every cluster.
  const server = createServer({ maxSessionMemory: 1024 }, handler);
  const sockets = new Set<Socket>();
  server.on("connection", (socket: Socket) => keepWhileOpen(sockets, socket));
  await listenAt(server, address);
  return {
    async close() {
      ads.close();
      const closed = new Promise((resolve) => server.close(resolve));
      for (const socket of sockets) socket.destroy();
      await closed;
    },
  };
}
