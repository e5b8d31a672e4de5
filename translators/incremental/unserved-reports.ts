import { qualifiedName } from "../../schemas/resource.js";
import { UNSERVED_KINDS, unservedWarnings } from "../gateway-api/unserved-kinds.js";
import { kindName } from "../sdk/objects.js";
import type { BackendGraph } from "./backend-graph.js";
import type { GatewayGraph } from "./gateway-graph.js";
import { type Report, report } from "./report.js";

/** The warnings for the kinds that attach to a Gateway and that no plugin takes, by `kindName`. They get no status. */
export function unservedReports(
  { store, plugins }: BackendGraph,
  gateways: GatewayGraph,
): Record<string, () => Report[]> {
  const isOurs = (id: { namespace: string; name: string }) => gateways.find(qualifiedName(id)) !== undefined;
  const kinds = UNSERVED_KINDS.filter((kind) => !plugins.has(kindName(kind)));
  return Object.fromEntries(
    kinds.map((kind) => [
      kindName(kind),
      () =>
        store
          .slots(kind)
          .flatMap(({ value: entry }) =>
            entry.object ? report(entry, unservedWarnings(entry.object, isOurs), undefined) : [],
          ),
    ]),
  );
}
