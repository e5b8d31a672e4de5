import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { apiServerBinaries } from "../support/api-server-binaries.js";
import { envoyBinary } from "../support/envoy-binary.js";

const MODULE = fileURLToPath(new URL("suite", import.meta.url));
const OUTPUT = fileURLToPath(new URL("../../.cache/conformance", import.meta.url));

/** The last run's logs: one file for each Pod, and one for kube-controller-manager. */
export const LOGS = join(OUTPUT, "logs");

/** Builds or installs all that a run needs, and gives the paths. Inside the namespace nothing can be downloaded. */
export function buildPrograms() {
  const kubernetes = apiServerBinaries();
  if (!kubernetes || !existsSync(join(kubernetes, "kube-controller-manager"))) {
    console.error(
      "The conformance suite needs etcd, kube-apiserver, kube-controller-manager and kubectl. Set KUBEBUILDER_ASSETS " +
        "to a folder that holds all four, or unset it and install micromamba, mamba or conda.",
    );
    process.exit(2);
  }

  console.error("Building the suite and its echo server into .cache/conformance. The first build takes minutes.");
  const [suite, echo] = [join(OUTPUT, "suite"), join(OUTPUT, "echo-basic")];
  go("test", "-c", "-o", suite);
  go("build", "-o", echo, "sigs.k8s.io/gateway-api/conformance/echo-basic");
  const gatewayApi = go("list", "-m", "-f", "{{.Dir}}", "sigs.k8s.io/gateway-api").trim();
  // Retries are only in the experimental channel.
  return { kubernetes, envoy: envoyBinary(), suite, echo, crds: join(gatewayApi, "config/crd/experimental") };
}

function go(...args) {
  return execFileSync("go", args, { cwd: MODULE, encoding: "utf8", stdio: ["ignore", "pipe", "inherit"] });
}
