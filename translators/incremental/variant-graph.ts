import { computed, type ReadonlySignal } from "@preact/signals-core";
import { type ClusterVariant, emitVariant } from "../gateway-api/route/cluster-variant.js";
import type { Emitted } from "../sdk/plugin.js";
import type { BackendGraph } from "./backend-graph.js";
import type { GatewayGraph } from "./gateway-graph.js";
import { stable } from "./signals.js";

/** The clusters that are needed beside the backends' own. Each is made again when its backend or certificate changes. */
export function variantClusters(
  variants: ReadonlySignal<readonly ClusterVariant[]>,
  backends: BackendGraph,
  gateways?: GatewayGraph,
): ReadonlySignal<Emitted[]> {
  const nodes = computed(() =>
    variants.value.map((variant) => {
      const { backend, gateway } = variant;
      const certificate = stable(() => (gateway ? gateways?.clientCertificateOf(gateway) : undefined));
      return computed(() => {
        const original = backends.find(backend)?.output.value.emitted;
        return original && emitVariant(variant, original, certificate.value, backends.store.options);
      });
    }),
  );
  return computed(() => nodes.value.flatMap(({ value }) => value ?? []));
}
