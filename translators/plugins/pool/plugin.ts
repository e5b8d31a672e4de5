import type { Plugin, ResolvedOptions } from "../../sdk/index.js";
import { emitPool } from "./emit-pool.js";
import type { ConfigureFallback } from "./fallback-config.js";
import type { AnyPool } from "./pool-kinds.js";
import { poolFilters, poolRoute } from "./pool-route.js";
import type { PoolModel } from "./resolve-pool.js";
import { poolKindResolvers } from "./resolvers.js";

/** A plugin for each kind of pool that a route can name. */
export function poolPlugins(configureFallback: ConfigureFallback): Plugin<AnyPool, PoolModel>[] {
  const fallbackOf = ({ policy }: PoolModel, options: ResolvedOptions) =>
    policy?.fallback && configureFallback(policy.fallback.backend, options);
  return poolKindResolvers.map((resolver) => ({
    ...resolver,
    emit: (model, options) => emitPool(model, options, fallbackOf(model, options)),
    route: (model, options) => poolRoute(model, options, fallbackOf(model, options)),
    filters: poolFilters,
  }));
}
