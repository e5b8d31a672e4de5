import { isError } from "../../schemas/diagnostic.js";
import { qualifiedName } from "../../schemas/resource.js";
import { ANY_HOST, covers } from "../gateway-api/gateway/hostname.js";
import { routeTableName } from "../gateway-api/gateway/ports.js";
import type { GatewayModel } from "../gateway-api/gateway/resolve-gateways.js";
import { type GatewayListener, isServing } from "../gateway-api/gateway/resolve-listener.js";
import { describeProblem, type Inspection, refusedGateways } from "./inspection.js";
import { mostSpecific } from "./match-route.js";
import { hostnameOf, type Request } from "./request.js";

const MAX_LISTED = 10;

/** Where a connection arrives. Without TLS, a host that no listener serves still gets an answer from the port's table. */
export interface Arrival {
  tableName: string;
  listener?: GatewayListener;
}

export function arrivalOf({ graphs }: Inspection, request: Request): Arrival | undefined {
  const port = graphs.gateways.ports.value.find(({ listeners }) => listeners.some((one) => isOnPort(one, request)));
  if (!port) return undefined;
  const listener = mostSpecific(port.listeners, nameThatChooses(request), ({ hostname }) => [hostname]);
  if (!port.isTls) return { tableName: routeTableName(port.port), listener };
  return listener && { tableName: routeTableName(port.port, listener), listener };
}

/** The listeners of a Gateway that are meant for the request, whether or not they serve. */
export function listenersFor({ listeners }: GatewayModel, request: Request): GatewayListener[] {
  return listeners.filter((one) => isOnPort(one, request) && covers(one.hostname, nameThatChooses(request)));
}

/** Why no listener takes the request. */
export function whyNoListener(inspection: Inspection, request: Request): string {
  const [broken] = inspection.gateways.flatMap((gateway) => listenersFor(gateway, request));
  const problem = (broken?.refusal ?? broken?.conflict ?? broken?.unresolved)?.problems[0];
  if (broken && problem) return `the listener ${broken.id} is not served: ${describeProblem(problem)}`;
  const serving = inspection.gateways.flatMap(({ listeners }) => listeners.filter(isServing));
  const origins = new Set(
    serving.map(({ protocol, hostname, port }) => `${protocol.toLowerCase()}://${hostname}:${port}`),
  );
  const listed = [...origins].slice(0, MAX_LISTED).join(", ") + (origins.size > MAX_LISTED ? " and more" : "");
  const [refused] = refusedGateways(inspection);
  const fault = refused?.problems.find(isError);
  const name = nameThatChooses(request);
  return [
    `no listener takes ${request.protocol} on port ${request.port} ${name === ANY_HOST ? "with no server name" : `for ${name}`}`,
    origins.size > 0 ? `the listeners take ${listed}` : "the input has no Gateway that serves",
    ...(refused && fault ? [`the Gateway ${qualifiedName(refused.id)} is refused: ${describeProblem(fault)}`] : []),
  ].join("; ");
}

function isOnPort({ protocol, port }: GatewayListener, request: Request): boolean {
  return protocol === request.protocol && port === request.port;
}

function nameThatChooses(request: Request): string {
  return request.protocol === "HTTPS" ? (request.serverName ?? ANY_HOST) : hostnameOf(request);
}
