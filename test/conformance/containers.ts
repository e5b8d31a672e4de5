// What runs in place of each image.
import { readFileSync, writeFileSync } from "node:fs";
import { COMMAND } from "../support/command.js";
import { API_SERVER_ADDRESS } from "./network.js";

/** The command, environment and readiness probe of a Pod's one process, or `undefined` if nothing is to run. */
export async function containerOf(pod, volumes, cluster, programs) {
  // In the gateway's Pod this is `serve`.
  const [container] = [...(pod.spec.initContainers ?? []), ...pod.spec.containers];
  const { args, env } = localize(container, pod, volumes);
  switch (container.image.replace(/:[^:]*$/, "")) {
    case "registry.k8s.io/gateway-api/echo-basic":
      return { command: [programs.echo, ...args], env };
    case "envoy-backends": {
      const { path, port } = container.readinessProbe.httpGet;
      return {
        // `--envoy` takes the place of the Pod's other container.
        command: [process.execPath, COMMAND, ...args, "--envoy"],
        env: { ...env, ENVOY_BIN: programs.envoy, KUBECONFIG: await kubeconfigOf(pod, cluster) },
        probe: { path, port: container.ports.find(({ name }) => name === port).containerPort },
      };
    }
    // It forwards to public resolvers, and only the tests of UDPRoute call it.
    case "registry.k8s.io/coredns/coredns":
      return undefined;
    default:
      throw new Error(`Nothing stands in for the image ${container.image}.`);
  }
}

/** A container's arguments and variables, with the downward API filled in and each mount's path made its folder's. */
function localize({ args = [], env = [], volumeMounts = [] }, { metadata }, volumes) {
  const fields = { "metadata.name": metadata.name, "metadata.namespace": metadata.namespace };
  const mount = (text) =>
    volumeMounts.reduce((all, { name, mountPath }) => all.replace(mountPath, volumes[name]), text);
  const variables = Object.fromEntries(
    env.map(({ name, value = "", valueFrom }) => [
      name,
      valueFrom ? fields[valueFrom.fieldRef.fieldPath] : mount(value),
    ]),
  );
  return { args: args.map((arg) => mount(arg).replace(/\$\((\w+)\)/g, (_, name) => variables[name])), env: variables };
}

/** A kubeconfig with a token of the Pod's ServiceAccount, and so with only the rights that the manifests grant. */
async function kubeconfigOf({ metadata: { namespace }, spec }, cluster) {
  const path = `/api/v1/namespaces/${namespace}/serviceaccounts/${spec.serviceAccountName}/token`;
  const { status } = await cluster.call("POST", path, { spec: { expirationSeconds: 86_400 } });
  const file = cluster.kubeconfig({ token: status.token, namespace });
  writeFileSync(file, readFileSync(file, "utf8").replace("127.0.0.1", API_SERVER_ADDRESS));
  return file;
}
