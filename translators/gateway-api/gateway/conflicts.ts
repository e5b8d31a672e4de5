import type { Problem } from "../../../schemas/diagnostic.js";
import { Code } from "../../sdk/codes.js";
import { groupBy } from "../../sdk/collections.js";
import type { ResolvedOptions } from "../../sdk/options.js";
import { ANY_HOST, covers } from "./hostname.js";
import { type GatewayListener, isServing } from "./resolve-listener.js";

/** The oldest first. */
type Gateways = readonly { listeners: GatewayListener[] }[];

/** An older Gateway keeps what it holds. Within one Gateway, Gateway API lets neither side of a clash win. */
export function markConflicts(gateways: Gateways, options: ResolvedOptions): void {
  const holders = new Map<number, GatewayListener[]>();
  for (const { listeners } of gateways) {
    if (options.servicePerGateway) holders.clear();
    const candidates = listeners.filter(({ refusal }) => !refusal);
    for (const [port, siblings] of groupBy(candidates, ({ boundPort }) => [boundPort])) {
      const older = holders.get(port) ?? [];
      for (const listener of siblings) {
        const rival = [...older, ...siblings].find((other) => clashes(listener, other));
        if (rival) markConflict(listener, rival, older.includes(rival) ? wayApart(options) : "");
      }
      holders.set(port, [...older, ...siblings.filter(({ conflict }) => !conflict)]);
    }
  }
}

function clashes(a: GatewayListener, b: GatewayListener): boolean {
  return a !== b && (a.protocol !== b.protocol || a.hostname === b.hostname);
}

/** How to serve two Gateways that each mean to have an address of their own. */
function wayApart({ matchGatewayClass }: ResolvedOptions): string {
  return matchGatewayClass
    ? ", or have the operator set --service-per-gateway"
    : ", or choose one of the Gateways with --gateway";
}

function markConflict(listener: GatewayListener, rival: GatewayListener, furtherCure: string): void {
  const isProtocol = listener.protocol !== rival.protocol;
  const hosts = rival.hostname === ANY_HOST ? "every hostname" : rival.hostname;
  const message = isProtocol
    ? `the listener ${rival.id} speaks ${rival.protocol} on port ${rival.boundPort}; use another port${furtherCure}`
    : `the listener ${rival.id} serves ${hosts} on port ${rival.boundPort}; use another port or hostname${furtherCure}`;
  const problem: Problem = { severity: "error", code: Code.ListenerConflict, field: listener.field, message };
  listener.problems.push(problem);
  listener.conflict = { reason: isProtocol ? "ProtocolConflict" : "HostnameConflict", problems: [problem] };
}

/** Gateway API wants it known that a client may reuse one HTTPS listener's connection for another's hosts. */
export function markOverlaps(gateways: Gateways): void {
  for (const { listeners } of gateways) {
    const secure = listeners.filter((listener) => listener.protocol === "HTTPS" && isServing(listener));
    for (const listener of secure) {
      const other = secure.find((candidate) => overlaps(listener, candidate));
      if (!other) continue;
      const message = `overlaps with that of the listener ${other.name}; a request on the other's connection gets 421`;
      listener.overlap = {
        reason: "OverlappingHostnames",
        problems: [{ field: `${listener.field}.hostname`, message }],
      };
    }
  }
}

function overlaps(a: GatewayListener, b: GatewayListener): boolean {
  return a !== b && a.boundPort === b.boundPort && (covers(a.hostname, b.hostname) || covers(b.hostname, a.hostname));
}
