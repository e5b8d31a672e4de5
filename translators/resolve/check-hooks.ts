import { isAsyncFunction } from "node:util/types";
import { Kinds } from "../../schemas/kinds.js";
import { isKind } from "../sdk/objects.js";
import type { Resolver } from "../sdk/plugin.js";
import type { AnyPlugin } from "../sdk/policy-plugin.js";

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

/**
 * A plugin with half of what makes a policy would have its objects accepted, and their targets left as they are. Only a
 * translation asks this, as `validate` needs no more than a plugin's resolver.
 *
 * @throws RangeError if a plugin attaches to routes and cannot change them, or could change what it never attaches to.
 */
export function checkPolicyHooks(plugins: readonly AnyPlugin[]): void {
  for (const { kind, attachesTo, applyToRoute, applyToCluster } of plugins) {
    if (!attachesTo && (applyToRoute || applyToCluster))
      throw new RangeError(`the ${kind} plugin has a policy's hooks, which would never run; give it attachesTo`);
    const target = attachesTo?.find((each) => isKind(each, Kinds.Gateway) || isKind(each, Kinds.HTTPRoute));
    if (target && !applyToRoute)
      throw new RangeError(
        `the ${kind} plugin attaches to ${target.kind}s, and would not change them; give it applyToRoute`,
      );
  }
}
