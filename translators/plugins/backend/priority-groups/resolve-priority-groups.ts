import { Kinds } from "../../../../schemas/kinds.js";
import {
  type AppProtocol,
  Code,
  type ResolveContext,
  type UpstreamHost,
  type UpstreamTls,
} from "../../../sdk/index.js";
import { backendType } from "../backend-type.js";
import { checkHostCount, checkTlsContexts } from "../listed-hosts.js";
import type { StaticModel } from "../static/resolve-static.js";

const FIELD = "spec.priorityGroups";

export interface PriorityGroupsModel {
  /** The hosts of each group's members, highest priority first. No group is empty. */
  groups: UpstreamHost[][];
  protocol: AppProtocol;
}

type Member = StaticModel & { name: string; field: string };

/** `tlsPolicy` is that of the Backend with the groups. It serves the members that have none of their own. */
export function resolvePriorityGroups(
  specs: { backendRefs: { name: string }[] }[],
  tlsPolicy: UpstreamTls | undefined,
  context: ResolveContext,
): PriorityGroupsModel | undefined {
  const members = specs.map(({ backendRefs }, group) =>
    backendRefs.flatMap(
      ({ name }, index) => resolveMember(name, `${FIELD}[${group}].backendRefs[${index}].name`, context) ?? [],
    ),
  );
  const protocol = commonProtocol(members.flat(), context);
  const count = members.flat().reduce((sum, { hosts }) => sum + hosts.length, 0);
  if (!protocol || !checkHostCount(count, FIELD, context)) return undefined;
  const hostsOf = ({ hosts, hasTlsPolicy }: Member) =>
    tlsPolicy && !hasTlsPolicy ? hosts.map((host) => ({ ...host, tls: tlsPolicy })) : hosts;
  const groups = members.map((group) => group.flatMap(hostsOf));
  checkTlsContexts(groups.flat(), FIELD, context);
  return { groups, protocol };
}

/** The type is checked before the reference is followed. A Static Backend refers to no other, so none can loop. */
function resolveMember(name: string, field: string, context: ResolveContext): Member | undefined {
  const backend = context.get(Kinds.AnyBackend, name);
  if (backend && backendType(backend) !== "Static") {
    const message = `Backend "${name}" is not Static, and a group takes no other type; name a Static Backend`;
    return context.error(Code.InvalidReference, field, message);
  }
  const member = context.reference<{ static: StaticModel }>({ ...Kinds.Backend, name, field, modelOnly: true });
  return member && { ...member.model.static, name, field };
}

/** The members become one cluster, which speaks one protocol. */
function commonProtocol([first, ...others]: Member[], context: ResolveContext): AppProtocol | undefined {
  for (const { name, field } of others.filter(({ protocol }) => protocol !== first?.protocol)) {
    const message = `Backend "${name}" has another appProtocol than Backend "${first?.name}"; give all members the same`;
    context.error(Code.InvalidReference, field, message);
  }
  return first?.protocol;
}
