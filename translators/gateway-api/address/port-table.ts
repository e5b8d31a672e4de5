// Which of Envoy's ports belongs to which Gateway. The table is one ConfigMap that only ever changes by compare and
// swap, and it is keyed by port: so no port has two holders, whoever writes it and however old the writer's view is.
import { groupBy } from "../../sdk/collections.js";
import { isPort } from "../../sdk/hosts/address.js";

/** One port of one Gateway's listeners. */
export interface PortClaim {
  /** The Gateway's namespace. */
  namespace: string;
  /** The name of the Gateway's Service, which no other Gateway ever has. */
  service: string;
  port: number;
}

export interface Holding extends PortClaim {
  /** When it was first found unused, in seconds since 1970. It stays its holder's until it has rested. */
  freedAt?: number;
}

export interface PortTable {
  /** By bound port. */
  holdings: ReadonlyMap<number, Holding>;
  /** The port that was given last. The search goes on from it, so a freed port is the last to be given again. */
  last: number;
}

export interface PortLimits {
  portRange: { first: number; last: number };
  portsPerNamespace: number;
  restSeconds: number;
}

/** What the table has to provide for. */
export interface PortDemand extends PortLimits {
  /** In the order in which to serve them. */
  claims: readonly PortClaim[];
  /** By bound port, where the Services in the cluster send traffic. */
  targets: readonly (readonly [number, PortClaim])[];
}

/**
 * Reads the ConfigMap's data. A port that its holder's Service points at is in use whatever the data says, so neither
 * a lost ConfigMap nor a writer that has yet to see the Gateway disturbs its traffic.
 */
export function readPortTable(data: Readonly<Record<string, string>>, targets: PortDemand["targets"]): PortTable {
  const holdings = new Map<number, Holding>();
  for (const [key, text] of Object.entries(data)) {
    const [, namespace, service, port, freedAt] = /^(\S+) (\S+) (\d+)(?: freed (\d+))?$/.exec(text) ?? [];
    if (!namespace || !service || !isPort(Number(key))) continue;
    holdings.set(Number(key), { namespace, service, port: Number(port), ...(freedAt && { freedAt: Number(freedAt) }) });
  }
  for (const [bound, claim] of targets) {
    if (claimKey(holdings.get(bound) ?? claim) === claimKey(claim)) holdings.set(bound, claim);
  }
  return { holdings, last: isPort(Number(data.last)) ? Number(data.last) : Math.max(0, ...holdings.keys()) };
}

export function writePortTable({ holdings, last }: PortTable): Record<string, string> {
  const entries = Array.from(holdings, ([bound, { namespace, service, port, freedAt }]) => [
    bound,
    `${namespace} ${service} ${port}${freedAt === undefined ? "" : ` freed ${freedAt}`}`,
  ]);
  return { ...Object.fromEntries(entries), ...(last > 0 && { last: `${last}` }) };
}

/**
 * Finds a claim's bound port. One that is resting must not be used until the table has given it back: its rest may be
 * about to end, and a writer that has yet to see the claim would then give it away.
 */
export function indexHoldings({
  holdings,
}: PortTable): (claim: PortClaim) => { bound: number; isResting: boolean } | undefined {
  const all = Array.from(holdings, ([bound, holding]) => ({
    bound,
    isResting: holding.freedAt !== undefined,
    holding,
  }));
  const byClaim = groupBy(
    all.sort((a, b) => a.bound - b.bound),
    ({ holding }) => [claimKey(holding)],
  );
  return (claim) => byClaim.get(claimKey(claim))?.[0];
}

/** Counts the ports that are held or resting, and says which limit keeps a namespace from a further one. */
export function createPortCount({ holdings }: PortTable, { portRange, portsPerNamespace }: PortLimits) {
  const byNamespace = new Map<string, number>();
  let free = portRange.last - portRange.first + 1;
  function add(bound: number, { namespace }: PortClaim): void {
    byNamespace.set(namespace, (byNamespace.get(namespace) ?? 0) + 1);
    if (bound >= portRange.first && bound <= portRange.last) free--;
  }
  for (const [bound, holding] of holdings) add(bound, holding);
  return {
    add,
    limitOn(namespace: string): "namespace" | "range" | undefined {
      if ((byNamespace.get(namespace) ?? 0) >= portsPerNamespace) return "namespace";
      return free === 0 ? "range" : undefined;
    },
  };
}

/** The next table: unused ports begin to rest, rested ones leave, and each new claim gets a port while there is one. */
export function allocatePorts(table: PortTable, demand: PortDemand, nowSeconds: number): PortTable {
  const { claims, targets, portRange, restSeconds } = demand;
  const holdingOf = indexHoldings(table);
  const inUse = new Set([...claims.map((claim) => holdingOf(claim)?.bound), ...targets.map(([bound]) => bound)]);
  const holdings = new Map<number, Holding>();
  for (const [bound, { freedAt = Math.ceil(nowSeconds), ...claim }] of table.holdings) {
    if (inUse.has(bound)) holdings.set(bound, claim);
    else if (nowSeconds < freedAt + restSeconds) holdings.set(bound, { ...claim, freedAt });
  }
  let { last } = table;
  const count = createPortCount({ holdings, last }, demand);
  for (const claim of claims) {
    if (holdingOf(claim) || count.limitOn(claim.namespace)) continue;
    do last = last >= portRange.first && last < portRange.last ? last + 1 : portRange.first;
    while (holdings.has(last));
    holdings.set(last, claim);
    count.add(last, claim);
  }
  return { holdings, last };
}

function claimKey({ service, port }: PortClaim): string {
  return `${service} ${port}`;
}
