import { Kinds } from "../../schemas/kinds.js";
import { gatewayOf } from "../../translators/gateway-api/address/gateway-service.js";
import type { ServiceJudge } from "./applier.js";
import type { RawObject } from "./cached-object.js";
import type { Connection } from "./connection.js";
import { collectionPath } from "./discovery.js";
import type { StandingOf } from "./gateway-standing.js";

/**
 * A deleted Service takes its address with it for good. So a Gateway's Service outlasts a mistake in the Gateway and a
 * missing GatewayClass. It goes with the Gateway, when another controller takes that, or when Gateways share a Service.
 */
export function judgeServices(
  { client, discovery }: Connection,
  standingOf: StandingOf,
  hasOwnServices: boolean,
): ServiceJudge {
  return {
    isObsolete(service) {
      const gateway = gatewayOf(service);
      const standing = gateway && standingOf(gateway);
      return standing === "gone" || standing === "other" || (standing === "ours" && !hasOwnServices);
    },
    // The watch of Gateways may be behind that of Services, which can show what an earlier leader has just made.
    async confirm(service) {
      const gateway = gatewayOf(service);
      const [served] = discovery.versionsOf(Kinds.Gateway.group, Kinds.Gateway.kind);
      if (!gateway || !served || standingOf(gateway) !== "gone") return true;
      const { items } = await client.send<{ items: RawObject[] }>({
        path: collectionPath(served, gateway.namespace),
        query: { fieldSelector: `metadata.name=${gateway.name}` },
      });
      return items.every(({ metadata }) => metadata.uid !== gateway.uid);
    },
  };
}
