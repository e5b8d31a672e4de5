// Follows kustomizations and Flux Kustomizations to the files that they include.
import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { fieldOf, isObject, textAt } from "../../../schemas/admission/json.js";
import { ManifestCode } from "../codes.js";
import { identityOf, type Layout } from "../find-files.js";
import { DocumentError } from "../flaw.js";
import { Limit } from "../limits.js";
import { parseManifests } from "../parse-manifests.js";
import { rereadText } from "../read-text.js";
import { KUSTOMIZATION_FILES, type Layer, layerOf } from "./kustomization.js";
import type { Maker } from "./makers.js";
import { type RenderOptions, SOME_USE, type Use } from "./render.js";
import { substitute } from "./variables.js";

/** A Flux Kustomization, and the real path of its file. */
export interface FluxKustomization {
  object: unknown;
  file: string;
}

/** A folder that Kustomize or Flux builds. All its paths are real ones. */
interface Build {
  /** Its kustomization, and then its components, which act on all that it includes. */
  layers: Layer[];
  resources: string[];
}

/** A file that nothing includes may be the template of a script, which applies it in its own way. */
const LEFT_OUT: Use = { ...SOME_USE, placeholder: /\{\{|\$[A-Z]/ };

const TOO_MANY = `kustomizations include files and folders more than ${Limit.Inclusions} times`;
const TOO_DEEP = `kustomizations are nested deeper than the limit of ${Limit.Depth} levels`;

/** The kustomizations of a search. Making one throws a DocumentError past a limit. */
export class Tree {
  /** What the kustomizations generate, each in its namespace. */
  readonly makers: Maker[] = [];
  readonly #uses = new Map<string, Use[]>();
  readonly #layers = new Map<string, Layer | undefined>();
  readonly #builds = new Map<string, Build | undefined>();
  readonly #belowKustomization = new Map<string, boolean>();
  readonly #open = new Set<string>();
  readonly #isFlux: boolean;
  #inclusions = 0;

  constructor(
    private readonly layout: Layout,
    flux: readonly FluxKustomization[],
    private readonly options: RenderOptions,
  ) {
    this.#isFlux = flux.length > 0;
    const components = flux.flatMap((one) => this.#applyFlux(one));
    // Kustomize is run on the kustomizations that neither Flux has reached nor another one includes.
    const included = new Set([...this.#builds.keys(), ...components]);
    for (const folder of layout.kustomizations.keys()) {
      const { resources = [], components = [] } = this.#layerIn(folder) ?? {};
      for (const path of [...resources, ...components]) included.add(path);
    }
    for (const folder of layout.kustomizations.keys()) {
      if (included.has(folder)) continue;
      const isNamespaceOpen = this.#isFlux || this.#layerIn(folder)?.isComponent === true;
      this.#include(folder, { ...SOME_USE, isNamespaceOpen });
    }
  }

  /** The uses of the file with this real path, or none if it is in no tree. */
  usesOf(file: string): readonly Use[] {
    return this.#uses.get(file) ?? (this.#isFlux || this.#isBelowKustomization(dirname(file)) ? [LEFT_OUT] : []);
  }

  /** Whether the file is in a tree, but nothing there includes it. */
  isLeftOut(file: string): boolean {
    return !this.#uses.has(file) && this.usesOf(file).length > 0;
  }

  /** Returns the components that it adds. */
  #applyFlux({ object, file }: FluxKustomization): string[] {
    const spec = fieldOf(object, "spec");
    const folder = this.#folderOf(spec, file);
    if (folder === undefined) return [];
    const layer = withRealPaths(layerOf(spec, folder));
    const postBuild = fieldOf(spec, "postBuild");
    const variables = isObject(postBuild) ? this.#variablesIn(postBuild.substitute) : undefined;
    this.#build(this.#buildOf({ ...layer, resources: [folder] }), { ...SOME_USE, variables });
    return layer.components;
  }

  /** A `path` starts from the root of its source, which a folder does not reveal. We take the outermost that fits. */
  #folderOf(spec: unknown, file: string): string | undefined {
    const path = this.#resolved(textAt(spec, "path"));
    // The root of another repository, which such a path often means, would fit any folder.
    const isRoot = /^[./]*$/.test(path ?? "");
    if (path === null || (isRoot && textAt(spec, "sourceRef", "name") !== "flux-system")) return undefined;
    const roots = [dirname(file)];
    for (let parent = parentOf(dirname(file)); parent; parent = parentOf(parent)) roots.unshift(parent);
    return roots
      .map((root) => identityOf(join(root, path)))
      .find((folder) => this.layout.folders.has(folder) || this.#layerIn(folder));
  }

  #variablesIn(values: unknown): Use["variables"] {
    const entries = Object.entries(isObject(values) ? values : {});
    return new Map(entries.map(([name, value]) => [name, this.#resolved(String(value ?? "").replaceAll("\n", ""))]));
  }

  /** A Flux Kustomization is itself applied by another, which may replace variables in it. */
  #resolved(written: string): string | null {
    const { text, isKnown } = substitute(written, (name) => this.options.variables?.get(name) ?? null);
    return isKnown ? text : null;
  }

  #include(path: string, use: Use): void {
    if (++this.#inclusions > Limit.Inclusions) throw new DocumentError(ManifestCode.LimitExceeded, TOO_MANY);
    const build = this.#buildIn(path);
    if (!build) {
      if (!this.#uses.get(path)?.push(use)) this.#uses.set(path, [use]);
      return;
    }
    if (this.#open.has(path)) return;
    if (this.#open.size >= Limit.Depth) throw new DocumentError(ManifestCode.LimitExceeded, TOO_DEEP);
    this.#open.add(path);
    this.#build(build, use);
    this.#open.delete(path);
  }

  #build({ layers, resources }: Build, outer: Use): void {
    const use = layers.reduce(within, outer);
    for (const maker of layers.flatMap(({ makers }) => makers)) {
      const names = maker.names.flatMap((name) => [name, use.namePrefix + name + use.nameSuffix]);
      this.makers.push({ ...maker, namespace: use.namespace || maker.namespace, names });
      this.#inclusions++;
    }
    for (const path of resources) this.#include(path, use);
  }

  /** For a folder with no kustomization, Flux makes one that includes all that is in it. */
  #buildIn(path: string): Build | undefined {
    if (!this.#builds.has(path)) {
      const layer = this.#layerIn(path);
      const resources = this.layout.folders.get(path);
      this.#builds.set(path, layer ? this.#buildOf(layer) : resources && { layers: [], resources });
    }
    return this.#builds.get(path);
  }

  #buildOf(layer: Layer): Build {
    const layers = new Set([layer]);
    for (const { components } of layers) {
      for (const folder of components) layers.add(this.#layerIn(folder) ?? layer);
    }
    return { layers: [...layers], resources: [...layers].flatMap(({ resources }) => resources) };
  }

  /** A kustomization outside the search is read too, since it may lead back in. */
  #layerIn(folder: string): Layer | undefined {
    if (!this.#layers.has(folder)) {
      const { kustomizations, folders } = this.layout;
      const content = kustomizations.get(folder)?.objects[0] ?? (folders.has(folder) ? undefined : readFrom(folder));
      this.#layers.set(folder, content && withRealPaths(layerOf(content, folder)));
    }
    return this.#layers.get(folder);
  }

  #isBelowKustomization(folder: string | undefined): boolean {
    if (folder === undefined) return false;
    const isBelow =
      this.#belowKustomization.get(folder) ??
      (this.layout.kustomizations.has(folder) ||
        this.#layerIn(folder) !== undefined ||
        this.#isBelowKustomization(parentOf(folder)));
    this.#belowKustomization.set(folder, isBelow);
    return isBelow;
  }
}

/** The outer kustomization acts last, so its namespace wins. */
function within(outer: Use, layer: Layer): Use {
  return {
    ...outer,
    namespace: outer.namespace || layer.namespace,
    namePrefix: outer.namePrefix + layer.namePrefix,
    nameSuffix: layer.nameSuffix + outer.nameSuffix,
    addsLabels: outer.addsLabels || layer.addsLabels,
    placeholder: layer.hasVars ? /\$\(\w+\)/ : outer.placeholder,
    patches: layer.patches.size === 0 ? outer.patches : [...outer.patches, layer.patches],
  };
}

function withRealPaths(layer: Layer): Layer {
  return { ...layer, resources: layer.resources.map(identityOf), components: layer.components.map(identityOf) };
}

function readFrom(folder: string): object | undefined {
  if (/\.(?:ya?ml|json)$/.test(folder)) return undefined;
  const file = KUSTOMIZATION_FILES.map((name) => join(folder, name)).find((path) => existsSync(path));
  return file === undefined ? undefined : parseManifests(rereadText(file) ?? "").objects[0];
}

/** The folder above, within the Git repository. */
function parentOf(folder: string): string | undefined {
  return dirname(folder) === folder || existsSync(join(folder, ".git")) ? undefined : dirname(folder);
}
