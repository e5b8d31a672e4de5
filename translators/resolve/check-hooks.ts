import { isAsyncFunction } from "node:util/types";
import type { Resolver } from "../sdk/plugin.js";

const HOOKS = [
  ...["resolve", "emit", "route", "filters", "status", "ownHeaders", "mirrorFault", "sections", "targets"],
  ...["merge", "atLevel", "atTarget", "applyToRoute", "applyToCluster", "conditions"],
];

/**
 * TypeScript takes a promise for a model, or for `void`. A policy would then be accepted and have no effect.
 *
 * @throws RangeError if a hook is async.
 */
export function checkHooks(plugins: readonly Pick<Resolver, "kind">[]): void {
  for (const plugin of plugins) {
    const hook = HOOKS.find((name) => isAsyncFunction(Reflect.get(plugin, name)));
    if (hook) throw new RangeError(`the ${plugin.kind} plugin's hook ${hook} is async; make it return its result`);
  }
}
