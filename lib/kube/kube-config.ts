import { KubeConfig } from "@kubernetes/client-node";
import { codeOf, UserError } from "../errors.js";
import { causeOf } from "./client.js";

const CURE = "set KUBECONFIG to a file that kubectl can use, or run in a Pod with a ServiceAccount token";

/** `KUBECONFIG`, else `~/.kube/config`, else the Pod's ServiceAccount. Throws a UserError if none names a cluster. */
export function loadKubeConfig(): KubeConfig {
  const config = new KubeConfig();
  try {
    config.loadFromDefault();
  } catch (error) {
    // A YAML error quotes the lines around it, which may hold a token.
    const cause = codeOf(error) ? causeOf(error) : "it is not a valid kubeconfig";
    throw new UserError(`cannot read ${process.env.KUBECONFIG || "~/.kube/config"} (${cause}); ${CURE}`);
  }
  const cluster = config.getCurrentCluster();
  if (!cluster)
    throw new UserError("the kubeconfig has no current context; choose one with kubectl config use-context");
  // What client-node makes up when it finds nothing.
  if (config.getCurrentContext() === "loaded-context") throw new UserError(`there is no kubeconfig; ${CURE}`);
  return config;
}

/** The namespace of the current context, which in a Pod is the Pod's own. */
export function currentNamespace(config: KubeConfig): string {
  return config.getContextObject(config.getCurrentContext())?.namespace?.trim() || "default";
}
