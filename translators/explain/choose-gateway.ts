import { qualifiedName } from "../../schemas/resource.js";
import type { TranslateOptions } from "../incremental/setup.js";
import { listenersFor } from "./choose-listener.js";
import type { Explanation } from "./explanation.js";
import { followRequest } from "./follow-request.js";
import { inspect } from "./inspection.js";
import type { Processor } from "./processor.js";
import type { Request } from "./request.js";

/** Each is translated by itself. */
const MAX_RIVALS = 16;

/**
 * Gateways share one Envoy, as in `translate`, unless their listeners for the URL clash there. They can then only be
 * meant to have an address each, and the one with a route for the request is taken. Throws a RangeError if several have.
 */
export async function explainAmongGateways(
  objects: readonly unknown[],
  request: Request,
  options: TranslateOptions,
  processor: Processor,
): Promise<Explanation> {
  const together = inspect(objects, options);
  const rivals = together.gateways.filter((gateway) => listenersFor(gateway, request).length > 0);
  const names = rivals.map(qualifiedName);
  const clashes = rivals.some((gateway) => listenersFor(gateway, request).some(({ conflict }) => conflict));
  const areApart = options.servicePerGateway || (clashes && together.gateways.length > 1);
  if (!areApart || names.length === 0) return beside(names, await followRequest(together, request, processor));
  if (names.length > MAX_RIVALS) throw unclear(names, "a listener");

  const each: Explanation[] = [];
  for (const name of names)
    each.push(await followRequest(inspect(objects, { ...options, gateways: [name] }), request, processor));
  const routing = each.filter(({ route, status }) => route || status === 200);
  if (routing.length > 1)
    throw unclear(
      routing.flatMap(({ gateway }) => (gateway ? qualifiedName(gateway) : [])),
      "a route",
    );
  const chosen = (routing[0] ?? each.find(({ listener }) => listener) ?? each[0]) as Explanation;
  if (chosen.gateway && !options.servicePerGateway)
    chosen.assumptions.push(
      "each Gateway has an address of its own, since their listeners would conflict in one Envoy",
    );
  return beside(names, chosen);
}

function beside(rivals: readonly string[], explanation: Explanation): Explanation {
  const { gateway, assumptions } = explanation;
  const others = rivals.filter((name) => gateway && name !== qualifiedName(gateway));
  if (others.length > 0)
    assumptions.push(`the request is not for the address of ${others.join(" or ")}, which could also take this URL`);
  return explanation;
}

function unclear(names: readonly string[], what: string): RangeError {
  const cure = "choose one with --gateway, or the option gateways";
  return new RangeError(`the Gateways ${names.join(", ")} each have ${what} for this request; ${cure}`);
}
