import { textAt } from "../../schemas/admission/json.js";
import { Kinds } from "../../schemas/kinds.js";
import type { Resource } from "../../schemas/resource.js";
import type { ObjectStatus } from "../../translators/translation.js";
import { keyOf } from "./cached-object.js";
import type { Connection } from "./connection.js";
import { GATEWAY } from "./ownership.js";
import { findEntry, type Reflector } from "./reflector.js";

/**
 * Who answers for a Gateway.
 * - `ours`: this controller.
 * - `sibling`: perhaps one of our name that serves other Gateways or namespaces. What it has written is left alone.
 * - `other`: a controller of another name.
 * - `unknown`: its GatewayClass does not exist, or it is out of sight of a host that serves no class.
 * - `gone`: nobody.
 */
export type Standing = "ours" | "sibling" | "other" | "unknown" | "gone";

/** Judges by the watches and by the statuses of a translation. With a uid, a namesake of the Gateway does not count. */
export type StandingOf = (gateway: { namespace: string; name: string; uid?: string }) => Standing;

export function gatewayStandings(
  { namespaces }: Pick<Connection, "namespaces">,
  reflectors: readonly Reflector[],
  statuses: readonly ObjectStatus[],
): StandingOf {
  const find = (key: string) => findEntry(reflectors, key)?.object;
  const classOf = (gateway: Resource | undefined) => textAt(gateway, "spec", "gatewayClassName");
  const ours = new Set(statuses.filter(({ kind }) => kind === GATEWAY.kind).map(keyOf));
  const ourClasses = new Set([
    ...statuses.flatMap(({ kind, name }) => (kind === Kinds.GatewayClass.kind ? name : [])),
    ...Array.from(ours, (key) => classOf(find(key))),
  ]);

  return ({ namespace, name, uid }) => {
    const key = keyOf({ ...GATEWAY, namespace, name });
    const gateway = find(key);
    const isWatched = namespaces.length === 0 || namespaces.includes(namespace);
    // A host with listeners of its own has no class here, and may well name a Gateway that it does not watch.
    if (!isWatched) return ourClasses.size > 0 ? "sibling" : "unknown";
    if (!gateway || (uid !== undefined && uid !== gateway.metadata.uid)) return "gone";
    if (ours.has(key)) return "ours";
    if (ourClasses.has(classOf(gateway))) return "sibling";
    const classKey = keyOf({ ...GATEWAY, kind: Kinds.GatewayClass.kind, namespace: "", name: classOf(gateway) });
    return find(classKey) ? "other" : "unknown";
  };
}
