import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { toJson } from "@bufbuild/protobuf";
import { BootstrapSchema, registry } from "../../../lib/envoy.js";
import { staticBootstrap } from "../../../translators/output/bootstrap.js";
import { translate } from "../../../translators/translate.js";
import { aiBackend, member } from "../../support/ai-backends.js";
import { startEnvoy } from "../../support/envoy.js";
import { freePort, send } from "../../support/http.js";
import { backendRef, gateway, route, staticBackend } from "../../support/objects.js";
import { inferenceModel, podsOf, serverPool } from "../../support/pools.js";
import { chatBody, MODEL, TARGET_MODEL } from "./chat-body.js";
import { type ServerKind, startServerProcess } from "./server-process.js";
import { startUpstreams } from "./upstreams.js";

export type Rig = Awaited<ReturnType<typeof startRig>>;

/** The hosts `pool`, `ai` and `static` lead to the same servers. The first two also rename the model. */
function objectsFor(port: number, upstreams) {
  const [first] = upstreams.servers;
  const pool = serverPool("pool", upstreams.port);
  const targets = [
    pool,
    aiBackend("ai", member({ ...first, token: "bench-token" }, { model: TARGET_MODEL })),
    staticBackend("static", first),
  ];
  return [
    gateway("gateway", [{ port }]),
    ...targets,
    ...targets.map((target) => {
      const { name } = target.metadata;
      return route(name, [{ backendRefs: [backendRef(target)] }], { hostnames: [name] });
    }),
    ...podsOf(pool, upstreams.servers),
    inferenceModel(MODEL, pool, { criticality: "Critical", targetModels: [{ name: TARGET_MODEL }] }),
    inferenceModel(TARGET_MODEL, pool, { criticality: "Critical" }),
  ];
}

/** Real Envoy with one worker and our config, calling one ext_proc server. */
async function startRig(kind: ServerKind, endpoints: number, onStop: (stop: () => unknown) => void) {
  const folder = mkdtempSync(join(tmpdir(), "bench-"));
  onStop(() => rmSync(folder, { recursive: true }));
  const upstreams = await startUpstreams(endpoints);
  onStop(upstreams.close);
  const [socket, port] = [join(folder, "processor.sock"), await freePort()];
  const options = { listenAddress: "127.0.0.1", processorAddress: `unix:${socket}`, hostPickers: "all" } as const;
  const translation = translate(objectsFor(port, upstreams), options);
  const server = await startServerProcess(kind, socket, translation.processor);
  onStop(server.stop);
  onStop((await startEnvoy(toJson(BootstrapSchema, staticBootstrap(translation), { registry }))).stop);

  const headers = { host: "pool", "content-type": "application/json", "x-echo-model": "yes" };
  const { text } = await send({ port, headers, body: chatBody(1024) });
  if (text !== (kind.startsWith("empty") ? MODEL : TARGET_MODEL)) throw new Error(`"${kind}" does not work: ${text}`);
  return { kind, port, upstreams, usage: server.usage };
}

/** Runs `work` with one rig for each kind of server, and stops them all however it ends. */
export async function withRigs<T>(kinds: ServerKind[], endpoints: number, work: (rigs: Rig[]) => Promise<T>) {
  const stops: (() => unknown)[] = [];
  try {
    const rigs = [];
    for (const kind of kinds) rigs.push(await startRig(kind, endpoints, (stop) => stops.unshift(stop)));
    return await work(rigs);
  } finally {
    for (const stop of stops) await stop();
  }
}
