import { textAt } from "../../../schemas/admission/json.js";
import type { Path } from "../../../schemas/admission/path.js";
import { alternatives } from "../../../schemas/admission/suggest.js";
import { qualifiedName } from "../../../schemas/resource.js";
import { isKnownKind } from "../../../translators/resolve/foreign-kinds.js";
import { byKind, kindOf } from "../../../translators/sdk/objects.js";
import type { AnyPlugin } from "../../../translators/sdk/policy-plugin.js";
import type { ManifestEntry } from "../../manifests/rendering/render.js";

const MAX_LISTED = 10;

/**
 * Where a cluster would get other objects than those that are explained. Such an object may hold the route that would
 * win, so it counts whether or not the answer names it. Secrets and Services choose no route, and are left out.
 */
export function unrenderedWarnings(entries: readonly ManifestEntry[], plugins: readonly AnyPlugin[]): string[] {
  const added = byKind(plugins);
  const [variables, patched] = [new Set<string>(), new Set<string>()];
  for (const { object, rendering } of entries) {
    const kind = kindOf({ apiVersion: textAt(object, "apiVersion"), kind: textAt(object, "kind") });
    if (!rendering || kind.group === "" || !isKnownKind(kind, added)) continue;
    const id = { namespace: textAt(object, "metadata", "namespace"), name: textAt(object, "metadata", "name") };
    for (const path of [...rendering.unknown, ...rendering.varying]) {
      const names = variablesAt(object, path);
      for (const name of names) variables.add(name);
      if (names.length === 0 && path[0] !== "metadata") patched.add(`${kind.kind} ${qualifiedName(id)}`);
    }
  }
  return [
    ...(variables.size > 0 ? [`there is no value for ${listed(variables)}; give each with --var NAME=VALUE`] : []),
    ...(patched.size > 0 ? [`no patch is applied to ${listed(patched)}; pipe in the output of kustomize build`] : []),
  ];
}

/** The variables that are left in a field's key, or in its value if that is a string. */
function variablesAt(object: unknown, path: Path): string[] {
  const value = path.reduce((parent, step) => Object(parent)[step], object);
  return `${path.at(-1)} ${typeof value === "string" ? value : ""}`.match(/(?<=\$\{#?)\w+/g) ?? [];
}

function listed(names: ReadonlySet<string>): string {
  const more = names.size - MAX_LISTED;
  return alternatives([...[...names].sort().slice(0, MAX_LISTED), ...(more > 0 ? [`${more} more`] : [])]);
}
