import { collect, type Manifests } from "../manifests/parse-manifests.js";
import { type Rendered, readRendered } from "../manifests/rendering/read-rendered.js";
import { isFluxKustomization, type RenderOptions, variablesFrom } from "../manifests/rendering/render.js";
import { VARIABLE_NAME } from "../manifests/rendering/variables.js";
import { UserError } from "../runtime/errors.js";
import { isEncryptedSecret } from "../validate/encrypted.js";
import { kindsOf } from "./extensions.js";
import type { InputFlags, VariableFlags } from "./flags.js";
import type { CommandOptions } from "./translation-options.js";

/** Reads the objects to translate, with the namespaces of their kustomizations and the values of their variables. */
export async function readTree(
  paths: readonly string[],
  flags: InputFlags & VariableFlags,
  { crds, plugins, stubSecrets }: Pick<CommandOptions, "crds" | "plugins" | "stubSecrets">,
): Promise<Manifests & Pick<Rendered, "entries">> {
  const options = { exclude: flags.exclude, crds, kinds: kindsOf(plugins), variables: variablesOf(flags) };
  const { entries, diagnostics: ofTree } = await readRendered(paths, { ...options, usesDefaults: true });
  const { objects, diagnostics } = collect(entries);
  // Each cluster has its own Flux Kustomizations, under the same names. A stub stands in for a Secret that we cannot read.
  const isLeftOut = (object: object) =>
    isFluxKustomization(object) || (stubSecrets === true && isEncryptedSecret(object));
  const kept = objects.filter((object) => !isLeftOut(object));
  return { objects: kept, diagnostics: [...ofTree, ...diagnostics], entries };
}

/** The values that `--var` gives. Its error does not repeat the argument, which may hold a secret. */
export function variablesOf({ var: given }: VariableFlags): RenderOptions["variables"] {
  const pairs = given?.map((argument) => {
    const name = argument.slice(0, Math.max(0, argument.indexOf("=")));
    if (VARIABLE_NAME.test(name)) return [name, argument.slice(name.length + 1)];
    throw new UserError('--var takes NAME=VALUE, with a name of letters, digits and "_", such as DOMAIN=example.com');
  });
  return variablesFrom(pairs && Object.fromEntries(pairs));
}
