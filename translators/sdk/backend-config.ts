import { Kinds } from "../../schemas/kinds.js";
import type { Resource } from "../../schemas/resource.js";
import { Code } from "./codes.js";
import type { UpstreamTls } from "./hosts/host.js";
import type { ResolveContext } from "./plugin.js";

/** The part of the merged BackendConfigPolicies that bears on a backend's own model and status. */
export interface BackendConfig {
  tls?: UpstreamTls;
  /** For each policy, the warnings for those of its targets that have any, by `Backend/NAME` or `Service/NAME:PORT`. */
  warnings: Record<string, string[]>[];
}

/**
 * The TLS that policies ask of a Backend or of a Service's port. A BackendTLSPolicy wins over a BackendConfigPolicy.
 * This also warns of each setting of a BackendConfigPolicy that does not fit the backend. For a Service, `site`
 * gives the port's name and number, and the field at which to report.
 */
export function backendTls(
  object: Resource,
  context: ResolveContext,
  site: { sectionName?: string; port?: number; field: string } = { field: "" },
): UpstreamTls | undefined {
  const config = context.policy<BackendConfig>(Kinds.BackendConfigPolicy, { object, ...site });
  const target = `${object.kind}/${object.metadata.name}${site.port === undefined ? "" : `:${site.port}`}`;
  for (const message of config?.warnings.flatMap((byTarget) => byTarget[target] ?? []) ?? []) {
    context.warn(Code.PolicyNotApplied, site.field, message);
  }
  return context.policy<UpstreamTls>(Kinds.BackendTLSPolicy, { object, ...site }) ?? config?.tls;
}
