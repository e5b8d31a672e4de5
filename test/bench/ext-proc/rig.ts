import { mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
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

export interface Setup {
  /** Envoy has no ext_proc server unless one is named. */
  server?: ServerKind;
  /** All objects but the Gateway. */
  objects(upstreams): object[];
  options?: object;
}

/** A route from the host that has the target's name. */
export function hostRoute(target, rule = {}, name = target.metadata.name) {
  return route(name, [{ ...rule, backendRefs: [backendRef(target)] }], { hostnames: [name] });
}

/** The hosts `pool`, `ai` and `static` lead to the same servers. The first two also rename the model. */
function llmObjects(upstreams) {
  const [first] = upstreams.servers;
  const pool = serverPool("pool", upstreams.port);
  const targets = [
    pool,
    aiBackend("ai", member({ ...first, token: "bench-token" }, { model: TARGET_MODEL })),
    staticBackend("static", first),
  ];
  return [
    ...targets,
    ...targets.map((target) => hostRoute(target)),
    ...podsOf(pool, upstreams.servers),
    inferenceModel(MODEL, pool, { criticality: "Critical", targetModels: [{ name: TARGET_MODEL }] }),
    inferenceModel(TARGET_MODEL, pool, { criticality: "Critical" }),
  ];
}

/** The time that all threads of a process have run. Linux gives it to the nanosecond only here. */
function cpuMicrosOf(pid: number) {
  const nanosOf = (task: string) => Number.parseInt(readFileSync(`/proc/${pid}/task/${task}/schedstat`, "utf8"), 10);
  return readdirSync(`/proc/${pid}/task`).reduce((sum, task) => sum + nanosOf(task), 0) / 1000;
}

/** Real Envoy with one worker and our config, calling one ext_proc server. */
async function startRig(setup: Setup, endpoints: number, onStop: (stop: () => unknown) => void) {
  const folder = mkdtempSync(join(tmpdir(), "bench-"));
  onStop(() => rmSync(folder, { recursive: true }));
  const upstreams = await startUpstreams(endpoints);
  onStop(upstreams.close);
  const [socket, port] = [join(folder, "processor.sock"), await freePort()];
  const options = { listenAddress: "127.0.0.1", processorAddress: `unix:${socket}`, hostPickers: "all" } as const;
  const objects = [gateway("gateway", [{ port }]), ...setup.objects(upstreams)];
  const translation = translate(objects, { ...options, ...setup.options });
  const server = setup.server && (await startServerProcess(setup.server, socket, translation.processor));
  if (server) onStop(server.stop);
  const envoy = await startEnvoy(toJson(BootstrapSchema, staticBootstrap(translation), { registry }));
  onStop(envoy.stop);
  return { port, upstreams, usage: server?.usage, envoyMicros: () => cpuMicrosOf(envoy.pid) };
}

/** Throws unless a request to the host reaches its server with that model. */
async function checkModel({ port }: Rig, host: string, model: string) {
  const headers = { host, "content-type": "application/json", "x-echo-model": "yes" };
  const { text } = await send({ port, path: "/v1/chat/completions", headers, body: chatBody(1024) });
  if (text !== model) throw new Error(`The host "${host}" does not work: ${text}`);
}

/**
 * Runs `work` with one rig for each setup, and stops them all however it ends. A kind of server stands for that server
 * with the hosts `pool`, `ai` and `static`.
 */
export async function withRigs<T>(
  setups: (ServerKind | Setup)[],
  endpoints: number,
  work: (rigs: Rig[]) => Promise<T>,
) {
  const stops: (() => unknown)[] = [];
  try {
    const rigs = [];
    for (const each of setups) {
      const setup = typeof each === "string" ? { server: each, objects: llmObjects } : each;
      const rig = await startRig(setup, endpoints, (stop) => stops.unshift(stop));
      rigs.push(rig);
      if (typeof each !== "string") continue;
      await checkModel(rig, "pool", each.startsWith("empty") ? MODEL : TARGET_MODEL);
      if (each.includes("processor")) await checkModel(rig, "ai", TARGET_MODEL);
    }
    return await work(rigs);
  } finally {
    for (const stop of stops) await stop();
  }
}
