import { createAdmission } from "../../schemas/admission/admit.js";
import { builtInPlugins } from "../built-in-plugins.js";
import { type ResolvedOptions, resolveOptions } from "../options.js";
import type { Plugin } from "../plugin.js";
import { byKind } from "../scope.js";
import { Store } from "./store.js";

/** The options of a translation. Each has a fixed default. */
export interface TranslateOptions extends Partial<ResolvedOptions> {
  /** Plugins for further kinds. One for a built-in kind replaces ours. */
  plugins?: readonly Plugin[];
  /** CustomResourceDefinitions, which add to the bundled ones or replace them. A kind with none is taken as it is. */
  crds?: readonly object[];
}

export function setUp({ plugins = [], crds, ...given }: TranslateOptions) {
  const options = resolveOptions(given);
  return {
    store: new Store(options, createAdmission({ crds, namespace: options.namespace })),
    plugins: byKind([...builtInPlugins, ...plugins]),
  };
}
