import { Kinds } from "../../schemas/kinds.js";
import type { GroupKind } from "../../schemas/resource.js";
import { resolveOptions } from "../options.js";
import { builtInPlugins } from "../plugins/built-in-plugins.js";
import { underOptions } from "../plugins/built-in-resolvers.js";
import { checkHooks, checkPolicyHooks } from "../resolve/check-hooks.js";
import type { BackendId } from "../resolve/scope.js";
import { byKind, kindName } from "../sdk/objects.js";
import type { ResolvedOptions } from "../sdk/options.js";
import type { Outcome, Plugin } from "../sdk/plugin.js";
import { type AnyPlugin, isPolicy, type PolicyPlugin } from "../sdk/policy-plugin.js";
import { BackendGraph } from "./backend-graph.js";
import { inputAdmission, keepingPolicies } from "./input-admission.js";
import { Store } from "./store.js";

/** The options of a translation. Each has a fixed default. */
export interface TranslateOptions extends Partial<ResolvedOptions> {
  /** Plugins for further kinds of backend and policy. One for a built-in kind replaces ours. */
  plugins?: readonly (Plugin | PolicyPlugin)[];
  /** CustomResourceDefinitions, which add to the bundled ones or replace them. A kind with none is taken as it is. */
  crds?: readonly object[];
}

export function setUp(
  { plugins = [], crds = [], ...given }: TranslateOptions,
  gatewaysOf: (object: BackendId) => Outcome["gateways"],
): BackendGraph {
  checkHooks(plugins);
  checkPolicyHooks(plugins);
  const options = resolveOptions(given);
  const all: AnyPlugin[] = [...underOptions(builtInPlugins, options), ...plugins];
  const policies = all.filter(isPolicy);
  const read = byKind<GroupKind>([...Object.values(Kinds), ...all.flatMap((one) => [one, ...(one.reads ?? [])])]);
  const store = new Store(
    options,
    (inputCrds) => keepingPolicies(inputAdmission(inputCrds, crds, options), policies),
    (kind) => read.has(kindName(kind)),
  );
  return new BackendGraph(store, byKind(all), gatewaysOf);
}
