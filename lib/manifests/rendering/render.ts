// Gives an object the namespace and the variables that it will have, and notes which of its values we cannot know.
import { isCrd } from "../../../schemas/admission/crd.js";
import { isObject, type JsonObject, setField, textAt } from "../../../schemas/admission/json.js";
import type { Path } from "../../../schemas/admission/path.js";
import type { Diagnostic } from "../../../schemas/diagnostic.js";
import { originOf, setOrigin } from "../../../schemas/origin.js";
import { groupOf } from "../../../schemas/resource.js";
import { groupBy } from "../../../translators/sdk/collections.js";
import { Limit } from "../limits.js";
import { changedPaths, type PatchIndex, patchesFor } from "./patches.js";
import { type Lookup, reread, substitute, VARIABLE_NAME } from "./variables.js";

/** One way in which the objects of a file reach a cluster. A base has one for each overlay that includes it. */
export interface Use {
  /** Empty if no kustomization sets it. */
  namespace: string;
  /** For objects that still have none, as Argo CD gives them that of its destination. */
  defaultNamespace?: string;
  /** Set if an object with no namespace must be getting one from somewhere that we have not read. */
  isNamespaceOpen: boolean;
  namePrefix: string;
  nameSuffix: string;
  addsLabels: boolean;
  /** Matches a string that some tool other than Flux will fill in. */
  placeholder?: RegExp;
  patches: readonly PatchIndex[];
  /** Set where Flux is known to replace variables. It has those that the Flux Kustomization spells out. */
  variables?: ReadonlyMap<string, string | null>;
}

/** The use of a file that is in a Flux or Kustomize tree, where nothing more is known of it. */
export const SOME_USE: Use = {
  namespace: "",
  isNamespaceOpen: true,
  namePrefix: "",
  nameSuffix: "",
  addsLabels: false,
  patches: [],
};

export interface RenderOptions {
  /** They win over those of a Flux Kustomization. */
  variables?: ReadonlyMap<string, string>;
  /** The namespace of objects that get none, if the user has named it. */
  namespace?: string;
  /** Set where a result is needed, so that a variable with no value takes its default. Otherwise it stays unknown. */
  usesDefaults?: boolean;
}

/** What stands between an object in a Flux or Kustomize tree and the object that its cluster gets. */
export interface Rendering {
  /** The fields whose values are known only after rendering. */
  unknown: Path[];
  /** The fields that some overlays change, while others keep what is written. */
  varying: Path[];
  /** The fields where a variable gave something other than a string. */
  retyped: Path[];
  /** The names that prefixes and suffixes give the object. */
  aliases: string[];
}

/** An object with the warnings about its text, or the error that stands in the place of one. */
export interface ManifestEntry {
  object?: JsonObject;
  diagnostics: Diagnostic[];
  /** Set if the document could not be read, and its text looks like that of a policy. */
  isLostPolicy?: boolean;
  rendering?: Rendering;
}

/** How 1Password, vals and Argo CD's Vault plugin name the value that they put into a Secret. */
const IN_SECRET_STORE = /^(?:op:\/\/|ref\+\w+:\/\/|<path:)/;

const SUBSTITUTE = "kustomize.toolkit.fluxcd.io/substitute";

/** Checks the `variables` option. Flux drops the line breaks of a value. Throws a RangeError, which holds no value. */
export function variablesFrom(given: Readonly<Record<string, string>> | undefined): RenderOptions["variables"] {
  if (given === undefined) return undefined;
  const entries = Object.entries(given);
  if (!entries.every(([name, value]) => VARIABLE_NAME.test(name) && typeof value === "string")) {
    throw new RangeError('each variable needs a name of letters, digits and "_", and a string as its value');
  }
  return new Map(entries.map(([name, value]) => [name, value.replaceAll("\n", "")]));
}

export function isFluxKustomization(object: unknown): boolean {
  const group = groupOf(textAt(object, "apiVersion"));
  return group === "kustomize.toolkit.fluxcd.io" && textAt(object, "kind") === "Kustomization";
}

/** No Namespace can be named `_`, so by custom that name stands for the one that a kustomization will give it. */
function isUnnamedNamespace(object: unknown): boolean {
  return isNamespace(object) && textAt(object, "metadata", "name") === "_";
}

function isNamespace(object: unknown): boolean {
  return textAt(object, "kind") === "Namespace" && textAt(object, "apiVersion") === "v1";
}

/** The uses of a text that no kustomization leads to. It has none, unless it or the caller shows it to be unrendered. */
export function usesOfLoose(entries: readonly ManifestEntry[], { variables }: RenderOptions): Use[] {
  const showsIt = ({ object }: ManifestEntry) => isFluxKustomization(object) || isUnnamedNamespace(object);
  return variables || entries.some(showsIt) ? [{ ...SOME_USE, isNamespaceOpen: false }] : [];
}

/** The entry as its uses leave it, once for each namespace and name that they give it. The input is not changed. */
export function render(entry: ManifestEntry, uses: readonly Use[], options: RenderOptions): ManifestEntry[] {
  const { object } = entry;
  if (!object || uses.length === 0 || isCrd(object)) return [entry];
  const written = (key: string) => textAt(object, "metadata", key);
  const identityIn = (use: Use) =>
    [namespaceIn(use, object) || written("namespace"), written("name")]
      .map((text) => substitute(text, lookupIn([use], options)).text)
      .join("/");
  const groups = uses.length === 1 ? [uses] : groupBy(uses, (use) => [identityIn(use)]).values();
  return Array.from(groups, (group, index) => {
    const rendered = renderObject(object, group, options);
    const origin = originOf(object);
    if (origin) setOrigin(rendered.object, origin);
    return { ...rendered, diagnostics: index === 0 ? entry.diagnostics : [] };
  });
}

/** All of `uses` give the object one namespace and name. */
function renderObject(written: JsonObject, uses: readonly Use[], options: RenderOptions) {
  const [first = SOME_USE] = uses;
  const rendering: Rendering = { unknown: [], varying: [], retyped: [], aliases: [] };
  const placed = inNamespace(written, namespaceIn(first, written));
  const isExempt = ["labels", "annotations"].some((key) => textAt(written, "metadata", key, SUBSTITUTE) === "disabled");
  const isSubstituted = options.variables !== undefined || uses.some(({ variables }) => variables);
  const lookup = isSubstituted ? lookupIn(uses, options) : undefined;
  const object = isExempt ? placed : (withVariables(placed, lookup, rendering) as JsonObject);

  const name = textAt(object, "metadata", "name");
  const aliasIn = ({ namePrefix, nameSuffix }: Use) => namePrefix + name + nameSuffix;
  rendering.aliases = [...new Set(uses.map(aliasIn))].filter((alias) => alias !== name);
  const changes = uses.flatMap((use, index) =>
    patchesFor(textAt(object, "kind"), [name, aliasIn(use)], use.patches)
      .flatMap((patch) => changedPaths(patch, object))
      .map((path) => ({ path, use: index })),
  );
  for (const group of groupBy(changes, ({ path }) => [JSON.stringify(path)]).values()) {
    const path = group[0]?.path ?? [];
    const isAlwaysChanged = new Set(group.map(({ use }) => use)).size === uses.length;
    const isLabelling = path[0] === "metadata" && path[1] !== "name" && path[1] !== "namespace";
    (isAlwaysChanged && !isLabelling ? rendering.unknown : rendering.varying).push(path);
  }
  if (uses.some(({ addsLabels }) => addsLabels)) rendering.varying.push(["metadata", "labels"]);
  const placeholders = new Set(uses.flatMap(({ placeholder }) => placeholder ?? []));
  if (object.kind === "Secret") placeholders.add(IN_SECRET_STORE);
  for (const pattern of placeholders) for (const path of pathsOfTexts(object, pattern)) rendering.unknown.push(path);
  if (isUnnamedNamespace(object)) rendering.unknown.push(["metadata", "name"]);
  const lacksNamespace = textAt(object, "metadata", "namespace") === "" && options.namespace === undefined;
  if (lacksNamespace && uses.some((use) => use.isNamespaceOpen)) rendering.unknown.push(["metadata", "namespace"]);
  return { object, rendering };
}

/** The paths of the strings in a value that match a pattern. */
export function pathsOfTexts(value: unknown, pattern: RegExp, path: Path = []): Path[] {
  if (typeof value === "string") return pattern.test(value) ? [path] : [];
  if (typeof value !== "object" || value === null || path.length > Limit.Depth) return [];
  const children = Array.isArray(value) ? [...value.entries()] : Object.entries(value);
  return children.flatMap(([step, child]) => pathsOfTexts(child, pattern, [...path, step]));
}

/** Empty if the use leaves the object where it is written. */
function namespaceIn({ namespace, defaultNamespace = "" }: Use, object: JsonObject): string {
  const takesDefault = textAt(object, "metadata", "namespace") === "" && !isNamespace(object);
  return namespace || (takesDefault ? defaultNamespace : "");
}

/** Kustomize overrides a namespace that is written, and renames a Namespace. */
function inNamespace(object: JsonObject, namespace: string): JsonObject {
  const { metadata } = object;
  if (namespace === "" || !isObject(metadata)) return object;
  return { ...object, metadata: { ...metadata, [isNamespace(object) ? "name" : "namespace"]: namespace } };
}

/** A variable that differs between the uses, as between two clusters, is not known. */
function lookupIn(uses: readonly Use[], { variables, usesDefaults }: RenderOptions): Lookup {
  const known = new Map<string, ReturnType<Lookup>>();
  return (name) => {
    if (!known.has(name)) {
      const values = new Set(uses.map((use) => use.variables?.get(name)));
      const [value] = values.size === 1 ? values : [null];
      known.set(name, variables?.get(name) ?? (value === undefined && !usesDefaults ? null : value));
    }
    return known.get(name);
  };
}

/** With no `lookup`, it is not known that anything replaces variables. They are then only noted, and `$$` stays. */
function withVariables(root: JsonObject, lookup: Lookup | undefined, { unknown, retyped }: Rendering): unknown {
  const path: Path[number][] = [];
  const replace = (text: string) => (lookup ? substitute(text, lookup) : { ...substitute(text, () => null), text });
  function copyText(written: string): unknown {
    const { text, isKnown } = replace(written);
    if (!isKnown) unknown.push([...path]);
    const value = isKnown && text !== written ? reread(written, text) : text;
    if (typeof value !== "string") retyped.push([...path]);
    return value;
  }
  function copyAt(step: Path[number], value: unknown): unknown {
    path.push(step);
    const result = copy(value);
    path.pop();
    return result;
  }
  function copy(value: unknown): unknown {
    if (typeof value === "string") return value.includes("$") ? copyText(value) : value;
    if (path.length > Limit.Depth) return value;
    if (Array.isArray(value)) return value.map((item, index) => copyAt(index, item));
    if (!isObject(value)) return value;
    const result: JsonObject = {};
    for (const [written, child] of Object.entries(value)) {
      const { text: key, isKnown } = written.includes("$") ? replace(written) : { text: written, isKnown: true };
      if (!isKnown) unknown.push([...path, key]);
      setField(result, key, copyAt(key, child));
    }
    return result;
  }
  return copy(root);
}
