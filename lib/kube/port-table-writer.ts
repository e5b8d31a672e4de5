import { isDeepStrictEqual } from "node:util";
import { qualifiedName } from "../../schemas/resource.js";
import { allocatePorts, readPortTable, writePortTable } from "../../translators/gateway-api/address/port-table.js";
import type { BoundPorts } from "../../translators/gateway-api/gateway/expose.js";
import type { Connection } from "./connection.js";
import type { Write } from "./write-queue.js";

interface LiveConfigMap {
  metadata: { name: string; resourceVersion?: string };
  data?: Record<string, string>;
}

/** A timer cannot wait for much longer than three weeks. */
const LONGEST_WAIT_MS = 3_600_000;

/** Gives a function that lists the write which the port table needs, if any. `onDue` says that a port has rested. */
export function createPortTablePlanner(
  { client, namespaces }: Connection,
  onDue: () => void,
): (demand: BoundPorts | undefined) => Write[] {
  let timer: NodeJS.Timeout | undefined;

  async function write(demand: BoundPorts): Promise<void> {
    const { namespace, name } = demand.configMap;
    if (namespaces.length > 0 && !namespaces.includes(namespace)) {
      throw new Error(`the Gateways' Services belong in ${namespace}, which is not watched; add it to the namespaces`);
    }
    const collection = `/api/v1/namespaces/${namespace}/configmaps`;
    const live = await client.find<LiveConfigMap>(`${collection}/${name}`);
    const data = writePortTable(nextTable(live?.data ?? {}, demand));
    if (isDeepStrictEqual(data, live?.data ?? {})) return;
    // Either call fails if another replica has written since we read, as one may that has just lost the Lease.
    if (live) await client.send({ method: "PUT", path: `${collection}/${name}`, body: { ...live, data } });
    else await client.send({ method: "POST", path: collection, body: { metadata: { name }, data } });
  }

  return (demand) => {
    clearTimeout(timer);
    if (!demand) return [];
    const { configMap, claims, restSeconds } = demand;
    const next = nextTable(configMap.data, demand);
    const rested = [...next.holdings.values()].flatMap(({ freedAt }) =>
      freedAt ? (freedAt + restSeconds) * 1000 : [],
    );
    timer = setTimeout(onDue, Math.min(LONGEST_WAIT_MS, Math.min(...rested) - Date.now())).unref();
    if (isDeepStrictEqual(writePortTable(next), { ...configMap.data })) return [];
    const key = `/ConfigMap/${qualifiedName(configMap)}`;
    return [{ operation: "apply", key, goal: [configMap.data, claims], run: () => write(demand) }];
  };
}

function nextTable(data: Readonly<Record<string, string>>, demand: BoundPorts) {
  return allocatePorts(readPortTable(data, demand.targets), demand, Date.now() / 1000);
}
