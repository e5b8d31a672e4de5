// Where a route competes with others: under each of its hostnames, on each listener that takes it.
import type { HTTPRoute } from "../../../schemas/kinds.js";
import { qualifiedName } from "../../../schemas/resource.js";
import type { Scope } from "../../resolve/scope.js";
import { groupBy } from "../../sdk/collections.js";
import { createProblemLog } from "../../sdk/reporter.js";
import { ANY_HOST, coveringHostnames, covers } from "../gateway/hostname.js";
import type { GatewayListener } from "../gateway/resolve-listener.js";
import { attach, type FindGateway, type ParentRef } from "../route/attach.js";
import { parentOwner } from "./owners.js";
import { type GatewayRef, gatewayRefsOf } from "./route-references.js";
import { hasVariable } from "./variables.js";

/** One hostname of a route, on one listener. */
export interface Arena {
  /** Names the listener to a reader, and is equal only for the same listener. */
  listener: string;
  hostname: string;
  /** Set on a Gateway of ours. Where the owner is not known, nothing is claimed that implementations differ in. */
  isOurs: boolean;
  /** The narrower hostnames that cover all that the listener serves. Their routes come first for every request. */
  outrankedBy: string[];
  /** The name of a more specific listener of the port, if that gets all requests for the hostname. */
  takenBy?: string;
}

/** The arenas of a route, and whether it is certain to have no other. */
export interface Reach {
  arenas: Arena[];
  isComplete: boolean;
}

/** Gateway API allows a Gateway no more. */
const MAX_LISTENERS = 64;

/** Finds the reach of any of some routes. Of a Gateway that is not found, their parentRefs name the listeners. */
export function reachAmong(
  routes: readonly HTTPRoute[],
  findGateway: FindGateway,
  scope: Scope,
): (route: HTTPRoute) => Reach {
  const absent = routes.flatMap(gatewayRefsOf).filter((ref) => !findGateway(qualifiedName(ref)));
  const sectionsOf = new Map(
    Array.from(
      groupBy(absent, (ref) => [qualifiedName(ref)]),
      ([gateway, refs]) => [gateway, [...new Set(refs.map(sectionOf))].slice(0, MAX_LISTENERS)],
    ),
  );

  function onAbsent(ref: GatewayRef, { metadata, spec: { hostnames = [] } }: HTTPRoute): Arena[] {
    const arena = (section: string, hostname: string, whose = "") => ({
      listener: `${section}Gateway ${qualifiedName(ref)}${whose}`,
      hostname,
      isOurs: false,
      outrankedBy: [],
    });
    const section = sectionOf(ref);
    if (hostnames.length === 0) {
      // The Gateway may give each namespace a listener with a hostname of its own.
      const whose = ref.sectionName === undefined ? ` for the namespace "${metadata.namespace}"` : "";
      return [arena(section, ANY_HOST, whose)];
    }
    const sections = section === "" ? new Set(["", ...(sectionsOf.get(qualifiedName(ref)) ?? [])]) : [section];
    return [...sections].flatMap((one) => [...new Set(hostnames)].map((hostname) => arena(one, hostname)));
  }

  return (route) => {
    const { parentRefs = [], hostnames = [] } = route.spec;
    const refs = gatewayRefsOf(route).filter(
      (ref) => ![ref.namespace, ref.name, ref.sectionName].some(hasVariable) && parentOwner(ref, scope) !== "other",
    );
    const arenas = refs.flatMap((ref) => (findGateway(qualifiedName(ref)) ? [] : onAbsent(ref, route)));
    let isComplete = refs.length === parentRefs.length && !hostnames.some(hasVariable);
    const known = { ...route, spec: { ...route.spec, parentRefs: refs } };
    for (const { gateway, attachments } of attach(known, findGateway, scope, createProblemLog())) {
      const { listeners = [] } = findGateway(qualifiedName(gateway)) ?? {};
      isComplete &&= !listeners.some(({ name, hostname }) => hasVariable(name) || hasVariable(hostname));
      const isOurs = parentOwner(gateway, scope) === "us";
      for (const attachment of attachments) {
        const listener = listeners.find(({ id }) => id === attachment.id) as GatewayListener;
        arenas.push(...attachment.hostnames.map((hostname) => onListener(hostname, listener, listeners, isOurs)));
      }
    }
    return { arenas: arenas.filter(({ hostname }) => !hasVariable(hostname)), isComplete };
  };
}

/** The words that come before the Gateway's name. They are empty for a reference to all its listeners. */
function sectionOf({ sectionName, port }: Pick<ParentRef, "sectionName" | "port">): string {
  if (sectionName !== undefined) return `the listener "${sectionName}" of `;
  return port === undefined ? "" : `port ${port} of `;
}

function onListener(hostname: string, own: GatewayListener, all: readonly GatewayListener[], isOurs: boolean): Arena {
  const listener = `${sectionOf({ sectionName: own.name })}Gateway ${qualifiedName(own.gateway)}`;
  if (!isOurs) return { listener, hostname, isOurs, outrankedBy: [] };
  const isWider = hostname !== own.hostname && covers(hostname, own.hostname);
  const narrower = isWider ? coveringHostnames(own.hostname) : [];
  const outrankedBy = narrower.slice(0, narrower.indexOf(hostname));
  const takenBy = all.find(
    (other) =>
      other.port === own.port &&
      !(other.refusal || other.conflict) &&
      other.hostname !== own.hostname &&
      covers(own.hostname, other.hostname) &&
      covers(other.hostname, hostname),
  )?.name;
  return { listener, hostname, isOurs, outrankedBy, takenBy };
}
