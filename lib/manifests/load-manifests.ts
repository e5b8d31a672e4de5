import type { GroupKind } from "../../schemas/resource.js";
import type { TranslateOptions } from "../../translators/incremental/setup.js";
import type { AnyPlugin } from "../../translators/sdk/policy-plugin.js";
import { UserError } from "../runtime/errors.js";
import { collect, type Manifests, type ParseOptions } from "./parse-manifests.js";
import { isEncryptedSecret } from "./rendering/encrypted.js";
import { readRendered } from "./rendering/read-rendered.js";
import { type ManifestEntry, variablesFrom } from "./rendering/render.js";

/**
 * The options of `loadManifests`. Give it the `crds`, `plugins` and `stubSecrets` that you translate with: the first two
 * make further files worth reading, and with the last, a Secret that SOPS has encrypted is left out for a stub.
 */
export interface LoadOptions
  extends Pick<ParseOptions, "variables">,
    Pick<TranslateOptions, "crds" | "plugins" | "stubSecrets"> {
  /** Globs of files and folders to leave out. A glob without a slash matches at any depth. */
  exclude?: readonly string[];
}

/**
 * Reads files and folders as the `translate` and `explain` commands do. It passes over what is no manifest, and gives
 * objects the namespaces of their kustomizations and the values of Flux's variables. A file that cannot be read or
 * parsed is an error among the diagnostics.
 *
 * @throws RangeError if a path does not exist, or a variable's name is not one that Flux allows.
 */
export async function loadManifests(paths: readonly string[], options: LoadOptions = {}): Promise<Manifests> {
  try {
    const { objects, diagnostics } = await loadTree(paths, options);
    return { objects, diagnostics };
  } catch (error) {
    throw error instanceof UserError ? new RangeError(error.message) : error;
  }
}

/** The rendered objects, with what the commands need to warn of their rendering. */
export interface LoadedTree extends Manifests {
  entries: ManifestEntry[];
  /** The objects as their files have them. Absent where rendering has touched nothing. */
  written?: Manifests;
}

/** Throws a UserError if a path does not exist. */
export async function loadTree(
  paths: readonly string[],
  { exclude, crds, plugins = [], stubSecrets, variables }: LoadOptions,
): Promise<LoadedTree> {
  const options = { exclude, crds, kinds: kindsOf(plugins), variables: variablesFrom(variables), usesDefaults: true };
  const { entries, written, diagnostics: ofTree } = await readRendered(paths, options);
  const manifestsOf = (all: readonly ManifestEntry[]) =>
    collect(stubSecrets === true ? all.filter(({ object }) => !isEncryptedSecret(object)) : all);
  const { objects, diagnostics } = manifestsOf(entries);
  const rendered = { objects, diagnostics: [...ofTree, ...diagnostics], entries };
  return entries.some(({ rendering }) => rendering) ? { ...rendered, written: manifestsOf(written) } : rendered;
}

/** For `readManifests`, which passes over a file in a folder that mentions no kind that it knows. */
export function kindsOf(plugins: readonly AnyPlugin[]): GroupKind[] {
  return plugins.flatMap((plugin) => [plugin, ...(plugin.reads ?? [])]);
}
