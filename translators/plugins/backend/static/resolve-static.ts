import { type AppProtocol, Code, type ResolveContext, readAppProtocol, type UpstreamHost } from "../../../sdk/index.js";
import type { HostSpec } from "../listed-hosts.js";
import { checkHostCount, checkTlsContexts, type HostTlsRules, resolveListedHost } from "../listed-hosts.js";

const FIELD = "spec.static.hosts";

export interface StaticModel {
  hosts: UpstreamHost[];
  protocol: AppProtocol;
  /** Whether a policy chose the hosts' TLS settings, rather than their ports. */
  hasTlsPolicy: boolean;
}

export function resolveStatic(
  { hosts = [], appProtocol }: { hosts?: HostSpec[]; appProtocol?: string },
  tls: HostTlsRules,
  context: ResolveContext,
): StaticModel {
  return {
    hosts: resolveHosts(hosts, tls, context) ?? [],
    protocol: readAppProtocol(appProtocol),
    hasTlsPolicy: tls.policy !== undefined,
  };
}

function resolveHosts(hosts: HostSpec[], tls: HostTlsRules, context: ResolveContext): UpstreamHost[] | undefined {
  if (hosts.length === 0) return context.error(Code.MissingField, FIELD, "there are no hosts; list at least one");
  if (!checkHostCount(hosts.length, FIELD, context)) return undefined;
  const resolved = hosts.flatMap((host, index) => resolveListedHost(host, `${FIELD}[${index}]`, tls, context) ?? []);
  checkTlsContexts(resolved, FIELD, context);
  return resolved;
}
