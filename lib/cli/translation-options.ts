import { filtersOf } from "../../translators/emit/order-filters.js";
import { resolveOptions } from "../../translators/options.js";
import { checkPolicyHooks } from "../../translators/resolve/check-hooks.js";
import type { ResolvedOptions } from "../../translators/sdk/options.js";
import { fromFlags } from "../runtime/errors.js";
import { type Extensions, pluginError } from "./extensions.js";
import type { TranslationFlags } from "./flags.js";
import { poolOptions } from "./pool-flags.js";

/** The options of `translate`, with every default filled in. */
export type CommandOptions = ResolvedOptions & Pick<Extensions, "plugins" | "crds">;

/** The library's options for the flags, on top of a command's own defaults. Throws a UserError for a bad value. */
export function translationOptions(
  flags: TranslationFlags,
  { plugins, crds }: Extensions,
  defaults: Partial<ResolvedOptions>,
): CommandOptions {
  const { namespace, listenAddress, processorAddress, caFile, accessLog, countTokens, overrideHost } = flags;
  const given = { namespace, listenAddress, processorAddress, caFile, accessLog, countTokens, overrideHost };
  const entries = Object.entries({
    ...given,
    ...poolOptions(flags),
    gateways: flags.gateway,
    allowCidrs: flags.allowCidr,
    kgateway: flags.kgateway,
    ignorePolicies: flags.ignorePolicies,
    requestLog: flags.requestLog,
    otlpEndpoint: flags.otlpEndpoint,
    traceSampleRatio: flags.traceSampleRatio,
    traceServiceName: flags.traceServiceName,
    keepSlashes: flags.keepSlashes,
    maxBackendRequests: flags.maxBackendRequests,
    maxAttemptsPerPriority: flags.maxAttemptsPerPriority,
  });
  const options = fromFlags(() =>
    resolveOptions({ ...defaults, ...Object.fromEntries(entries.filter(([, value]) => value !== undefined)) }),
  );
  fromFlags(() => checkPolicyHooks(plugins));
  // This hook belongs to no object, so a translator cannot contain its failure, which would pass for a bug of ours.
  for (const plugin of plugins) {
    try {
      filtersOf(plugin, options);
    } catch (error) {
      throw pluginError(`for ${plugin.kind}`, error);
    }
  }
  return { ...options, plugins, crds };
}
