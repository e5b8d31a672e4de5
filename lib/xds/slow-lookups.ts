// Envoy holds a cluster back until each of its names has been looked up, which takes two minutes if a name server is
// silent. Meanwhile it answers for no other cluster, and if it is starting it opens no listener.
import { isMessage } from "@bufbuild/protobuf";
import { anyPack } from "@bufbuild/protobuf/wkt";
import { type Cluster, ClusterSchema } from "../../schemas/generated/proto/envoy/config/cluster/v3/cluster_pb.js";
import { ownersOf } from "../../translators/emit/owners.js";
import { canonicalIp } from "../../translators/sdk/hosts/address.js";
import type { Logger } from "../runtime/logger.js";
import { callAdmin } from "./envoy-admin.js";
import type { ResourceChange } from "./subscription.js";

/** A cluster, and those of its names that may have no address. */
export interface Lookup {
  change: ResourceChange;
  hosts: string[];
}

const MAX_LOGGED = 20;
/** For more clusters than this, Envoy is asked about all that it has. */
const MAX_FILTERED = 100;
const ADMIN_TIMEOUT_MS = 2000;

/** The clusters that have names to look up. */
export function lookupsIn(changes: ResourceChange[]): Lookup[] {
  return changes.map((change) => ({ change, hosts: namesIn(change) })).filter(({ hosts }) => hosts.length > 0);
}

/** Narrows lookups to the names for which Envoy has no address. Gives `undefined` if Envoy does not tell. */
export async function unresolvedOf(lookups: Lookup[], adminSocket: string | undefined): Promise<Lookup[] | undefined> {
  if (adminSocket === undefined) return undefined;
  const names = lookups.map(({ change }) => change.resource.name.replace(/\W/g, "\\$&"));
  const query = names.length > MAX_FILTERED ? "" : `?filter=${encodeURIComponent(`^(${names.join("|")})$`)}`;
  const signal = AbortSignal.timeout(ADMIN_TIMEOUT_MS + lookups.length);
  const page = await callAdmin(adminSocket, "GET", `/clusters${query}`, signal).catch(() => undefined);
  if (page === undefined) return undefined;
  const resolved = new Set(
    [...page.matchAll(/^(.+?)::.+::hostname::(.+)$/gm)].map(([, name, host]) => `${name} ${host}`),
  );
  return lookups
    .map(({ change, hosts }) => ({
      change,
      hosts: hosts.filter((host) => !resolved.has(`${change.resource.name} ${host}`)),
    }))
    .filter(({ hosts }) => hosts.length > 0);
}

export function logLookups(lookups: Lookup[], logger: Logger): void {
  const hosts = [...new Set(lookups.flatMap((lookup) => lookup.hosts))].slice(0, MAX_LOGGED);
  const objects = lookups.flatMap(({ change }) => ownersOf(change.resource.message)).slice(0, MAX_LOGGED);
  logger.warn(
    { hosts, objects },
    "Envoy has no address for one or more of these hosts, and goes on without; check the names and their name servers",
  );
}

/** The same version of a cluster, which Envoy takes into use at once. It gets its addresses when they come. */
export function withoutWaiting({ resource }: ResourceChange): ResourceChange {
  const packed = anyPack(ClusterSchema, { ...(resource.message as Cluster), waitForWarmOnInit: false });
  return { resource: { ...resource, packed }, before: resource };
}

function namesIn({ resource: { message } }: ResourceChange): string[] {
  const groups = isMessage(message, ClusterSchema) ? (message.loadAssignment?.endpoints ?? []) : [];
  return groups
    .flatMap(({ lbEndpoints }) => lbEndpoints)
    .flatMap(({ hostIdentifier }) => {
      const endpoint = hostIdentifier.case === "endpoint" ? hostIdentifier.value : undefined;
      const address = endpoint?.address?.address;
      if (address?.case !== "socketAddress" || canonicalIp(address.value.address)) return [];
      return endpoint?.hostname || address.value.address;
    });
}
