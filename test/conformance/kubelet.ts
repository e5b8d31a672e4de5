// A stand-in for the scheduler and the kubelet of a cluster with one node.
import { setTimeout as sleep } from "node:timers/promises";
import { eventually } from "../support/eventually.js";
import { send } from "../support/http.js";
import { containerOf } from "./containers.js";
import { spawnOnBridge } from "./network.js";
import { recordLog, startLogServer } from "./pod-logs.js";
import { writeVolumes } from "./volumes.js";

const NODE = "node";

/** Registers the node, runs each Pod that appears, and finishes its deletion. A container that ends fails the run. */
export async function startKubelet(cluster, programs) {
  await cluster.call("POST", "/api/v1/nodes", {
    metadata: { name: NODE },
    status: {
      addresses: [{ type: "InternalIP", address: "127.0.0.1" }],
      daemonEndpoints: { kubeletEndpoint: { Port: await startLogServer(cluster.keyPair) } },
    },
  });

  const deletions = new Map();
  cluster.watch("/api/v1/pods", (pod, isDeleted) => {
    const { uid, deletionTimestamp } = pod.metadata;
    if (!deletions.has(uid)) {
      deletions.set(uid, new AbortController());
      void runPod(cluster, programs, pod, deletions.get(uid).signal);
    }
    if (isDeleted || deletionTimestamp) deletions.get(uid).abort();
  });
}

async function runPod(cluster, programs, pod, deleted) {
  const { namespace, name } = pod.metadata;
  const path = `/api/v1/namespaces/${namespace}/pods/${name}`;
  await cluster.call("POST", `${path}/binding`, { metadata: { name }, target: { name: NODE } });

  // The suite creates Secrets after the Deployments that mount them.
  let volumes;
  while (!volumes && !deleted.aborted) volumes = (await writeVolumes(cluster, pod)) ?? (await sleep(250));

  if (volumes) {
    const podIP = await startContainer(pod, await containerOf(pod, volumes, cluster, programs), deleted);
    const conditions = [{ type: "Ready", status: "True" }];
    await cluster.call("PATCH", `${path}/status`, { status: { phase: "Running", podIP, conditions } });
  }

  if (!deleted.aborted) await new Promise((resolve) => deleted.addEventListener("abort", resolve));
  await cluster.call("DELETE", `${path}?gracePeriodSeconds=0`);
}

/** Resolves with the Pod's address once the container is ready. */
async function startContainer(pod, container, deleted) {
  if (!container) return undefined;
  const { child, address, connected } = spawnOnBridge(container.command, container.env);
  recordLog(pod, child);
  child.on("close", (code, signal) => {
    if (!deleted.aborted) throw new Error(`The Pod ${pod.metadata.name} has ended with ${signal ?? code}.`);
  });
  await connected;
  if (container.probe) {
    const isReady = async () => (await send({ host: address, ...container.probe })).status === 200;
    await eventually(isReady, { timeoutMs: 120_000 });
  }
  if (deleted.aborted) child.kill();
  else deleted.addEventListener("abort", () => child.kill());
  return address;
}
