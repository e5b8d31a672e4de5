import { keepOwners } from "../../emit/owners.js";
import { withoutGuardedHosts } from "../../envoy/address-guard.js";
import { withClientCertificate } from "../../envoy/client-certificate.js";
import { asMirror } from "../../envoy/mirror-cluster.js";
import type { BackendId } from "../../resolve/scope.js";
import type { ResolvedOptions } from "../../sdk/options.js";
import type { Emitted } from "../../sdk/plugin.js";
import type { Certificate } from "../gateway/resolve-certificate.js";

/** A second cluster for a backend, with connections and TLS sessions of its own, for routes that cannot share the first. */
export interface ClusterVariant {
  backend: BackendId;
  /** The name of the backend's own cluster. */
  cluster: string;
  /** The `namespace/name` of the Gateway whose client certificate it presents. Only that Gateway's routes name it. */
  gateway?: string;
  /** Set if it takes the copies of requests. */
  mirror?: { withoutParameters: string[] };
}

/** No Kubernetes name has a `~` or a `_`, so no two variants meet. */
export function variantName({ cluster, gateway, mirror }: ClusterVariant): string {
  const parts = [
    cluster,
    ...(gateway ? [`gateway_${gateway.replace("/", "_")}`] : []),
    ...(mirror ? [["mirror", ...mirror.withoutParameters.map(encodeURIComponent)].join("+")] : []),
  ];
  return parts.join("~");
}

/** `original` is what the backend has emitted, so the variant has its policies too. */
export function emitVariant(
  variant: ClusterVariant,
  original: Emitted,
  certificate: Certificate | undefined,
  options: ResolvedOptions,
): Emitted {
  const { cluster: own, mirror } = variant;
  const name = variantName(variant);
  const clusters = original.clusters.filter((cluster) => cluster.name === own);
  const endpoints = original.endpoints?.filter(({ clusterName }) => clusterName === own);
  return {
    clusters: clusters.map((cluster) => {
      const certified = certificate ? withClientCertificate(cluster, certificate) : cluster;
      return keepOwners(cluster, {
        ...(mirror ? asMirror(certified, mirror.withoutParameters, options) : certified),
        name,
      });
    }),
    endpoints: endpoints?.map((assignment) =>
      keepOwners(assignment, {
        ...(mirror ? withoutGuardedHosts(assignment, options) : assignment),
        clusterName: name,
      }),
    ),
  };
}
