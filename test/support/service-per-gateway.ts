import { fileURLToPath } from "node:url";
import { loadAll } from "js-yaml";
import { freePort } from "./http.js";

export const OVERLAY = fileURLToPath(new URL("../../fixtures/service-per-gateway", import.meta.url));

let rendered;

/**
 * The shipped overlay, with a new namespace as the home of its Lease, its port table and the Gateways' Services.
 * `args` is what it adds to the arguments of `serve`.
 */
export async function installOverlay(cluster) {
  const home = await cluster.namespace("home");
  rendered ??= cluster.kubectl(["kustomize", OVERLAY]);
  const objects = loadAll(await rendered);
  const rights = objects.filter(({ kind }) => kind === "Role" || kind === "RoleBinding");
  await home.apply(...rights.map((each) => ({ ...each, metadata: { name: each.metadata.name } })));
  const { template } = objects.find(({ kind }) => kind === "Deployment").spec;
  const [{ args }] = template.spec.initContainers;
  return {
    home,
    objects,
    podLabels: template.metadata.labels,
    args: [...args.slice(args.indexOf("--service-per-gateway")), `--lease=${home.name}/envoy-backends`],
    /** The Service that was made for a Gateway of a namespace, if there is one. */
    async serviceOf(space, name) {
      const services = await home.list("v1", "Service");
      const isIts = ({ metadata }) =>
        metadata.annotations?.["envoy-backends.dev/gateway"]?.startsWith(`${space.name}/${name}/`);
      return services.filter(isIts).map((service) => ({ apiVersion: "v1", kind: "Service", ...service }))[0];
    },
  };
}

export async function freePortRange(count) {
  const range = { first: 0, last: 0 };
  do {
    const port = await freePort();
    Object.assign(range, { first: port === range.last + 1 ? range.first : port, last: port });
  } while (range.last - range.first + 1 < count);
  return range;
}
