// The first process of the namespace: makes a cluster, installs the shipped manifests, and runs the suite.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { fileURLToPath } from "node:url";
import { eventually } from "../support/eventually.js";
import { startControlPlane } from "./control-plane.js";
import { startKubelet } from "./kubelet.js";
import { STATIC_ADDRESS, startLoadBalancer, UNUSABLE_ADDRESS } from "./load-balancer.js";
import { createNetwork } from "./network.js";

const OVERLAY = fileURLToPath(new URL("overlay", import.meta.url));
const GATEWAY_CLASS = "envoy-backends";

if (process.pid !== 1)
  throw new Error("This changes the network that it runs in. Start it with `npm run conformance`.");
process.stdin.on("close", () => process.exit(1)).resume();

const programs = JSON.parse(process.env.PROGRAMS);
const names = process.argv.slice(2);

console.error("Starting the cluster");
await createNetwork();
const cluster = await startControlPlane(programs);
await startKubelet(cluster, programs);
startLoadBalancer(cluster);

console.error("Starting the gateway");
await cluster.kubectl(["apply", "--kustomize", OVERLAY]);
await cluster.kubectl(["rollout", "status", "--namespace=envoy-backends", "deployment/envoy-backends", "--timeout=3m"]);
// The suite reads the features once, without waiting for them.
await eventually(
  async () => {
    const { status } = await cluster.call("GET", `/apis/gateway.networking.k8s.io/v1/gatewayclasses/${GATEWAY_CLASS}`);
    if (!status.supportedFeatures) throw new Error("The GatewayClass has no status.supportedFeatures.");
  },
  { timeoutMs: 60_000 },
);

const args = [
  "-test.v",
  // The suite's own --run-test would make it ignore the features of the GatewayClass.
  ...(names.length > 0 ? [`-test.run=TestConformance/^(${names.join("|")})$`] : []),
  "--conformance-profiles=GATEWAY-HTTP",
  `--gateway-class=${GATEWAY_CLASS}`,
  `--usable-address=${STATIC_ADDRESS}`,
  `--unusable-address=${UNUSABLE_ADDRESS}`,
  "--cleanup-base-resources=false",
];
const suite = spawn(programs.suite, args, {
  env: { KUBECONFIG: cluster.kubeconfig() },
  stdio: ["ignore", "inherit", "inherit"],
});
const [code] = await once(suite, "exit");
process.exit(code ?? 1);
