import { spawn } from "node:child_process";
import { openSync, readdirSync, readFileSync } from "node:fs";
import { get } from "node:https";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { load } from "js-yaml";
import { startApiServer } from "../support/api-server.js";
import { LOGS } from "./programs.js";

const CONTROLLERS = ["deployment", "replicaset", "endpointslice", "garbagecollector", "namespace"];

/** Starts etcd, kube-apiserver and kube-controller-manager, with Gateway API's own CRDs. */
export async function startControlPlane(programs) {
  // Pods call it from namespaces of their own.
  const server = await startApiServer({ args: ["--bind-address=0.0.0.0"] });
  // The `vap` file holds an admission policy for upgrades, and no CRD.
  const documents = readdirSync(programs.crds)
    .filter((file) => file.startsWith("gateway.networking.k8s.io_") && !file.includes("_vap_"))
    .map((file) => load(readFileSync(join(programs.crds, file), "utf8")));
  await server.installCrds(documents);
  startControllerManager(programs, server.kubeconfig());
  const [cert, key] = ["crt", "key"].map((ending) => readFileSync(join(server.folder, `apiserver.${ending}`)));

  return {
    ...server,
    keyPair: { cert, key },

    /** One call as the administrator. It gives `undefined` if the object does not exist. */
    async call(method, path, body?) {
      const headers = { "content-type": method === "PATCH" ? "application/merge-patch+json" : "application/json" };
      const response = await server.request(method, path, body, { headers });
      if (response.status === 404) return undefined;
      if (response.status >= 300) throw new Error(`${method} ${path}: ${response.text}`);
      return response.json();
    },

    /** Calls `onChange(object, isDeleted)` for every object of a collection, and again at each change. */
    watch(collection, onChange) {
      const path = `${collection}?watch=true&resourceVersion=0&timeoutSeconds=86400`;
      const headers = { authorization: `Bearer ${server.adminToken}` };
      get({ host: "127.0.0.1", port: server.port, path, headers, ca: cert }, async (response) => {
        for await (const line of createInterface(response)) {
          const { type, object } = JSON.parse(line);
          if (!object || type === "ERROR") throw new Error(`The watch of ${collection} failed: ${line}`);
          onChange(object, type === "DELETED");
        }
        throw new Error(`The watch of ${collection} has ended.`);
      });
    },
  };
}

function startControllerManager(programs, kubeconfig) {
  const args = [
    `--kubeconfig=${kubeconfig}`,
    `--controllers=${CONTROLLERS}`,
    "--leader-elect=false",
    "--secure-port=0",
  ];
  const log = openSync(join(LOGS, "kube-controller-manager.log"), "w");
  spawn(join(programs.kubernetes, "kube-controller-manager"), args, { stdio: ["ignore", log, log] }).on("exit", () => {
    throw new Error("kube-controller-manager has ended.");
  });
}
