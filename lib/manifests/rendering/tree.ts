// Follows kustomizations, Flux Kustomizations and Argo CD Applications to the files that they include.
import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { fieldOf, isObject, textAt } from "../../../schemas/admission/json.js";
import { ManifestCode } from "../codes.js";
import { identityOf, type Layout } from "../find-files.js";
import { DocumentError } from "../flaw.js";
import { Limit } from "../limits.js";
import { parseManifests } from "../parse-manifests.js";
import { rereadText } from "../read-text.js";
import { type ArgoSource, argoSourcesOf, isArgoApplication } from "./argo.js";
import { KUSTOMIZATION_FILES, type Layer, layerOf } from "./kustomization.js";
import { type Maker, namesInChart } from "./makers.js";
import { isFluxKustomization, type RenderOptions, SOME_USE, type Use } from "./render.js";
import { substitute } from "./variables.js";

/** A Flux Kustomization or an Argo CD Application, and the real path of its file. */
export interface Deployer {
  object: unknown;
  file: string;
}

/** A folder that Kustomize or Flux builds. All its paths are real ones. */
interface Build {
  /** Its kustomization, and then its components, which act on all that it includes. */
  layers: Layer[];
  resources: string[];
}

/** A file that nothing includes may be an example, or a template of Terraform or of a script. */
const LEFT_OUT: Use = { ...SOME_USE, placeholder: /\{\{|\$[A-Z{]|(?<!\?P?)<[A-Za-z][^<>]*>/ };

/** Argo CD's Vault plugin fills in a value of any kind of object. */
const UNDER_ARGO: Use = { ...SOME_USE, placeholder: /<path:/ };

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
  /** Whether Flux or Argo CD applies the repository, and so may give any object a namespace. */
  readonly #isDeployed: boolean;
  #inclusions = 0;

  constructor(
    private readonly layout: Layout,
    deployers: readonly Deployer[],
    private readonly options: RenderOptions,
  ) {
    this.#isDeployed = deployers.length > 0;
    const components = deployers.flatMap(({ object, file }) =>
      isFluxKustomization(object)
        ? this.#applyFlux(fieldOf(object, "spec"), file)
        : argoSourcesOf(object).flatMap((source) => this.#applyArgo(source, file)),
    );
    const rootUse = deployers.some(({ object }) => isArgoApplication(object)) ? UNDER_ARGO : SOME_USE;
    // Kustomize is run on the kustomizations that neither a deployer has reached nor another one includes.
    const included = new Set([...this.#builds.keys(), ...components]);
    for (const folder of layout.kustomizations.keys()) {
      const { resources = [], components = [] } = this.#layerIn(folder) ?? {};
      for (const path of [...resources, ...components]) included.add(path);
    }
    for (const folder of layout.kustomizations.keys()) {
      if (included.has(folder)) continue;
      const isNamespaceOpen = this.#isDeployed || this.#layerIn(folder)?.isComponent === true;
      this.#include(folder, { ...rootUse, isNamespaceOpen });
    }
  }

  /** The uses of the file with this real path, or none if it is in no tree. */
  usesOf(file: string): readonly Use[] {
    return this.#uses.get(file) ?? (this.#isDeployed || this.#isBelowKustomization(dirname(file)) ? [LEFT_OUT] : []);
  }

  /** Whether a kustomization or a deployer leads to the file with this real path. */
  includes(file: string): boolean {
    return this.#uses.has(file);
  }

  /** Returns the components that it adds. */
  #applyFlux(spec: unknown, file: string): string[] {
    const path = this.#resolved(textAt(spec, "path"));
    if (path === null || (isRoot(path) && textAt(spec, "sourceRef", "name") !== "flux-system")) return [];
    const folder = this.#folderOf(path, file);
    if (folder === undefined) return [];
    const layer = withRealPaths(layerOf(spec, folder));
    const postBuild = fieldOf(spec, "postBuild");
    const variables = isObject(postBuild) ? this.#variablesIn(postBuild.substitute) : undefined;
    this.#build(this.#buildOf({ ...layer, resources: [folder] }), { ...SOME_USE, variables });
    return layer.components;
  }

  /** Returns the components that it adds. */
  #applyArgo(source: ArgoSource, file: string): string[] {
    const { path, release, namespace, isRecursive, isSelective, kustomize } = source;
    const folder = isRoot(path) ? undefined : this.#folderOf(path, file);
    if (folder === undefined) return [];
    const isKustomized = this.#layerIn(folder) !== undefined;
    const chart = isKustomized ? undefined : objectIn(join(folder, "Chart.yaml"));
    if (chart) this.makers.push({ kind: "Chart", namespace, names: [release, ...namesInChart(chart)] });
    if (chart || (isSelective && !isKustomized)) return [];
    const layer = withRealPaths(layerOf(kustomize, folder));
    const resources = isKustomized ? [folder] : this.#filesIn(folder, isRecursive);
    this.#build(this.#buildOf({ ...layer, resources }), { ...UNDER_ARGO, defaultNamespace: namespace });
    return layer.components;
  }

  /** Unlike Flux, Argo CD looks into subfolders only when it is told to. */
  #filesIn(folder: string, isRecursive: boolean): string[] {
    const { folders } = this.layout;
    return (folders.get(folder) ?? []).filter((path) => isRecursive || !folders.has(path));
  }

  /** A `path` starts from the root of its source, which a folder does not reveal. We take the outermost that fits. */
  #folderOf(path: string, file: string): string | undefined {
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

/** The root of another repository, which such a path often means, would fit any folder. */
function isRoot(path: string): boolean {
  return /^[./]*$/.test(path);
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
  return file === undefined ? undefined : objectIn(file);
}

function objectIn(file: string): object | undefined {
  return parseManifests(rereadText(file) ?? "").objects[0];
}

/** The folder above, within the Git repository. */
function parentOf(folder: string): string | undefined {
  return dirname(folder) === folder || existsSync(join(folder, ".git")) ? undefined : dirname(folder);
}
