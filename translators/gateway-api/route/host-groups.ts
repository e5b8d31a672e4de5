// Which hostnames of a listener share a virtual host. Sharing one spares each of them a copy of the wider routes.
import { groupBy } from "../../sdk/collections.js";
import { widerAmong } from "../gateway/hostname.js";

/** What the grouping needs to know of a hostname's own routes. */
export interface HostRoutes {
  hostname: string;
  /** What they take of Envoy's memory, in bytes. */
  size: number;
  /** Equal for hostnames with the same routes. */
  key: string;
  readsModels: boolean;
  /** Whether one of them takes every request, so that none goes on to a wider hostname. */
  takesAll: boolean;
}

/** The hostnames of one virtual host. */
export interface HostGroup {
  /** The narrowest first. The hostnames of one entry have the same routes. */
  members: string[][];
  /** Whether the last entry covers all the others. */
  isUnderLast: boolean;
  /** The hostname whose routes follow those of the members, with all that are wider. It covers every member. */
  wider?: string;
}

/** Members that have no virtual host yet, and the size of their routes. */
interface Bundle {
  members: string[][];
  size: number;
}

/**
 * Hostnames form a tree, with each wildcard above those that it covers. Neighbours in it are gathered until their routes
 * are as large as the wider routes that their virtual host repeats. So the repeats at most double the config, and a
 * request passes at most a few times the routes that it would in a virtual host of its own.
 *
 * A hostname with model routes is not put beside others while its repeats fit in `spareBytes`, since a virtual host's
 * lists of models are made from all of its routes. `root` covers all of `hosts`, and its routes include any wider ones.
 */
export function groupHosts(root: HostRoutes, hosts: readonly HostRoutes[], spareBytes: number): HostGroup[] {
  const names = new Set([root, ...hosts].map(({ hostname }) => hostname));
  const widerThan = widerAmong((hostname) => names.has(hostname));
  const below = groupBy(hosts, ({ hostname }) => widerThan(hostname).slice(0, 1));
  const groups: HostGroup[] = [];
  let spare = spareBytes;

  /** `alike` are hostnames with the same routes, and `inherited` is the size of the routes of `wider` and above. */
  function visit(alike: readonly HostRoutes[], wider: string | undefined, inherited: number): Bundle | undefined {
    const [{ hostname, size, readsModels, takesAll }] = alike as [HostRoutes];
    const rest = gatherBelow(hostname, inherited + size);
    const bundle = { members: [...rest.members, alike.map((host) => host.hostname)], size: rest.size + size };
    const needsNoWider = takesAll && !readsModels;
    if (!needsNoWider && bundle.size < inherited) {
      if (!readsModels || spare < inherited) return bundle;
      spare -= inherited;
    }
    groups.push({ members: bundle.members, isUnderLast: true, wider: needsNoWider ? undefined : wider });
    return undefined;
  }

  /** Groups the hostnames below one, and returns those that are left over. */
  function gatherBelow(wider: string, inherited: number): Bundle {
    const children = groupBy(below.get(wider) ?? [], ({ hostname, key }) => [below.has(hostname) ? hostname : key]);
    let gathered: Bundle = { members: [], size: 0 };
    for (const alike of children.values()) {
      const bundle = visit(alike, wider, inherited);
      if (!bundle) continue;
      for (const member of bundle.members) gathered.members.push(member);
      gathered.size += bundle.size;
      if (gathered.size < inherited) continue;
      groups.push({ members: gathered.members, isUnderLast: false, wider });
      gathered = { members: [], size: 0 };
    }
    return gathered;
  }

  visit([root], undefined, 0);
  return groups;
}
