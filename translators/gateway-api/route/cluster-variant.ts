import { keepOwners } from "../../emit/owners.js";
import { withClientCertificate } from "../../envoy/client-certificate.js";
import { asMirror } from "../../envoy/mirror-cluster.js";
import { guardSideCalls } from "../../envoy/side-call-guard.js";
import { SIDE_CALLS } from "../../resolve/references.js";
import type { BackendId } from "../../resolve/scope.js";
import type { ResolvedOptions } from "../../sdk/options.js";
import type { Emitted } from "../../sdk/plugin.js";
import type { Certificate } from "../gateway/resolve-certificate.js";

/** A second cluster for a backend, with connections and TLS sessions of its own, for requests that cannot share the first. */
export interface ClusterVariant {
  backend: BackendId;
  /** The name of the backend's own cluster. */
  cluster: string;
  /** The `namespace/name` of the Gateway whose client certificate it presents. Only that Gateway's routes name it. */
  gateway?: string;
  /** Set if it takes the copies of requests. */
  mirror?: { withoutParameters: string[] };
  /** Set if it takes the calls that filters make, as to an auth service. */
  sideCalls?: boolean;
}

/** No Kubernetes name has a `~` or a `_`, so no two variants meet. */
export function variantName({ cluster, gateway, mirror, sideCalls }: ClusterVariant): string {
  const parts = [
    cluster,
    ...(gateway ? [`gateway_${gateway.replace("/", "_")}`] : []),
    ...(mirror ? [["mirror", ...mirror.withoutParameters.map(encodeURIComponent)].join("+")] : []),
    ...(sideCalls ? [SIDE_CALLS] : []),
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
  const { cluster: ownName, mirror, sideCalls } = variant;
  const name = variantName(variant);
  const own = original.clusters.find((cluster) => cluster.name === ownName);
  if (!own) return { clusters: [] };
  const given = { cluster: own, endpoints: original.endpoints?.find(({ clusterName }) => clusterName === ownName) };
  const { cluster, endpoints } = mirror || sideCalls ? guardSideCalls(given, options) : given;
  const certified = certificate ? withClientCertificate(cluster, certificate) : cluster;
  return {
    clusters: [keepOwners(own, { ...(mirror ? asMirror(certified, mirror.withoutParameters) : certified), name })],
    endpoints: endpoints && [keepOwners(own, { ...endpoints, clusterName: name })],
  };
}
