import type { ResolveContext } from "../../plugin.js";
import { type AppProtocol, readAppProtocol } from "../../upstream/app-protocol.js";
import { type HostSpec, resolveHost, type UpstreamHost } from "../../upstream/host.js";

export interface StaticModel {
  hosts: UpstreamHost[];
  protocol: AppProtocol;
}

export function resolveStatic(
  { hosts, appProtocol }: { hosts: HostSpec[]; appProtocol?: string },
  tls: Parameters<typeof resolveHost>[2],
  context: ResolveContext,
): StaticModel {
  return {
    hosts: hosts.flatMap((host, index) => resolveHost(host, `spec.static.hosts[${index}]`, tls, context) ?? []),
    protocol: readAppProtocol(appProtocol),
  };
}
