import { qualifiedName } from "../../schemas/resource.js";
import type { GatewayModel } from "../gateway-api/gateway/resolve-gateways.js";
import type { TranslateOptions } from "../incremental/setup.js";
import { listenersFor } from "./choose-listener.js";
import type { Explanation } from "./explanation.js";
import { followRequest } from "./follow-request.js";
import { type Inspection, inspect } from "./inspection.js";
import type { Processor } from "./processor.js";
import type { Request } from "./request.js";

/** Each may have to be translated by itself. */
const MAX_RIVALS = 16;

interface Input {
  objects: readonly unknown[];
  options: TranslateOptions;
  /** The objects as one Envoy would serve them. */
  together: Inspection;
}

/**
 * Gateways share one Envoy, as in `translate`, unless their listeners for the URL clash there. They can then only be
 * meant to have an address each, and the first that has a route for the request is taken.
 */
export async function explainAmongGateways(
  { objects, options, together }: Input,
  request: Request,
  processor: Processor,
): Promise<Explanation> {
  const hasLost = (gateway: GatewayModel) => listenersFor(gateway, request).some(({ conflict }) => conflict);
  const rivals = together.gateways.filter((gateway) => listenersFor(gateway, request).length > 0);
  // A Gateway that would keep its listener in one Envoy goes first, so that the answer agrees with `serve` if it can.
  const names = rivals.toSorted((a, b) => Number(hasLost(a)) - Number(hasLost(b))).map(qualifiedName);
  const areApart = options.servicePerGateway || (rivals.some(hasLost) && together.gateways.length > 1);
  if (!areApart || names.length === 0) return beside(names, await followRequest(together, request, processor));
  if (names.length > MAX_RIVALS) {
    const cure = "choose one with --gateway, or the option gateways";
    throw new RangeError(`more than ${MAX_RIVALS} Gateways have a listener for this URL; ${cure}`);
  }

  const unrouted: Explanation[] = [];
  for (const name of names) {
    const explanation = await followRequest(inspect(objects, { ...options, gateways: [name] }), request, processor);
    if (explanation.gateway && !options.servicePerGateway)
      explanation.assumptions.push("each Gateway has its own address, since their listeners would clash in one Envoy");
    if (explanation.route || explanation.status === 200) return beside(names, explanation);
    unrouted.push(explanation);
  }
  const nearest = unrouted.reduce((best, next) => (!best.listener && next.listener ? next : best));
  return beside(names, nearest);
}

function beside(rivals: readonly string[], explanation: Explanation): Explanation {
  const { gateway, assumptions } = explanation;
  const others = rivals.filter((name) => gateway && name !== qualifiedName(gateway));
  if (others.length > 0)
    assumptions.push(`the request is not sent to the Gateway ${others.join(" or ")}, which also listens for this URL`);
  return explanation;
}
