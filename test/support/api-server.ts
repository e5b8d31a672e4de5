import { execFile, spawn } from "node:child_process";
import { generateKeyPairSync, randomUUID } from "node:crypto";
import { once } from "node:events";
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { Agent } from "node:https";
import { join } from "node:path";
import { promisify } from "node:util";
import { apiServerBinaries, HOW_TO_GET_THEM } from "./api-server-binaries.js";
import { needPrograms } from "./conda.js";
import { eventually } from "./eventually.js";
import { freePort, send } from "./http.js";
import { temporaryFolder } from "./temporary-folder.js";

const START_TIMEOUT_MS = 120_000;

/** Call this first in `before`, with mocha's `this`. Without the programs it skips the suite, or fails under CI=true. */
export const needApiServer = (context) => needPrograms(context, apiServerBinaries, HOW_TO_GET_THEM);

/** Starts etcd and kube-apiserver on loopback, with RBAC. There is no controller manager and no kubelet. */
export async function startApiServer({ args = [] } = {}) {
  const binaries = apiServerBinaries();
  if (!binaries) throw new Error(HOW_TO_GET_THEM);
  const folder = temporaryFolder();
  const [port, etcdPort, peerPort] = [await freePort(), await freePort(), await freePort()];
  const adminToken = randomUUID();
  const caFile = join(folder, "apiserver.crt");
  const agent = new Agent({ keepAlive: true, maxSockets: 16 });
  const etcd = run(join(binaries, "etcd"), etcdArgs(folder, etcdPort, peerPort));
  const serverArgs = [...apiServerArgs(folder, port, etcdPort, adminToken), ...args];
  let server;
  let ca;

  /** One request, as the administrator unless a token is given. It resolves whatever the status. */
  function request(method, path, body?, { token = adminToken, headers = {} } = {}) {
    ca ??= readFileSync(caFile);
    const all = { authorization: `Bearer ${token}`, ...headers };
    return send({ tls: true, agent, ca, port, method, path, body, headers: all });
  }

  async function start() {
    server = run(join(binaries, "kube-apiserver"), serverArgs);
    const isReady = async () => {
      if (server.ended() || etcd.ended()) return true;
      ca = readFileSync(caFile);
      const paths = ["/readyz", "/api/v1/namespaces/default"];
      return (await Promise.all(paths.map((path) => request("GET", path)))).every(({ status }) => status === 200);
    };
    const ready = await eventually(isReady, { timeoutMs: START_TIMEOUT_MS }).catch(() => false);
    if (ready && !server.ended() && !etcd.ended()) return;
    await stop();
    throw new Error(`The API server did not start:\n${etcd.tail()}\n${server.tail()}`);
  }

  async function stop() {
    agent.destroy();
    await Promise.all([server.kill(), etcd.kill()]);
    rmSync(folder, { recursive: true, force: true });
  }

  /** Writes a kubeconfig for this server, and returns its path. */
  function kubeconfig({ token = adminToken, namespace = "default" } = {}) {
    const file = join(folder, `kubeconfig-${randomUUID()}`);
    const config = {
      apiVersion: "v1",
      kind: "Config",
      "current-context": "test",
      clusters: [{ name: "test", cluster: { server: `https://127.0.0.1:${port}`, "certificate-authority": caFile } }],
      users: [{ name: "test", user: { token } }],
      contexts: [{ name: "test", context: { cluster: "test", user: "test", namespace } }],
    };
    writeFileSync(file, JSON.stringify(config));
    return file;
  }

  /** Runs kubectl as the administrator, and resolves with its stdout. */
  async function kubectl(kubectlArgs, input = "") {
    const common = ["--kubeconfig", kubeconfig(), "--cache-dir", join(folder, "kubectl")];
    const running = promisify(execFile)(join(binaries, "kubectl"), [...common, ...kubectlArgs], { maxBuffer: 2 ** 26 });
    running.child.stdin.on("error", () => {}).end(input);
    return (await running).stdout;
  }

  /** Creates CRDs, and waits until their objects can be listed. */
  async function installCrds(crds) {
    for (const crd of crds) {
      const { status, text } = await request("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", crd);
      if (status !== 201) throw new Error(`The CRD ${crd.metadata.name} was refused: ${text}`);
    }
    for (const { spec } of crds) {
      const path = `/apis/${spec.group}/${spec.versions.find(({ served }) => served).name}/${spec.names.plural}`;
      await eventually(async () => (await request("GET", path)).status === 200, { timeoutMs: START_TIMEOUT_MS });
    }
  }

  await start();
  return {
    port,
    folder,
    adminToken,
    request,
    kubeconfig,
    kubectl,
    installCrds,
    stop,
    /** Kills the API server, awaits `whileDown`, and starts it again on the same port with the same data. */
    async restart(whileDown = async () => {}) {
      await server.kill();
      await whileDown().finally(start);
    },
  };
}

function etcdArgs(folder, port, peerPort) {
  const [url, peerUrl] = [port, peerPort].map((each) => `http://127.0.0.1:${each}`);
  return [
    `--data-dir=${join(folder, "etcd")}`,
    `--listen-client-urls=${url}`,
    `--advertise-client-urls=${url}`,
    `--listen-peer-urls=${peerUrl}`,
    `--initial-advertise-peer-urls=${peerUrl}`,
    `--initial-cluster=default=${peerUrl}`,
    "--unsafe-no-fsync",
  ];
}

function apiServerArgs(folder, port, etcdPort, adminToken) {
  const [keyFile, tokenFile] = [join(folder, "accounts.key"), join(folder, "tokens.csv")];
  const { privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  writeFileSync(keyFile, privateKey.export({ type: "sec1", format: "pem" }));
  writeFileSync(tokenFile, `${adminToken},admin,admin,system:masters\n`);
  return [
    `--etcd-servers=http://127.0.0.1:${etcdPort}`,
    `--cert-dir=${folder}`,
    `--secure-port=${port}`,
    "--bind-address=127.0.0.1",
    "--advertise-address=127.0.0.1",
    "--endpoint-reconciler-type=none",
    "--service-cluster-ip-range=10.96.0.0/16",
    "--authorization-mode=RBAC",
    `--token-auth-file=${tokenFile}`,
    "--service-account-issuer=https://kubernetes.default.svc",
    `--service-account-key-file=${keyFile}`,
    `--service-account-signing-key-file=${keyFile}`,
    // Nothing here would create the default ServiceAccount that every Pod needs.
    "--disable-admission-plugins=ServiceAccount",
    "--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
  ];
}

function run(binary, args) {
  const child = spawn(binary, args, { stdio: ["ignore", "ignore", "pipe"] });
  const kill = () => child.kill("SIGKILL");
  process.once("exit", kill);
  let log = "";
  child.stderr.on("data", (chunk) => {
    log = (log + chunk).slice(-4000);
  });
  const closed = once(child, "close").finally(() => process.off("exit", kill));
  return {
    ended: () => child.exitCode !== null || child.signalCode !== null,
    tail: () => log,
    async kill() {
      kill();
      await closed;
    },
  };
}
